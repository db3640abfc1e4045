package netio

import (
	"net"
	"net/netip"

	"lb/internal/clock"
)

// ErrWouldBlock says that an operation must wait. The connection's task gets a Step when it can go on.
var ErrWouldBlock error = wouldBlock{}

// wouldBlock is a temporary net.Error, the one kind that crypto/tls survives on a read.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "operation would block" }
func (wouldBlock) Timeout() bool   { return true }
func (wouldBlock) Temporary() bool { return true }

// Blocked reports whether err is ErrWouldBlock, without the cost of errors.Is.
func Blocked(err error) bool {
	_, blocked := err.(wouldBlock) //nolint:errorlint // never wrapped
	return blocked
}

// link moves bytes for a Conn without blocking: a socket, a pipe, or TLS over either.
type link interface {
	read(p []byte) (int, error)
	// write returns ErrWouldBlock until p, and whatever the link itself holds, has gone.
	write(p []byte) (int, error)
	closeWrite() error
	close(reset bool)
}

// readiness is what the loop has heard about a connection.
type readiness struct {
	readable bool // a read may not block
	writable bool
	hungUp   bool // the peer will send nothing more
	broken   bool // the peer will read nothing more either
}

// Conn is a connection with an input and an output queue. It is meant to be embedded.
type Conn struct {
	link    link
	task    *Task
	in, out *Buffer
	active  clock.Instant
	socket  socket
	readiness
	batching
	pending bool // there is output that has not gone
	ending  bool // see EndsWithNextWrite
}

// SetTask says which task, on the same loop, hears about the connection from now on.
func (c *Conn) SetTask(t *Task) { c.task = t }

// LastActive is when a byte last moved, either way.
func (c *Conn) LastActive() clock.Instant { return c.active }

func (c *Conn) touch() { c.active = c.task.loop.now }

// HungUp reports whether the peer has finished sending. Input may still be unread.
func (c *Conn) HungUp() bool { return c.hungUp }

// Broken reports whether the peer is known to be gone altogether.
func (c *Conn) Broken() bool { return c.broken }

// Input returns the bytes that have been read and not yet consumed.
func (c *Conn) Input() []byte { return c.in.Bytes() }

// Consume drops n bytes of input. Slices of Input are then no longer valid.
func (c *Conn) Consume(n int) {
	if n == len(c.Input()) {
		c.task.loop.Return(&c.in)
	} else {
		c.in.Skip(n)
	}
}

// Fill adds up to about size bytes to the input. It returns io.EOF at the end of the stream.
func (c *Conn) Fill(size int) error {
	err := ErrWouldBlock
	if c.readable && c.takeTurn() {
		err = c.read(size)
	}
	if err != nil && c.in != nil {
		c.shrinkInput()
	}
	c.starved = c.in == nil
	return err
}

func (c *Conn) takeTurn() bool {
	l := c.task.loop
	if l.readsLeft--; l.readsLeft < 0 {
		c.task.Again()
	}
	return l.readsLeft >= 0
}

func (c *Conn) read(size int) error {
	c.starved = false
	c.task.loop.Reserve(&c.in, size)
	b := c.in.B
	n, err := c.link.read(b[len(b):cap(b)])
	if c.in.B = b[:len(b)+n]; n > 0 {
		return nil
	}
	return err
}

// shrinkInput keeps a stalled peer from holding a large buffer for a few bytes.
func (c *Conn) shrinkInput() {
	if held := len(c.Input()); held == 0 {
		c.task.loop.Return(&c.in)
	} else if cap(c.in.B) > 4*max(held, 256) {
		c.task.loop.resize(&c.in, held)
	}
}

// Quiet reports whether the peer has neither sent anything nor closed. With
// ask it asks the kernel, and does not rely on what the loop last heard.
func (c *Conn) Quiet(ask bool) bool {
	if c.in != nil {
		return false
	}
	if c.readable = c.readable || ask; !c.readable {
		return true
	}
	err := c.read(1)
	c.shrinkInput()
	return Blocked(err)
}

// Output returns the output queue, with room for size more bytes. Flush sends it.
func (c *Conn) Output(size int) *Buffer {
	c.task.loop.Reserve(&c.out, size)
	c.pending = true
	return c.out
}

// Pending reports whether there is output that Flush has not yet sent.
func (c *Conn) Pending() bool { return c.pending }

// Backlog is the number of bytes in the output queue.
func (c *Conn) Backlog() int { return len(c.out.Bytes()) }

// Write sends the queued output and p. What must wait is queued, so all of p is
// taken even when the result is ErrWouldBlock.
func (c *Conn) Write(p []byte) error {
	if c.pending {
		out := c.Output(len(p))
		out.B = append(out.B, p...)
		return c.Flush()
	}
	n, err := c.link.write(p)
	if c.pending = Blocked(err); c.pending && n < len(p) {
		out := c.Output(len(p) - n)
		out.B = append(out.B, p[n:]...)
	}
	return err
}

// Flush sends the queued output.
func (c *Conn) Flush() error {
	if !c.pending {
		return nil
	}
	n, err := c.link.write(c.out.Bytes())
	if n == c.Backlog() {
		c.task.loop.Return(&c.out)
	} else {
		c.out.Skip(n)
	}
	c.pending = err != nil
	return err
}

// EndsWithNextWrite promises that Close or CloseWrite follows as soon as that write
// has gone. The end of the stream then travels in the same packet.
func (c *Conn) EndsWithNextWrite() { c.ending = true }

// CloseWrite tells the peer that nothing more will come. Call it once Flush has
// succeeded, and again after ErrWouldBlock.
func (c *Conn) CloseWrite() error {
	defer c.task.loop.hurry()()
	return c.link.closeWrite()
}

// Close ends the connection and drops output that is still queued. It may be called twice.
func (c *Conn) Close() { c.end(false) }

// Reset is Close, but the peer sees an error in place of the end of the stream.
func (c *Conn) Reset() { c.end(true) }

func (c *Conn) end(reset bool) {
	if c.link == nil {
		return
	}
	defer c.task.loop.hurry()()
	if c.deferred {
		_ = c.Flush()
	}
	c.link.close(reset)
	c.link, c.pending = deadLink{net.ErrClosed}, false
	c.task.loop.Return(&c.in)
	c.task.loop.Return(&c.out)
}

// Connected returns ErrWouldBlock while a dial is in progress, and then its result.
func (c *Conn) Connected() error {
	switch link := c.link.(type) {
	case deadLink:
		return link.err
	case interface{ connected() error }:
		return link.connected()
	}
	return nil
}

// LocalAddr asks the kernel for lb's end of a socket that was accepted on a loop.
func (c *Conn) LocalAddr() netip.AddrPort { return c.socket.localAddr() }

// deadLink stands in for a link that has closed or could not be made.
type deadLink struct{ err error }

func (d deadLink) read([]byte) (int, error)  { return 0, d.err }
func (d deadLink) write([]byte) (int, error) { return 0, d.err }
func (d deadLink) closeWrite() error         { return d.err }
func (d deadLink) close(bool)                {}
