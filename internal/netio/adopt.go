package netio

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// Adopt makes c the loop's form of a connection that a goroutine set up: a
// socket, a Pipe, a Wire, or a *tls.Conn over a Wire whose handshake is done.
// After an error conn is closed.
func (c *Conn) Adopt(t *Task, conn net.Conn) error {
	c.task = t
	link, err := c.linkTo(conn)
	if err != nil {
		link = deadLink{err}
	}
	c.link, c.readable, c.writable = link, true, true
	c.touch()
	return err
}

func (c *Conn) linkTo(conn net.Conn) (link, error) {
	switch conn := conn.(type) {
	case *tls.Conn:
		wire := conn.NetConn().(*Wire)
		inner, err := c.linkTo(wire.Conn)
		wire.secure = &tlsLink{session: conn, inner: inner, conn: c}
		return wire.secure, err
	case *Wire:
		if len(conn.unread) > 0 {
			c.task.loop.Reserve(&c.in, len(conn.unread))
			c.in.B = append(c.in.B, conn.unread...)
		}
		return c.linkTo(conn.Conn)
	case *Pipe:
		return (*pipeLink)(conn.duct).attach(c), nil
	}
	if l := c.task.loop; l.poller == nil {
		return c.linkTo(l.engine.bridge(conn))
	}
	return c.takeSocket(conn)
}

// Detach is the reverse of Adopt for a connection without TLS. Unconsumed input goes with it.
func (c *Conn) Detach() (net.Conn, error) {
	link, ok := c.link.(interface{ detach() (net.Conn, error) })
	if !ok {
		return nil, errors.ErrUnsupported
	}
	unread := bytes.Clone(c.Input())
	conn, err := link.detach()
	c.link = deadLink{net.ErrClosed}
	c.Close()
	return NewWire(conn, unread), err
}

// DialWith starts a connection that dial makes on a goroutine. Closing c first cancels it.
func (c *Conn) DialWith(t *Task, dial func(context.Context) (net.Conn, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.task, c.link = t, dialingLink{deadLink{ErrWouldBlock}, cancel}
	t.loop.engine.Help(func() {
		conn, err := dial(ctx)
		t.loop.Post(func() {
			defer cancel()
			switch {
			case ctx.Err() != nil && err == nil:
				var unwanted Conn
				_ = unwanted.Adopt(t, conn)
				unwanted.Close()
			case ctx.Err() != nil:
			case err != nil:
				c.link = deadLink{err}
			default:
				_ = c.Adopt(c.task, conn) // Connected reports it
			}
			c.task.Again()
		})
	})
}

type dialingLink struct {
	deadLink
	cancel context.CancelFunc
}

func (d dialingLink) connected() error { return ErrWouldBlock }
func (d dialingLink) close(bool)       { d.cancel() }
