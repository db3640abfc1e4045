package netio

import (
	"io"
	"net"
	"sync"
	"syscall"
)

// pipeLink is the loop's end of a Pipe.
type pipeLink duct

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
		p.conn.touch()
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
	if n > 0 {
		p.changed.Broadcast()
		p.conn.touch()
	}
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
	p.in.finish(net.ErrClosed)
	p.in.refusal, p.conn = syscall.EPIPE, nil
	p.changed.Broadcast()
	p.mu.Unlock()
	p.loop.engine.helpers.Add(-1)
	if p.onLoopClose != nil {
		p.onLoopClose(reset)
	}
}

func (p *pipeLink) detach() (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conn = nil
	return &detachedPipe{Pipe: Pipe{duct: (*duct)(p), sends: &p.out, receives: &p.in}}, nil
}

// detachedPipe is the loop's end of a pipe in the hands of a goroutine.
type detachedPipe struct {
	Pipe
	closing sync.Once
}

func (d *detachedPipe) Close() error {
	d.closing.Do(func() { (*pipeLink)(d.duct).close(false) })
	return nil
}
