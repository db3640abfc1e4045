package lbtest

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no process behind when the tests themselves are killed.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
