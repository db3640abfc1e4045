//go:build unix

package healthcheck

import (
	"errors"
	"net"
	"os/exec"
	"syscall"
)

func isRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func lacksResources(err error) bool {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return false
	}
	// No local port is free. For IPv6 the same error also means that the host has no such address at all.
	if op := (*net.OpError)(nil); errno == syscall.EADDRNOTAVAIL && errors.As(err, &op) {
		target, ok := op.Addr.(*net.TCPAddr)
		return ok && target.IP.To4() != nil
	}
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.ENOBUFS || errno == syscall.ENOMEM
}

// isolate gives a command a process group, so that a timeout ends its children too.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
