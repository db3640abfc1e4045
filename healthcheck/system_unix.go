//go:build unix

package healthcheck

import (
	"os/exec"
	"syscall"
)

// isolate gives a command a process group, so that a timeout ends its children too.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
