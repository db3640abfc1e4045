// Package oserr reads the system's errors, so that probes and traffic blame a failed connect alike.
package oserr

import (
	"errors"
	"net"
	"slices"
	"syscall"
)

// Windows reports these under numbers of its own.
const (
	wsaTooManySockets syscall.Errno = 10024
	wsaNoBuffers      syscall.Errno = 10055
	wsaRefused        syscall.Errno = 10061
)

// Refused reports that nothing listens on the port or the Unix socket.
func Refused(err error) bool { return isAny(err, syscall.ECONNREFUSED, syscall.ENOENT, wsaRefused) }

// OutOfDescriptors reports that the process or the system can open no more sockets.
func OutOfDescriptors(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, wsaTooManySockets)
}

// Exhausted reports that this machine lacks descriptors, memory or local ports, which says nothing of a backend.
func Exhausted(err error) bool {
	// For IPv6, the error for no free port also means that the host has no such address at all.
	if op, ok := errors.AsType[*net.OpError](err); ok && isAny(err, syscall.EADDRNOTAVAIL) {
		target, ok := op.Addr.(*net.TCPAddr)
		return !ok || target.IP.To4() != nil
	}
	return OutOfDescriptors(err) || isAny(err, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRNOTAVAIL, wsaNoBuffers)
}

func isAny(err error, kinds ...syscall.Errno) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(kinds, errno)
}
