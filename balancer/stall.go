package balancer

import (
	"time"

	"lb/internal/clock"
)

// These say who may be closed when lb is full. A request that is waiting for its
// backend's answer, and a tunnel or gRPC call that is merely quiet, never are.
const (
	// evictAge spares a client that has only just connected or been answered.
	evictAge = 250 * time.Millisecond
	// trickle is the rate, in bytes a second, below which a body counts as stalled.
	trickle = 1024
	// greetingSize is more than a server that speaks first says before it needs an answer.
	greetingSize = 512
)

// stopped lets a transfer pause for as long as it has been moving.
func stopped(began, moved, now clock.Instant) bool {
	return now.Sub(moved) >= max(evictAge, now.Sub(began)/2)
}

func (c *client) stalled(now clock.Instant) bool {
	x := c.exchange
	switch {
	case now.Sub(c.since) < evictAge:
		return false
	case x == nil:
		return !c.isStream()
	case now.Sub(x.started) < evictAge || !x.inBody():
		return false
	}
	moved := c.conn.LastActive()
	if c.isStream() { // it may only be waiting its turn
		moved = max(moved, c.origin.session.Activity().Moved)
	}
	bursty := x.streams || x.stage == tunnelling
	return stopped(x.started, moved, now) || !bursty && float64(x.up.bytes+x.down.bytes) < trickle*now.Sub(x.started).Seconds()
}

// inBody reports whether an upload is unfinished, the client has yet to take
// what it was sent, or a TCP client has never said anything.
func (x *exchange) inBody() bool {
	unread := x.client.conn.Pending() && x.now() >= x.gatherUntil
	switch x.stage {
	case trying:
		return x.attempts[0] != nil && x.attempts[0].progress == uploading && (!x.streams || !x.client.isStream())
	case relaying, replying:
		return unread || x.answer != nil && x.answer.progress == uploading && !x.streams
	case tunnelling:
		return unread || x.tcp && x.up.bytes == 0 && x.down.bytes < greetingSize
	}
	return false
}

func (s *session) stalled(now clock.Instant) bool {
	a := s.Activity()
	if a.Sending {
		return stopped(a.Began, a.Moved, now)
	}
	return !a.Streams && (s.evicted.Load() || now.Sub(max(a.Began, a.Moved)) >= evictAge)
}
