package proc

import (
	"errors"
	"os/exec"
	"syscall"
)

// The signals that benchmarks send. Windows has none of them, so Start refuses.
const (
	Terminate syscall.Signal = iota
	Interrupt
	Reload
	Freeze
	Thaw
	kill
)

// Signal is never reached, since no process starts.
func (*Process) Signal(syscall.Signal) {}

func isolate(*exec.Cmd) error {
	return errors.New("benchmarks stop and freeze processes with signals, so they need Linux (or WSL) or macOS")
}
