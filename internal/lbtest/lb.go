package lbtest

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// LB is one lb with a directory, a runtime directory and addresses of its own.
type LB struct {
	// Process is nil until Start or Launch.
	*Process
	// Dir is the working directory, which holds the config.
	Dir string
	// Env is added to the environment of every command.
	Env []string

	t         testing.TB
	addresses map[string]string
}

// New prepares an lb, for a test that needs files, flags or an environment before it starts.
func New(t testing.TB) *LB {
	t.Helper()
	dir := shortTempDir(t)
	return &LB{t: t, Dir: dir, addresses: map[string]string{}, Env: []string{
		"XDG_RUNTIME_DIR=" + dir, "LB_RUNTIME_DIR=" + filepath.Join(dir, "run"), "GORACE=atexit_sleep_ms=0",
	}}
}

// Start runs lb on a TOML config, with placeholders as in Expand, and waits until it serves.
func Start(t testing.TB, config string) *LB {
	t.Helper()
	lb := New(t)
	lb.Write("lb.toml", config)
	return lb.Start()
}

// Start runs `lb run` with the arguments and a private admin address, and waits until it serves.
func (lb *LB) Start(args ...string) *LB {
	lb.t.Helper()
	lb.Launch(append([]string{"run", "--admin", "{{admin}}"}, args...)...)
	lb.Await("lb to start", func() bool {
		reply := Try(NewRequest(lb.t, http.MethodGet, lb.AdminURL("/health?live"), ""))
		return reply.Err == nil && reply.Status != http.StatusServiceUnavailable
	})
	return lb
}

// Launch starts any lb command and does not wait for it.
func (lb *LB) Launch(args ...string) *LB {
	lb.t.Helper()
	lb.Process = Spawn(lb.t, lb.Command(context.Background(), args...))
	return lb
}

// Command prepares an lb command in this lb's directory and environment.
func (lb *LB) Command(ctx context.Context, args ...string) *exec.Cmd {
	lb.t.Helper()
	cmd := exec.CommandContext(ctx, Binary(lb.t))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, lb.Expand(arg))
	}
	cmd.Dir, cmd.Env = lb.Dir, append(os.Environ(), lb.Env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// CLI runs an lb command to its end. It finds this lb, and no other, unaided.
func (lb *LB) CLI(args ...string) Result {
	lb.t.Helper()
	Binary(lb.t) // the build is not on the command's time
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := lb.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, Patience
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil || crash.MatchString(stderr.String()) {
		lb.t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// MustCLI runs a command that has to succeed, and returns its standard output.
func (lb *LB) MustCLI(args ...string) string {
	lb.t.Helper()
	result := lb.CLI(args...)
	if result.Code != 0 {
		lb.t.Fatalf("lb %s: exit %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Write expands the text into a file in Dir and returns its path.
func (lb *LB) Write(name, text string) string {
	lb.t.Helper()
	return WriteFile(lb.t, filepath.Join(lb.Dir, name), lb.Expand(text))
}

var placeholder = regexp.MustCompile(`\{\{(\w+)(\.port)?\}\}`)

// Expand replaces {{NAME}} with Addr(NAME), {{NAME.port}} with its port, and {{dir}} with Dir.
func (lb *LB) Expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		switch parts := placeholder.FindStringSubmatch(match); {
		case parts[1] == "dir":
			return filepath.ToSlash(lb.Dir)
		case parts[2] != "":
			return Port(lb.Addr(parts[1]))
		default:
			return lb.Addr(parts[1])
		}
	})
}

// Addr is the free address that stands for {{name}}. It is chosen at first use, from the test's goroutine.
func (lb *LB) Addr(name string) string {
	if lb.addresses[name] == "" {
		lb.addresses[name] = FreeAddr(lb.t)
	}
	return lb.addresses[name]
}

// URL is a path on {{listen}}.
func (lb *LB) URL(path string) string { return "http://" + lb.Addr("listen") + path }

// AdminURL is a path on the admin server.
func (lb *LB) AdminURL(path string) string { return "http://" + lb.Addr("admin") + path }

// Get fetches a path on {{listen}}, with headers given as "Name: value".
func (lb *LB) Get(path string, headers ...string) Reply {
	lb.t.Helper()
	return Get(lb.t, lb.URL(path), headers...)
}
