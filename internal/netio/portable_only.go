//go:build !linux

package netio

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"time"
)

// Without Linux a loop has no poller, and nothing reaches the methods that need one.

type (
	poller struct{}
	socket struct{}
)

func newPoller(*Loop) (*poller, error) { return nil, nil }

func (*poller) wait(time.Duration) int { return 0 }
func (*poller) note(int, bool)         {}
func (*poller) ringWhenReady()         {}
func (*poller) interrupt()             {}
func (*poller) close()                 {}

func (*socket) localAddr() netip.AddrPort { return netip.AddrPort{} }

func (*Loop) listen(net.Listener, Acceptor) func() { return nil }
func (*Conn) takeSocket(io.Closer) (link, error)   { return nil, errors.ErrUnsupported }
func (*Conn) openSocket(*Task, int) error          { return errors.ErrUnsupported }
func blockingSocket(int) (net.Conn, error)         { return nil, errors.ErrUnsupported }

// Dial reports false: only DialWith can connect here.
func (*Conn) Dial(*Task, []net.Addr) bool { return false }

// CanSplice reports false.
func (*Conn) CanSplice(*Conn) bool { return false }

// Splice needs Linux.
func (*Conn) Splice(*Conn, int64) (int, error) { return 0, errors.ErrUnsupported }
