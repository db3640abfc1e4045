package freeport

import (
	"net"
	"syscall"
)

// Listen opens a TCP port that is free again as soon as Close returns. A plain
// one is not: a child that was forked meanwhile keeps it open until its exec.
func Listen(address string) (net.Listener, error) {
	plain, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return listener{plain.(*net.TCPListener)}, nil
}

type listener struct{ *net.TCPListener }

func (l listener) Close() error {
	if raw, err := l.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { stopListening(syscall.Shutdown, fd) })
	}
	return l.TCPListener.Close()
}

// stopListening is generic because Windows has its own type for a socket. Only Linux needs it to succeed.
func stopListening[Socket ~int | ~uintptr](shutdown func(Socket, int) error, fd uintptr) {
	_ = shutdown(Socket(fd), syscall.SHUT_RD)
}
