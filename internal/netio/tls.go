package netio

import (
	"errors"
	"io"
	"net"
	"time"
)

// Wire is a blocking connection that a loop can take over with TLS on top.
//
// crypto/tls holds its locks across I/O and signs for most of a millisecond, so
// the handshake runs on a goroutine. After Adopt, the Wire's reads fail with a
// temporary error instead of waiting and its writes only fill a buffer, so the
// session never waits while it holds a lock.
type Wire struct {
	net.Conn
	unread []byte
	secure *tlsLink
}

// NewWire wraps conn. unread is what was read from it too early.
func NewWire(conn net.Conn, unread []byte) *Wire { return &Wire{Conn: conn, unread: unread} }

func (w *Wire) Read(p []byte) (int, error) {
	switch {
	case len(w.unread) > 0:
		n := copy(p, w.unread)
		w.unread = w.unread[n:]
		return n, nil
	case w.secure == nil:
		return w.Conn.Read(p)
	case !w.secure.conn.readable:
		return 0, ErrWouldBlock
	}
	return w.secure.inner.read(p)
}

func (w *Wire) Write(p []byte) (int, error) {
	if w.secure == nil {
		return w.Conn.Write(p)
	}
	t := w.secure
	if len(t.sealed.Bytes()) > maxSealed {
		return 0, errNotReading
	}
	t.conn.task.loop.Reserve(&t.sealed, len(p))
	t.sealed.B = append(t.sealed.B, p...)
	return len(p), nil
}

// SetWriteDeadline does nothing after Adopt. crypto/tls sets one in the past
// once it has written close_notify, when earlier records may be yet to go.
func (w *Wire) SetWriteDeadline(t time.Time) error {
	if w.secure != nil {
		return nil
	}
	return w.Conn.SetWriteDeadline(t)
}

const (
	// sealAtOnce is how much plain text is encrypted before the result must be sent.
	sealAtOnce = 64 << 10
	// maxSealed stops a peer that provokes replies, such as key updates, and never reads them.
	maxSealed = 4 * sealAtOnce
)

var errNotReading = errors.New("the TLS peer is not reading")

type tlsLink struct {
	session interface {
		io.ReadWriter
		CloseWrite() error
	}
	inner  link
	conn   *Conn
	sealed *Buffer // records that have not been sent
}

// read takes every record that fits. If it stops early, the session may hold
// more than the kernel knows of, so the connection stays readable.
func (t *tlsLink) read(p []byte) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = t.session.Read(p[total:])
		total += n
	}
	t.conn.readable = !Blocked(err)
	return total, err
}

func (t *tlsLink) write(p []byte) (taken int, err error) {
	for {
		if err := t.flush(); err != nil || taken == len(p) {
			return taken, err
		}
		batch := p[taken:min(len(p), taken+sealAtOnce)]
		t.conn.task.loop.Reserve(&t.sealed, len(batch)+len(batch)/32+64)
		if _, err := t.session.Write(batch); err != nil {
			return taken, err
		}
		taken += len(batch)
	}
}

func (t *tlsLink) flush() error {
	if t.sealed == nil {
		return nil
	}
	n, err := t.inner.write(t.sealed.Bytes())
	if t.sealed.Skip(n); err == nil {
		t.conn.task.loop.Return(&t.sealed)
	}
	return err
}

func (t *tlsLink) closeWrite() error {
	if err := t.notify(); err != nil {
		return err
	}
	return t.inner.closeWrite()
}

// notify sends close_notify, once, by which the peer tells an end from a cut.
func (t *tlsLink) notify() error {
	if err := t.session.CloseWrite(); err != nil {
		return err
	}
	return t.flush()
}

func (t *tlsLink) close(reset bool) {
	if !reset {
		_ = t.notify()
	}
	t.conn.task.loop.Return(&t.sealed)
	t.inner.close(reset)
}
