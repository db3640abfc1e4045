package http2

import (
	"bytes"
	"cmp"
	"net"
	"runtime"
	"sync"
	"time"
)

const (
	// maxGathered is how much output may be queued before a write waits.
	maxGathered = 64 << 10
	// lastWrite bounds the sending of what a closed connection still holds.
	lastWrite = 30 * time.Second
)

var gathered = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// gatherer joins the frames of many streams into one TLS record and one system
// call. net/http would send nearly every frame by itself.
type gatherer struct {
	net.Conn
	closed func() // called once Conn has closed

	mu      sync.Mutex
	changed sync.Cond
	queue   *bytes.Buffer
	sending bool
	closing bool
	err     error
}

func gather(conn net.Conn, closed func()) *gatherer {
	g := &gatherer{Conn: conn, closed: closed}
	g.changed.L = &g.mu
	return g
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.err == nil && g.queue != nil && g.queue.Len() >= maxGathered {
		g.changed.Wait()
	}
	if g.err != nil {
		return 0, g.err
	}
	if g.queue == nil {
		g.queue = gathered.Get().(*bytes.Buffer)
	}
	g.start()
	return g.queue.Write(p)
}

// Close does not wait. The connection closes when the queue has been sent.
func (g *gatherer) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.closing, g.err = true, cmp.Or(g.err, net.ErrClosed)
		_ = g.SetWriteDeadline(time.Now().Add(lastWrite))
		g.changed.Broadcast()
		g.start()
	}
	return nil
}

func (g *gatherer) start() {
	if !g.sending {
		g.sending = true
		go g.send()
	}
}

func (g *gatherer) send() {
	runtime.Gosched() // the streams that are ready write first
	g.mu.Lock()
	for g.queue != nil {
		batch := g.queue
		g.queue = nil
		if g.changed.Broadcast(); !g.closing {
			_ = g.SetWriteDeadline(time.Now().Add(writeStall))
		}
		g.mu.Unlock()
		_, err := batch.WriteTo(g.Conn)
		g.mu.Lock()
		if err != nil {
			g.queue, g.closing, g.err = nil, true, err
			g.changed.Broadcast()
		} else {
			gathered.Put(batch)
		}
	}
	last := g.closing
	g.sending = last // nothing starts after the end
	if g.mu.Unlock(); last {
		_ = g.Conn.Close()
		g.closed()
	}
}
