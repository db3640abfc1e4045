package dial

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged ends a connection whose data goes unacknowledged for as long
// as keep-alive takes to give up. Linux sends no keep-alive then, and would try for 15 minutes.
func limitUnacknowledged(_, _ string, socket syscall.RawConn) error {
	const limit = 150 * time.Second
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds())) // a Unix socket refuses it
	})
}
