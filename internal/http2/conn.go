package http2

import (
	"bytes"
	"cmp"
	"net"
	"runtime"
	"sync"
	"time"

	"lb/internal/clock"
)

// maxGathered is how much output may be queued before a write waits.
const maxGathered = 64 << 10

var gathered = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Conn is a client's connection as net/http gets it. It joins the frames of many
// streams into one TLS record and one system call, where net/http would send nearly
// each by itself. Any TLS is below it, so to net/http every client has prior knowledge.
type Conn struct {
	net.Conn
	open   func(stream net.Conn)
	closed func()

	mu       sync.Mutex
	changed  sync.Cond
	queue    *bytes.Buffer
	activity Activity
	err      error // once set, the connection closes after the queue
}

// Activity is what a connection is doing.
type Activity struct {
	// Streams says that some are open. The end of the last may still be queued after that.
	Streams bool
	// Sending says that output is queued or being written.
	Sending bool
	// Began is when it last went from no streams to some, and Moved when a write last began or ended.
	Began, Moved clock.Instant
}

// NewConn wraps conn. open gets the loop's end of each stream, and closed is called once at the end.
func NewConn(conn net.Conn, open func(stream net.Conn), closed func()) *Conn {
	now := clock.Now()
	c := &Conn{Conn: conn, open: open, closed: closed, activity: Activity{Began: now, Moved: now}}
	c.changed.L = &c.mu
	return c
}

// Activity may be called from any goroutine.
func (c *Conn) Activity() Activity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.activity
}

func (c *Conn) noteStreams(some bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.activity.Streams = some; some {
		c.activity.Began = clock.Now()
	}
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && c.queue != nil && c.queue.Len() >= maxGathered {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.queue == nil {
		c.queue = gathered.Get().(*bytes.Buffer)
	}
	c.start()
	return c.queue.Write(p)
}

// Close does not wait. The connection closes when the queue has been sent.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, net.ErrClosed)
	c.changed.Broadcast()
	c.start()
	return nil
}

func (c *Conn) start() {
	if !c.activity.Sending {
		c.activity.Sending, c.activity.Moved = true, clock.Now()
		go c.send()
	}
}

func (c *Conn) send() {
	runtime.Gosched() // the streams that are ready write first
	c.mu.Lock()
	for c.queue != nil {
		batch := c.queue
		c.queue = nil
		c.changed.Broadcast()
		c.mu.Unlock()
		_ = c.SetWriteDeadline(time.Now().Add(writeStall))
		_, err := batch.WriteTo(c.Conn)
		c.mu.Lock()
		if c.activity.Moved = clock.Now(); err != nil {
			c.queue, c.err = nil, err
			c.changed.Broadcast()
		} else {
			gathered.Put(batch)
		}
	}
	last := c.err != nil
	c.activity.Sending = last // nothing starts after the end
	if c.mu.Unlock(); last {
		_ = c.Conn.Close()
		c.closed()
	}
}
