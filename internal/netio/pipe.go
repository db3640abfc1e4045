package netio

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// pipeCapacity is how much each direction of a pipe holds before its writer must wait.
const pipeCapacity = 64 << 10

// lane is one direction of a pipe.
type lane struct {
	data []byte
	read int
	// end is what the reader gets after the data; refusal is what the writer gets.
	end, refusal error
}

func (l *lane) room() int { return pipeCapacity - len(l.data) }

func (l *lane) put(p []byte) int {
	n := min(len(p), l.room())
	l.data = append(l.data, p[:n]...)
	return n
}

func (l *lane) take(p []byte) int {
	n := copy(p, l.data[l.read:])
	if l.read += n; l.read == len(l.data) {
		l.data, l.read = l.data[:0], 0
	}
	return n
}

func (l *lane) finish(end error) {
	if l.end == nil {
		l.end = end
	}
}

// Pipe joins a goroutine to a loop. The goroutine uses it as a net.Conn, and
// Conn.Adopt gives the loop the other end.
type Pipe struct {
	mu           sync.Mutex
	changed      sync.Cond
	in, out      lane // towards the loop, and away from it
	conn         *Conn
	loop         *Loop
	posted       bool
	writeBlocked bool // the loop is waiting for room
	onLoopClose  func(reset bool)
	readDeadline time.Time
	readTimer    *time.Timer
}

// NewPipe returns an open pipe. onLoopClose, if set, runs on the loop when that end closes, and must not block.
func NewPipe(onLoopClose func(reset bool)) *Pipe {
	p := &Pipe{onLoopClose: onLoopClose}
	p.changed.L = &p.mu
	return p
}

// Read returns what the loop has written.
func (p *Pipe) Read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.out.data) == 0 {
		switch {
		case p.out.end != nil:
			return 0, p.out.end
		case !p.readDeadline.IsZero() && !time.Now().Before(p.readDeadline):
			return 0, os.ErrDeadlineExceeded
		}
		p.changed.Wait()
	}
	n := p.out.take(b)
	if p.writeBlocked && p.out.room() > 0 {
		p.writeBlocked = false
		p.tellLoop()
	}
	return n, nil
}

// Write hands bytes to the loop.
func (p *Pipe) Write(b []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.in.refusal == nil {
		written += p.in.put(b[written:])
		if p.tellLoop(); written == len(b) {
			return written, nil
		}
		p.changed.Wait()
	}
	return written, p.in.refusal
}

// CloseWrite makes the loop read io.EOF after the data.
func (p *Pipe) CloseWrite() error { return p.stop(io.EOF, nil) }

// Close also makes the loop's writes fail.
func (p *Pipe) Close() error { return p.stop(io.EOF, syscall.EPIPE) }

// Fail is Close, but the loop reads err in place of io.EOF.
func (p *Pipe) Fail(err error) { _ = p.stop(err, err) }

// stop ends either direction or both, from the goroutine's side.
func (p *Pipe) stop(reading, writing error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reading != nil {
		p.in.finish(reading)
		p.in.refusal = net.ErrClosed
	}
	if writing != nil {
		p.out.finish(net.ErrClosed)
		p.out.refusal = writing
	}
	p.changed.Broadcast()
	p.tellLoop()
	return nil
}

// SetReadDeadline bounds Read.
func (p *Pipe) SetReadDeadline(t time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.readTimer != nil {
		p.readTimer.Stop()
	}
	if p.readDeadline = t; !t.IsZero() {
		p.readTimer = time.AfterFunc(time.Until(t), func() { _ = p.stop(nil, nil) })
	}
	return nil
}

// SetWriteDeadline does nothing: the loop times out a peer that stalls.
func (p *Pipe) SetWriteDeadline(time.Time) error { return nil }

// SetDeadline bounds Read.
func (p *Pipe) SetDeadline(t time.Time) error { return p.SetReadDeadline(t) }

// LocalAddr is empty.
func (p *Pipe) LocalAddr() net.Addr { return &net.TCPAddr{} }

// RemoteAddr is empty.
func (p *Pipe) RemoteAddr() net.Addr { return &net.TCPAddr{} }

func (p *Pipe) tellLoop() {
	if p.conn != nil && !p.posted {
		p.posted = true
		p.loop.post((*pipeLink)(p))
	}
}

// pipeLink is the loop's end of a Pipe.
type pipeLink Pipe

func (p *pipeLink) attach(c *Conn) link {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conn, p.loop = c, c.task.loop
	p.loop.engine.helpers.Add(1)
	p.note()
	return p
}

func (p *pipeLink) arrive() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.posted = false; p.conn != nil {
		p.note()
		p.conn.task.Again()
	}
}

func (p *pipeLink) note() {
	p.conn.readiness = readiness{readable: true, hungUp: p.in.end != nil, broken: p.out.refusal != nil}
}

func (p *pipeLink) read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.in.take(b)
	switch {
	case n > 0:
		p.changed.Broadcast()
		return n, nil
	case p.in.end != nil:
		return 0, p.in.end
	}
	p.conn.readable = false
	return 0, ErrWouldBlock
}

func (p *pipeLink) write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.out.refusal != nil {
		return 0, p.out.refusal
	}
	n := p.out.put(b)
	p.changed.Broadcast()
	if p.writeBlocked = n < len(b); p.writeBlocked {
		return n, ErrWouldBlock
	}
	return n, nil
}

func (p *pipeLink) closeWrite() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out.finish(io.EOF)
	p.changed.Broadcast()
	return nil
}

func (p *pipeLink) close(reset bool) {
	p.mu.Lock()
	if reset {
		p.out.finish(syscall.ECONNRESET)
	}
	p.out.finish(io.EOF)
	p.in.refusal, p.conn = syscall.EPIPE, nil
	p.changed.Broadcast()
	p.mu.Unlock()
	p.loop.engine.helpers.Add(-1)
	if p.onLoopClose != nil {
		p.onLoopClose(reset)
	}
}
