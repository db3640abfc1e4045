package netio

import (
	"errors"
	"net"
	"net/netip"
	"time"
)

const (
	// acceptPause is the wait after a failed accept, or while there is no room for another client.
	acceptPause = 10 * time.Millisecond
	// acceptsPerStep lets a flood of new connections take turns with the old ones.
	acceptsPerStep = 64
)

// Acceptor receives a listener's connections. Its methods must not block.
type Acceptor interface {
	// Room reports whether another client may be accepted now.
	Room() bool
	// Accept takes over a connection. It runs on the loop from, or on a goroutine if that is nil.
	Accept(in Incoming, from *Loop)
	// Failed hears of an accept that failed, such as for lack of descriptors. It is tried again.
	Failed(err error)
}

// Incoming is an accepted connection that belongs to no loop yet.
type Incoming struct {
	// Remote is the peer. It is not valid on a Unix socket.
	Remote netip.AddrPort
	conn   net.Conn
	fd     int
}

// Open puts an incoming connection on a task's loop. After an error it is closed.
func (c *Conn) Open(t *Task, in Incoming) error {
	if in.conn != nil {
		return c.Adopt(t, in.conn)
	}
	return c.openSocket(t, in.fd)
}

// Blocking returns the connection for a goroutine to set up. Conn.Adopt takes it back.
func (in Incoming) Blocking() (net.Conn, error) {
	if in.conn != nil {
		return in.conn, nil
	}
	return blockingSocket(in.fd)
}

// Listen accepts from ln until stop is called, and owns ln. No loop may call either.
func (e *Engine) Listen(ln net.Listener, acceptor Acceptor) (stop func()) {
	if l := e.loops[0]; l.poller != nil {
		return l.listen(ln, acceptor)
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			if acceptor.Room() && acceptBlocking(ln, acceptor) {
				continue
			}
			select {
			case <-stopping:
				return
			case <-time.After(acceptPause):
			}
		}
	}()
	return func() {
		close(stopping)
		_ = ln.Close()
		<-stopped
	}
}

func acceptBlocking(ln net.Listener, acceptor Acceptor) bool {
	conn, err := ln.Accept()
	if err == nil {
		acceptor.Accept(Incoming{Remote: AddrPort(conn.RemoteAddr()), conn: conn}, nil)
	} else if !errors.Is(err, net.ErrClosed) {
		acceptor.Failed(err)
	}
	return err == nil
}

// AddrPort converts a TCP address, with IPv4 in its own form. Any other gives the zero value.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	converted := tcp.AddrPort()
	return netip.AddrPortFrom(converted.Addr().Unmap(), converted.Port())
}
