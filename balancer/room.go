package balancer

import (
	"cmp"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lb/internal/clock"
)

// lb takes only as many clients as can each have a backend connection too. Once
// it is full it closes those that have stalled, or they would lock out all others.
// A request that is waiting for its backend's answer, and a tunnel or gRPC call
// that is merely quiet, are never closed.
const (
	// evictAge spares a client that has only just connected or been answered.
	evictAge = 250 * time.Millisecond
	// trickle is the rate, in bytes a second, below which a body counts as stalled.
	trickle = 1024
	// greetingSize is more than a server that speaks first says before it needs an answer.
	greetingSize = 512

	// Each pass looks at no more than evictSample clients, and closes at most one in evictShare.
	evictSample = 2048
	evictShare  = 8
	evictGap    = 5 * time.Millisecond
)

// room counts the clients of every listener.
type room struct {
	capacity int64
	clients  atomic.Int64

	mu sync.Mutex
	// waiting has the connections that no loop holds and that lb is waiting
	// on, with since when: handshakes, and HTTP/2 connections with no stream.
	waiting map[net.Conn]clock.Instant
}

// clientCapacity leaves some descriptors for the loops, pipes, probes, logs and the admin server.
func clientCapacity(descriptors, loops int) int64 {
	spare := 24 + 4*loops + descriptors/16
	return int64(max((descriptors-spare)/2, descriptors/8))
}

// hasRoom reports whether another client fits. If not, it starts to make room.
func (b *Balancer) hasRoom() bool {
	if b.room.clients.Load() < b.room.capacity {
		return true
	}
	b.trafficEvent(zerolog.WarnLevel).Int64("clients", b.room.capacity).
		Msg("the limit on open files allows no more clients, so stalled ones are closed; raise it with ulimit -n")
	b.makeRoom((*worker).evictStalled)
	return false
}

// makeRoom runs one pass, with free as each loop's part in it.
func (b *Balancer) makeRoom(free func(*worker)) {
	b.room.evictWaiting()
	for _, w := range b.workers {
		w.loop.Post(func() { free(w) })
	}
}

func (r *room) startWaiting(conn net.Conn, since clock.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting[conn] = since
}

func (r *room) stopWaiting(conn net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, conn)
}

func (r *room) evictWaiting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, unseen := clock.Now(), min(len(r.waiting), evictSample)
	quota := unseen/evictShare + 1
	for conn, since := range r.waiting {
		if now.Sub(since) >= evictAge {
			_ = conn.SetDeadline(time.Now()) // its goroutine closes it
			delete(r.waiting, conn)
			quota--
		}
		if unseen--; unseen == 0 || quota == 0 {
			return
		}
	}
}

// evictStalled closes the clients that have stalled for longest.
func (w *worker) evictStalled() {
	now := w.loop.Now()
	if now.Sub(w.evicted) < evictGap {
		return
	}
	w.evicted = now
	size := min(len(w.clients), evictSample)
	sample := w.clients[rand.IntN(len(w.clients)-size+1):][:size]
	stalled := slices.DeleteFunc(slices.Clone(sample), func(c *client) bool { return !c.stalled(now) })
	slices.SortFunc(stalled, func(a, b *client) int { return cmp.Compare(a.since, b.since) })
	for _, c := range stalled[:min(len(stalled), size/evictShare+1)] {
		if c.isStream() {
			c.origin.evicted.Store(true)
		}
		if c.exchange != nil {
			c.Abort()
		} else if !c.hasNewRequest() {
			c.close(false)
		}
	}
}

// freeDescriptors is for when they run out all the same, as many pools or HTTP/2 streams can make them.
func (w *worker) freeDescriptors() {
	for _, s := range w.idle {
		s.closeAll()
	}
	w.evictStalled()
}

func (c *client) stalled(now clock.Instant) bool {
	x := c.exchange
	switch {
	case now.Sub(c.since) < evictAge:
		return false
	case x == nil:
		return !c.isStream()
	case !x.inBody():
		return false
	}
	// A transfer may pause for as long as it has been moving.
	age, silence := now.Sub(x.started), now.Sub(c.conn.LastActive())
	return age >= evictAge && (silence >= max(evictAge, age/2) || float64(x.up.bytes+x.down.bytes) < trickle*age.Seconds())
}

// inBody reports whether an upload is unfinished, the client has yet to take
// what it was sent, or a TCP client has never said anything.
func (x *exchange) inBody() bool {
	switch x.stage {
	case trying:
		return x.attempts[0] != nil && x.attempts[0].progress == uploading && (!x.streams || !x.client.isStream())
	case tunnelling:
		return x.client.conn.Pending() || x.tcp && x.up.bytes == 0 && x.down.bytes < greetingSize
	case relaying, replying:
		return x.client.conn.Pending() && !x.down.gathers || x.answer != nil && x.answer.progress == uploading && !x.streams
	}
	return false
}
