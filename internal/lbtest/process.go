package lbtest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test has started.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output lockedBuffer
	exited chan struct{}
}

var crash = regexp.MustCompile(`WARNING: DATA RACE|(?m)^(panic|fatal error): |goroutine \d+ \[running`)

// Spawn starts a program and captures its output. When the test ends, the program
// is stopped; a data race or a panic in it fails the test, and a failed test shows its output.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.end()
		if crash.MatchString(p.Log()) {
			t.Errorf("%s had a data race or a panic", cmd.Args[0])
		}
		if log := p.Log(); t.Failed() {
			t.Logf("output of %s:\n%s", cmd, log[max(0, len(log)-20_000):])
		}
	})
	return p
}

// end asks before it kills, so that a server can take its workers along.
func (p *Process) end() {
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(500 * time.Millisecond):
		}
	}
	p.Kill()
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is all that the process has written so far, on both streams.
func (p *Process) Log() string { return p.output.String() }

// WaitLog waits until the output contains the text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	p.Await("the output to contain "+text, func() bool { return strings.Contains(p.Log(), text) })
}

// Await is Eventually, but fails at once if the process exits first.
func (p *Process) Await(what string, condition func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		p.t.Helper()
		exited, holds := p.Exited(), condition()
		if exited && !holds {
			p.t.Fatalf("%s exited while the test waited for %s", p.cmd.Args[0], what)
		}
		return holds
	})
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, once the process has ended by itself.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.cmd.Args[0]+" to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill ends the process at once and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
