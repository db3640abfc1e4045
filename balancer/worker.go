package balancer

import (
	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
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
