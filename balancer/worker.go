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

	exchanges   netio.FreeList[exchange]
	attempts    netio.FreeList[attempt]
	rareStates  netio.FreeList[rareState]
	rulings     netio.FreeList[ruling]
	compressors netio.FreeList[compressor]
	requests    netio.FreeList[http1.Request]
	responses   netio.FreeList[http1.Response]
	scratch     [256]byte
}

func newWorker(loop *netio.Loop) *worker {
	w := &worker{loop: loop, parser: http1.NewParser(), idle: map[*pool.Backend]*idleSet{}}
	for _, list := range []interface{ Bind(*netio.Loop) }{
		&w.exchanges, &w.attempts, &w.rareStates, &w.rulings, &w.compressors, &w.requests, &w.responses,
	} {
		list.Bind(loop)
	}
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
