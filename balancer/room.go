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
const (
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
	// watched has the connections that no loop holds: handshakes, and HTTP/2.
	watched map[net.Conn]stallTest
}

type stallTest func(now clock.Instant) bool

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
	b.room.evictWatched()
	for _, w := range b.workers {
		w.loop.Post(func() { free(w) })
	}
}

func (r *room) watch(conn net.Conn, stalled stallTest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watched[conn] = stalled
}

func (r *room) unwatch(conn net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.watched, conn)
}

func (r *room) evictWatched() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, unseen := clock.Now(), min(len(r.watched), evictSample)
	quota := unseen/evictShare + 1
	for conn, stalled := range r.watched {
		if stalled(now) {
			_ = conn.SetDeadline(time.Now()) // its goroutine closes it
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
			c.origin.session.evicted.Store(true)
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
