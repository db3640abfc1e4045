package main

import (
	"context"
	"math/rand/v2"
	"time"
)

// patience is far longer than any mishap, so an exchange that outlasts it has hung.
const patience = 30 * time.Second

// clientKind is one way to use lb. A session is one connection's worth of it.
type clientKind struct {
	name    string
	count   int
	session func(*client) error
}

var clientKinds = []clientKind{
	{"http1", 48, func(c *client) error { return c.http1(c.rig.setup.Plain, false) }},
	{"tls", 12, func(c *client) error { return c.http1(c.rig.setup.TLS, true) }},
	{"tcp", 8, func(c *client) error { return c.http1(c.rig.setup.TCP, false) }},
	{"http2", 2, (*client).http2},
	{"websocket", 4, (*client).webSocket},
	{"events", 4, (*client).eventStream},
}

// client is the state of one goroutine.
type client struct {
	rig     *rig
	kind    string
	tally   *tally
	stop    context.Context // ends the client between exchanges, so that none is cut short
	random  *rand.Rand
	began   time.Time // the exchange in progress
	scratch []byte
}

func (c *client) run(session func(*client) error) {
	for c.stop.Err() == nil {
		c.begin()
		if err := session(c); err != nil {
			c.fail(err)
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func (c *client) fail(err error) {
	if c.rig.ledger.failed(c.kind, c.began, err) {
		c.tally.excused.Add(1)
	}
}

// fork makes a client for another goroutine.
func (c *client) fork() *client {
	forked := *c
	forked.random, forked.scratch = rand.New(rand.NewPCG(c.random.Uint64(), 0)), make([]byte, 32<<10)
	return &forked
}

// begin starts an exchange, and returns its deadline.
func (c *client) begin() time.Time {
	c.began = time.Now()
	return c.began.Add(patience)
}

func (c *client) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// size is mostly small, so that the count grows, and at times past every buffer in lb.
func (c *client) size() int {
	switch {
	case c.oneIn(2000):
		return c.random.IntN(largestBody)
	case c.oneIn(100):
		return c.random.IntN(100 << 10)
	}
	return c.random.IntN(1 << 10)
}

func (c *client) message() message {
	m := message{id: c.rig.ledger.nextID(), post: c.oneIn(10), size: c.size(), chunked: c.oneIn(20)}
	if m.post {
		m.upload = c.size()
	}
	if c.oneIn(20) && c.kind != "tcp" {
		m.prefix = "/h2"
	}
	return m
}

// doomedMessage is one that the client will abandon: big and slow enough to be caught at any stage.
func (c *client) doomedMessage() message {
	c.tally.aborted.Add(1)
	m := c.message()
	m.post, m.size, m.chunked, m.lingerMS = c.oneIn(2), c.random.IntN(largestBody/2), c.oneIn(2), c.random.IntN(4)
	m.upload = 0
	if m.post {
		m.upload = c.random.IntN(100 << 10)
	}
	return m
}

func (c *client) moment() time.Duration { return time.Duration(c.random.IntN(4000)) * time.Microsecond }
