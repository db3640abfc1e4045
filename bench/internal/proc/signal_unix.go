//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// The signals that benchmarks send.
const (
	Terminate = syscall.SIGTERM
	Interrupt = syscall.SIGINT
	Reload    = syscall.SIGHUP
	Freeze    = syscall.SIGSTOP
	Thaw      = syscall.SIGCONT
	kill      = syscall.SIGKILL
)

// Signal sends sig to the group, unless it has exited.
func (p *Process) Signal(sig syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(-p.PID(), sig)
	}
}

func isolate(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)

	// Go hides its own raised descriptor limit from children until it is set explicitly.
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}
