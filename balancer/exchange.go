package balancer

import (
	"math/rand/v2"
	"net/netip"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/compress"
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

// stage is a step in the life of a request. Each stage does what it can and
// names the next, or says that it is waiting and is called again later.
type stage uint8

const (
	waiting stage = iota
	routing
	lookingUp
	acquiring
	trying
	relaying
	replying
	tunnelling
	finished
)

// advance takes the request as far as it can go, and reports whether it is over.
func (x *exchange) advance() bool {
	for {
		var next stage
		switch x.stage {
		case routing: // apply the rules and limits; choose a pool or reply at once
			next = x.route()
		case lookingUp: // on a caching route, answer from the cache or wait for a shared fetch
			next = x.lookUp()
		case acquiring: // take a lease on a backend, or wait in the pool's queue
			next = x.acquire()
		case trying: // send the request and await a head; the pool decides whether to try elsewhere
			next = x.try()
		case relaying: // stream the backend's response, and the rest of the request
			next = x.relay()
		case replying: // send an answer of lb's own
			next = x.sendReply()
		case tunnelling: // pass bytes both ways, after an upgrade or in TCP mode
			next = x.tunnel()
		default:
			x.finish()
			return true
		}
		if next == waiting {
			return false
		}
		x.stage = next
	}
}

// exchange is one request and its response. Thousands wait at once, so it holds
// little: heads and buffers go back to the worker as soon as they are sent.
type exchange struct {
	client *client
	worker *worker
	front  *frontend // the config, loaded once
	pool   *upstream
	limits *config.PoolTimeouts

	request  *http1.Request // nil once it is sent, unless keepRequest
	outgoing *netio.Buffer  // the request as backends get it, as far as it is kept for a retry
	up, down flow

	ticket   pool.Request
	attempts [2]*attempt // the second only while two race
	kept     *attempt    // an error answer, delivered if no other backend does better
	answer   *attempt    // the one being relayed

	started     clock.Instant
	gatherUntil clock.Instant
	id          uint64
	headBytes   struct{ in, forwarded, out int32 }
	status      int16
	stage       stage
	ending      pool.Cause // Answered if the exchange ran its course
	failure     pool.Cause // of the last attempt that failed
	traits
	departure

	ruling *ruling
	rare   *rareState
}

// traits are what the later stages need to know of the request.
type traits struct {
	tcp         bool
	oldClient   bool // HTTP/1.0
	isHead      bool
	upgrades    bool
	expects     bool // a 100 Continue, which has not come
	streams     bool // silence is normal, as in gRPC and event streams
	private     bool // the backend connection must serve nobody else
	keepAlive   bool
	keepRequest bool
	sent        bool // a backend may have seen it
	cut         bool // lb is stopping and the drain deadline has passed
	shed        bool
	accepts     compress.Accepted
}

// rareState is what most requests never need.
type rareState struct {
	clientIP netip.Addr // if a trusted proxy named another than the peer
	https    bool       // if a trusted proxy said so
	reply    []byte     // the unsent part of the body of lb's own answer
	problem  *problem   // why lb refused or failed the request
	detail   error      // for the log only: it may name internal addresses
	backend  *pool.Backend
}

func (x *exchange) extra() *rareState {
	if x.rare == nil {
		x.rare = x.worker.rareStates.Get()
	}
	return x.rare
}

func (x *exchange) now() clock.Instant { return x.worker.loop.Now() }

func (x *exchange) waitUntil(deadline clock.Instant) stage {
	x.client.task.WakeAt(min(deadline, x.nextProbe()))
	return waiting
}

func (c *client) newExchange() *exchange {
	x := c.worker.exchanges.Get()
	x.client, x.worker, x.front = c, c.worker, c.port.front.Load()
	x.started, x.id, x.stage = c.worker.loop.Now(), rand.Uint64(), routing
	x.ticket.Waker = &c.task
	c.exchange, c.state = x, exchanging
	c.counters().Active++
	return x
}

// begin reads the request's head, which is the first length bytes of the client's input.
func (x *exchange) begin(length int) stage {
	r := x.worker.requests.Get()
	err := x.worker.parser.ParseRequest(r, x.client.conn.Input()[:length])
	x.client.conn.Consume(length)
	x.headBytes.in = int32(length)
	if err != nil {
		x.worker.requests.Put(r)
		return x.reject(err)
	}
	x.request, x.up.body = r, r.Body
	x.oldClient, x.isHead, x.keepAlive = r.Minor == 0, r.IsHead(), !r.Close && x.front.KeepAlive
	if x.front.snapshot.compresses && !x.isHead {
		x.accepts = compress.AcceptedBy(&r.Fields) // a rule may hide the header from backends
	}
	x.identify()
	return routing
}

// finish runs once on every exit. It releases what the request holds, counts it and logs it.
func (x *exchange) finish() {
	c, w := x.client, x.worker
	c.exchange = nil
	x.leavePool(x.ending)
	x.count()
	x.record()
	x.releaseRequest()
	w.loop.Return(&x.outgoing)
	c.afterExchange(x)
	if x.rare != nil {
		*x.rare = rareState{}
		w.rareStates.Put(x.rare)
	}
	*x = exchange{}
	w.exchanges.Put(x)
}

// abort ends an exchange that can no longer be answered.
func (x *exchange) abort(cause pool.Cause) stage {
	x.ending, x.keepAlive = cause, false
	x.logAbort()
	return finished
}

func (x *exchange) releaseRequest() {
	if x.request != nil {
		x.worker.requests.Put(x.request)
		x.request = nil
	}
}
