package healthcheck

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"

	"lb/config"
	"lb/internal/oserr"
)

func probeCommand(ctx context.Context, p *config.Probe, address string, env []string) Result {
	output := &firstBytes{}
	cmd := Command(ctx, p.Command, address, env)
	cmd.Stdout, cmd.Stderr = output, output
	r := CommandResult(ctx, cmd.Run(), output.kept)
	if r.OK() {
		if problem := (&answer{Body: output.kept}).unmet(bodyTests(&p.Expectations)); problem != "" {
			return Result{Cause: Mismatch, Detail: problem}
		}
	}
	return r
}

// Command prepares a program that is told of a backend through LB_ADDRESS,
// LB_HOST and LB_PORT, and is killed with its children when ctx ends.
func Command(ctx context.Context, argv []string, address string, env []string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(address)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		"LB_ADDRESS=" + address, "LB_HOST=" + host, "LB_PORT=" + port,
		"HAPROXY_SERVER_ADDR=" + host, "HAPROXY_SERVER_PORT=" + port, // for scripts written for external-check
	})
	cmd.WaitDelay = time.Second // a child that is left running may hold the output open; less could lose output when lb is busy
	isolate(cmd)
	return cmd
}

// CommandResult describes how a command ended.
func CommandResult(ctx context.Context, err error, output []byte) Result {
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return Result{Cause: Passed, Detail: "exit status 0"}
	case ctx.Err() != nil:
		return Result{Cause: Timeout, Detail: "the command did not end in time"}
	case oserr.Exhausted(err):
		return connectFailure(err)
	}
	return Result{Cause: BadStatus, Detail: withExcerpt(err.Error(), output)}
}

// firstBytes keeps the first MaxAnswer bytes that are written to it.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept = append(f.kept, p[:min(len(p), MaxAnswer-len(f.kept))]...)
	return len(p), nil
}
