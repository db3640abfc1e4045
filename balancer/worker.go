package balancer

import (
	"cmp"
	"slices"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

const (
	// evictShare is the part of the waiting clients that is closed when descriptors run out.
	evictShare = 8
	// evictAge spares a client that has only just connected or been answered.
	evictAge = 250 * time.Millisecond
	evictGap = 5 * time.Millisecond
)

// worker is what the clients of one loop share.
type worker struct {
	loop    *netio.Loop
	parser  *http1.Parser
	idle    map[*pool.Backend]*idleSet
	clients []*client
	evicted clock.Instant

	exchanges   freeList[exchange]
	attempts    freeList[attempt]
	rareStates  freeList[rareState]
	rulings     freeList[ruling]
	compressors freeList[compressor]
	requests    freeList[http1.Request]
	responses   freeList[http1.Response]
	scratch     [256]byte
}

func newWorker(loop *netio.Loop) *worker {
	w := &worker{loop: loop, parser: http1.NewParser(), idle: map[*pool.Backend]*idleSet{}}
	w.exchanges.limit, w.attempts.limit, w.rareStates.limit, w.rulings.limit = 4096, 4096, 4096, 4096
	w.requests.limit, w.responses.limit = 1024, 64 // each may have grown to the size of a large head
	w.compressors.limit = 32
	return w
}

func (w *worker) enrol(c *client) {
	c.slot = int32(len(w.clients))
	w.clients = append(w.clients, c)
}

func (w *worker) dismiss(c *client) {
	last := len(w.clients) - 1
	w.clients[c.slot] = w.clients[last]
	w.clients[c.slot].slot = c.slot
	w.clients[last], w.clients = nil, w.clients[:last]
}

// makeRoom frees descriptors by closing the clients that have kept lb waiting
// longest. Without it, clients that stall could lock out all the others.
func (w *worker) makeRoom() {
	now := w.loop.Now()
	if now.Sub(w.evicted) < evictGap {
		return
	}
	w.evicted = now
	var slow []*client
	for _, c := range w.clients {
		if !c.isStream() && now.Sub(c.since) >= evictAge && (c.exchange == nil || c.exchange.waitsOnClient()) {
			slow = append(slow, c)
		}
	}
	slices.SortFunc(slow, func(a, b *client) int { return cmp.Compare(a.since, b.since) })
	for _, c := range slow[:(len(slow)+evictShare-1)/evictShare] {
		c.Abort()
	}
	if len(slow) == 0 {
		for _, s := range w.idle {
			s.closeAll()
		}
	}
}

// waitsOnClient reports whether the client is holding up a body.
func (x *exchange) waitsOnClient() bool {
	sending := x.attempts[0] != nil && x.attempts[0].progress == uploading
	return x.stage != tunnelling && (sending || x.client.conn.Pending())
}

// freeList reuses values, the one returned last first, while it is still in the CPU's cache.
type freeList[T any] struct {
	free  []*T
	limit int
}

func (l *freeList[T]) get() *T {
	last := len(l.free) - 1
	if last < 0 {
		return new(T)
	}
	value := l.free[last]
	l.free[last], l.free = nil, l.free[:last]
	return value
}

func (l *freeList[T]) put(value *T) {
	if len(l.free) < l.limit {
		l.free = append(l.free, value)
	}
}
