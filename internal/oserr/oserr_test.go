package oserr

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestAFailedConnectIsBlamedOnTheRightSide(t *testing.T) {
	for _, c := range []struct {
		ip                 string
		errno              syscall.Errno
		refused, exhausted bool
	}{
		{"127.0.0.1", syscall.ECONNREFUSED, true, false},
		{"127.0.0.1", syscall.EMFILE, false, true},
		{"127.0.0.1", syscall.EADDRNOTAVAIL, false, true},
		{"::1", syscall.EADDRNOTAVAIL, false, false},
		{"127.0.0.1", syscall.EHOSTUNREACH, false, false},
	} {
		err := &net.OpError{Op: "dial", Addr: &net.TCPAddr{IP: net.ParseIP(c.ip)}, Err: os.NewSyscallError("connect", c.errno)}
		if Refused(err) != c.refused || Exhausted(err) != c.exhausted {
			t.Errorf("%v: refused %v, exhausted %v", err, Refused(err), Exhausted(err))
		}
	}
}
