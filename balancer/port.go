package balancer

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/rs/zerolog"

	"lb/internal/http2"
	"lb/internal/netio"
	"lb/internal/oserr"
)

// port is a bound address. It outlives reloads, which only change its frontend.
type port struct {
	balancer *Balancer
	front    atomic.Pointer[frontend]
	counters []counters   // by loop
	drainAt  atomic.Int64 // the clock.Instant at which it stopped accepting, or 0
	binding  binding
	address  string // with the real port number

	open     atomic.Int64
	accepted atomic.Uint64

	stopAccepting func()
	http2         *http2.Server
	greeting      context.Context // ends the handshakes that are still running in a drain
	endGreetings  context.CancelFunc
}

func (p *port) draining() bool { return p.drainAt.Load() != 0 }

func (p *port) count(clients int64) {
	p.open.Add(clients)
	p.balancer.room.clients.Add(clients)
}

func (p *port) closed() { p.count(-1) }

// Room implements netio.Acceptor.
func (p *port) Room() bool {
	front := p.front.Load()
	return (front.MaxConnections == 0 || front.connections() < front.MaxConnections) && p.balancer.hasRoom()
}

// connections counts the clients of every listener with this name.
func (f *frontend) connections() (n int) {
	for _, p := range f.namesakes {
		n += int(p.open.Load())
	}
	return n
}

// Failed implements netio.Acceptor.
func (p *port) Failed(err error) {
	p.balancer.trafficEvent(zerolog.WarnLevel).Str("listener", p.front.Load().Name).Err(err).Msg("cannot accept a client")
	if oserr.OutOfDescriptors(err) {
		p.balancer.makeRoom((*worker).freeDescriptors)
	}
}

// Accept implements netio.Acceptor.
func (p *port) Accept(in netio.Incoming, from *netio.Loop) {
	p.count(1)
	p.accepted.Add(1)
	front := p.front.Load()
	if from == nil || front.TLS != nil || front.ProxyProtocol || front.peeksHello() {
		p.balancer.engine.Help(func() { p.greet(in, front) })
		return
	}
	loop := p.balancer.engine.Next()
	c := p.newClient(loop)
	c.remote = in.Remote
	if loop == from {
		c.open(c.conn.Open(&c.task, in))
	} else {
		loop.Post(func() { c.open(c.conn.Open(&c.task, in)) })
	}
}

func (p *port) newClient(loop *netio.Loop) *client {
	c := &client{port: p, worker: p.balancer.workers[loop.Index()]}
	c.task.Bind(loop, c)
	return c
}

func (c *client) open(err error) {
	if err != nil {
		c.port.closed()
		c.port.Failed(err)
		return
	}
	c.start()
}

// adopt hands a loop a connection that a goroutine has set up.
func (p *port) adopt(loop *netio.Loop, conn net.Conn, from *origin) {
	c := p.newClient(loop)
	c.remote, c.origin = from.remote, from
	loop.Post(func() { c.open(c.conn.Adopt(&c.task, conn)) })
}
