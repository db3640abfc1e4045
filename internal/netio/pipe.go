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

// duct is what the two ends of a pipe share.
type duct struct {
	mu           sync.Mutex
	changed      sync.Cond
	in, out      lane // towards the loop, and away from it
	conn         *Conn
	loop         *Loop
	posted       bool
	writeBlocked bool // the loop is waiting for room
	onLoopClose  func(reset bool)
}

// Pipe joins a goroutine to a loop. The goroutine uses it as a net.Conn, and
// Conn.Adopt gives the loop the other end.
type Pipe struct {
	*duct
	sends, receives *lane
	readDeadline    time.Time
	readTimer       *time.Timer
}

// NewPipe returns an open pipe. onLoopClose, if set, runs on the loop when that end closes, and must not block.
func NewPipe(onLoopClose func(reset bool)) *Pipe {
	d := &duct{onLoopClose: onLoopClose}
	d.changed.L = &d.mu
	return &Pipe{duct: d, sends: &d.in, receives: &d.out}
}

// Read returns what the other end has written.
func (p *Pipe) Read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.receives.data) == 0 {
		switch {
		case p.receives.end != nil:
			return 0, p.receives.end
		case !p.readDeadline.IsZero() && !time.Now().Before(p.readDeadline):
			return 0, os.ErrDeadlineExceeded
		}
		p.changed.Wait()
	}
	n := p.receives.take(b)
	if p.changed.Broadcast(); p.writeBlocked && p.receives.room() > 0 {
		p.writeBlocked = false
		p.signal()
	}
	return n, nil
}

// Write hands bytes to the other end.
func (p *Pipe) Write(b []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.sends.refusal == nil {
		written += p.sends.put(b[written:])
		if p.signal(); written == len(b) {
			return written, nil
		}
		p.changed.Wait()
	}
	return written, p.sends.refusal
}

// CloseWrite makes the other end read io.EOF after the data.
func (p *Pipe) CloseWrite() error { return p.stop(io.EOF, nil) }

// Close also makes the other end's writes fail.
func (p *Pipe) Close() error { return p.stop(io.EOF, syscall.EPIPE) }

// Fail is Close, but the other end reads err in place of io.EOF.
func (p *Pipe) Fail(err error) { _ = p.stop(err, err) }

// stop makes the other end's reads, writes or both fail with these errors.
func (p *Pipe) stop(reads, writes error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reads != nil {
		p.sends.finish(reads)
		p.sends.refusal = net.ErrClosed
	}
	if writes != nil {
		p.receives.finish(net.ErrClosed)
		p.receives.refusal = writes
	}
	p.signal()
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

func (d *duct) signal() {
	if d.changed.Broadcast(); d.conn != nil && !d.posted {
		d.posted = true
		d.loop.post((*pipeLink)(d))
	}
}
