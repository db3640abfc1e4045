package balancer

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"net/netip"
	"time"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/netio"
	"lb/internal/rules"
	"lb/pool"
)

type clientState uint8

const (
	fresh       clientState = iota // connected, and yet to finish a first head
	idle                           // between requests
	readingHead                    // of a later request
	exchanging
	lingering
	closed
)

const (
	// Closing with input unread resets the connection, which can destroy the
	// response. So lb reads on until the client closes, pauses or has had long enough.
	lingerPause = 2 * time.Second
	lingerLimit = 30 * time.Second
)

var http2Preface = []byte("PRI * HTTP/2.0\r\n\r\n")

// client is one connection, or one HTTP/2 stream. Between requests this struct is all that it costs.
type client struct {
	task     netio.Task
	conn     netio.Conn
	worker   *worker
	port     *port
	exchange *exchange
	since    clock.Instant // when its state began
	seen     int32         // bytes of the head searched so far
	slot     int32         // its place in worker.clients
	state    clientState
	remote   netip.AddrPort
	origin   *origin
}

// origin is what was learnt of a connection before it reached its loop.
type origin struct {
	remote, local netip.AddrPort
	tls           *tls.ConnectionState
	memo          *rules.Memo
	session       *session // set for a stream of an HTTP/2 connection
}

func (c *client) secure() bool   { return c.origin != nil && c.origin.tls != nil }
func (c *client) isStream() bool { return c.origin != nil && c.origin.session != nil }

// localAddr is the address that the client connected to.
func (c *client) localAddr() netip.AddrPort {
	if c.origin == nil {
		c.origin = &origin{remote: c.remote, local: c.conn.LocalAddr()}
	}
	return c.origin.local
}

// hostName stands in for the Host that an HTTP/1.0 client left out.
func (c *client) hostName() string {
	if local := c.localAddr(); local.IsValid() {
		return local.String()
	}
	return "localhost"
}

func (c *client) counters() *counters { return &c.port.counters[c.worker.loop.Index()] }

// start begins to serve an open connection.
func (c *client) start() {
	c.since = c.worker.loop.Now()
	c.worker.enrol(c)
	front := c.port.front.Load()
	if !c.admit(front) {
		c.close(false)
		return
	}
	if front.Mode == config.ModeTCP {
		c.newExchange().tcp = true
	}
	c.task.Again()
}

// Step serves the connection until it must wait.
func (c *client) Step() {
	for {
		switch c.state {
		case fresh, idle, readingHead:
			if !c.awaitRequest() {
				return
			}
		case exchanging:
			if !c.exchange.advance() {
				return
			}
		case lingering:
			c.linger()
			return
		default:
			return
		}
	}
}

// Abort gives up on the connection, after a panic or at the end of a drain.
func (c *client) Abort() {
	defer c.close(true)
	if x := c.exchange; x != nil {
		x.ending, x.keepAlive = pool.Cut, false
		x.finish()
	}
}

// awaitRequest reports whether an exchange has begun.
func (c *client) awaitRequest() bool {
	length, err := readHead(&c.conn, &c.seen)
	switch {
	case netio.Blocked(err):
		return c.awaitMore()
	case err != nil && problemOfMessage(err) == nil:
		c.close(false)
		return false
	case err != nil:
		x := c.newExchange()
		x.stage = x.reject(err)
	case c.state == fresh && bytes.HasPrefix(c.conn.Input(), http2Preface) && c.port.front.Load().H2C && !c.secure():
		c.switchToHTTP2()
		return false
	default:
		x := c.newExchange()
		x.stage = x.begin(length)
	}
	return true
}

func (c *client) awaitMore() bool {
	now, timeout := c.worker.loop.Now(), &c.port.front.Load().Timeout
	if c.state == idle && c.seen > 0 {
		c.state, c.since = readingHead, now
	}
	deadline := c.since.Deadline(timeout.Head)
	if c.state == idle {
		deadline = c.since.Deadline(timeout.Idle)
	}
	switch {
	case now < deadline:
		c.task.WakeAt(deadline)
	case c.seen == 0: // a 408 could be taken for the answer to a request that is on its way
		c.close(false)
	default:
		x := c.newExchange()
		x.stage = x.refuse(clientStalled)
		return true
	}
	return false
}

// hasNewRequest reports whether a request has begun to arrive that no Step has seen, and if so asks for one.
func (c *client) hasNewRequest() bool {
	if c.state == lingering || c.seen > 0 || c.conn.Quiet(true) {
		return false
	}
	c.task.Again()
	return true
}

// afterExchange decides what becomes of the connection.
func (c *client) afterExchange(x *exchange) {
	c.since = c.worker.loop.Now()
	switch {
	case x.ending != pool.Answered:
		// Without framing, only a reset shows the client that the response is not whole.
		c.close(x.ending != pool.Truncated || x.stage == tunnelling || x.oldClient || x.tcp || x.upgrades)
	case x.keepAlive && x.up.ended:
		c.state = idle
	case x.tcp && x.rare == nil, x.up.ended && x.rare == nil && c.conn.Quiet(false), c.isStream():
		c.close(false)
	default:
		c.state = lingering
		_ = c.conn.CloseWrite() // a failure shows in the next read
	}
}

func (c *client) linger() {
	var err error
	for err == nil {
		c.conn.Consume(len(c.conn.Input()))
		err = c.conn.Fill(bodyRead)
	}
	deadline := min(max(c.conn.LastActive(), c.since).Add(lingerPause), c.since.Add(lingerLimit))
	if !netio.Blocked(err) || c.worker.loop.Now() >= deadline {
		c.close(false)
		return
	}
	c.task.WakeAt(deadline)
}

func (c *client) close(reset bool) {
	if c.state == closed {
		return
	}
	if reset {
		c.conn.Reset()
	}
	c.conn.Close()
	if c.leaveLoop(); !c.isStream() {
		c.port.closed()
		if c.origin != nil {
			c.origin.memo.Close()
		}
	}
}

func (c *client) leaveLoop() {
	c.state = closed
	c.task.Stop()
	c.worker.dismiss(c)
}

func (c *client) switchToHTTP2() {
	from := *cmp.Or(c.origin, &origin{remote: c.remote, local: c.conn.LocalAddr()})
	conn, err := c.conn.Detach()
	if err != nil {
		c.close(true)
		return
	}
	c.leaveLoop()
	go c.port.serveHTTP2(conn, from)
}
