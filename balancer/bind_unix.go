//go:build unix

package balancer

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

func sharePort(_, _ string, socket syscall.RawConn) error {
	var err error
	failed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(failed, err)
}
