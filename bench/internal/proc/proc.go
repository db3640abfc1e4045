// Package proc runs the processes of a benchmark and makes sure that they end with it.
package proc

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Process is a program and its children.
type Process struct {
	// Name is what errors call it.
	Name string

	cmd    *exec.Cmd
	output tail
	done   chan struct{}
}

// Start runs cmd in a process group of its own, and keeps the end of whatever
// output cmd does not already send elsewhere.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Name: filepath.Base(cmd.Path), cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	if err := isolate(cmd); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait()
		p.Signal(kill) // children that it left behind
		close(p.done)
	}()
	return p, nil
}

// PID identifies both the process and its group.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has exited and its output has been read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Kill ends the group at once.
func (p *Process) Kill() {
	p.Signal(kill)
	select {
	case <-p.done:
	case <-time.After(5 * time.Second): // a child that left the group still holds the output pipe
	}
}

// Stop asks the group to exit, and kills it after the grace period.
func (p *Process) Stop(grace time.Duration) {
	p.Signal(Terminate)
	p.Signal(Thaw)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Output is the end of what the process has written.
func (p *Process) Output() string { return p.output.String() }

// Failure is an error that says what went wrong and quotes the output.
func (p *Process) Failure(what string) error {
	return fmt.Errorf("%s %s; its last output:\n%s", p.Name, what, p.Output())
}

// AwaitPort waits until the process accepts connections at address.
func (p *Process) AwaitPort(ctx context.Context, address string) error {
	return p.Await(ctx, "open "+address, func() bool { return Listening(address) })
}

// Await polls until ready holds. The goal completes "did not ..." in the error.
func (p *Process) Await(ctx context.Context, goal string, ready func() bool) error {
	const patience = time.Minute
	for start := time.Now(); !ready(); {
		if p.Exited() {
			return p.Failure(fmt.Sprintf("ended (%s) and did not %s", p.cmd.ProcessState, goal))
		}
		if time.Since(start) > patience {
			return p.Failure(fmt.Sprintf("did not %s within %s", goal, patience))
		}
		if err := Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// Listening reports whether address accepts a connection.
func Listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Sleep waits for d, or returns the reason why ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// tail keeps the last few kilobytes written to it, or the first of a Go crash report, which name the cause.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	from := max(0, len(t.text)-keep)
	for _, mark := range []string{"panic: ", "fatal error: "} {
		if i := bytes.Index(t.text, []byte(mark)); i >= 0 {
			from = min(from, i)
		}
	}
	t.text = t.text[from:min(from+keep, len(t.text))]
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
