package balancer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/rs/zerolog"

	"lb/internal/clock"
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

// greet does, on a goroutine, what comes before the first request: the PROXY header and the TLS handshake.
func (p *port) greet(in netio.Incoming, front *frontend) {
	raw, err := in.Blocking()
	if err != nil {
		p.closed()
		p.Failed(err)
		return
	}
	from := origin{remote: in.Remote, local: netio.AddrPort(raw.LocalAddr())}
	conn, err := p.handshake(raw, front, &from)
	switch {
	case err != nil:
		_ = raw.Close()
		p.closed()
		p.balancer.log.Debug().Str("listener", front.Name).Stringer("client", in.Remote).Err(err).Msg("handshake failed")
	case from.tls != nil && from.tls.NegotiatedProtocol == http2.ALPN:
		p.serveHTTP2(conn, from)
	default:
		p.adopt(p.balancer.engine.Next(), conn, &from)
	}
}

func (p *port) handshake(raw net.Conn, front *frontend, from *origin) (net.Conn, error) {
	if front.Timeout.Head > 0 {
		_ = raw.SetDeadline(time.Now().Add(front.Timeout.Head))
		defer raw.SetDeadline(time.Time{}) //nolint:errcheck // fails only once closed
	}
	p.balancer.room.setWaiting(raw, true)
	defer p.balancer.room.setWaiting(raw, false)
	defer context.AfterFunc(p.greeting, func() { _ = raw.SetDeadline(time.Now()) })()

	var unread []byte
	if front.ProxyProtocol && (front.trusts(from.remote.Addr()) || !from.remote.IsValid()) {
		var err error
		if unread, err = readProxyHeader(raw, from); err != nil {
			return nil, err
		}
	}
	if front.peeksHello() {
		unread = peekHello(raw, unread, front.Timeout.Hello, from)
	}
	wire := netio.NewWire(raw, unread)
	if front.certs == nil {
		return wire, nil
	}
	secured := tls.Server(wire, front.certs.Config)
	if err := secured.Handshake(); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			_, _ = raw.Write([]byte("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n400 Bad Request: this port speaks TLS; use https://\n"))
		}
		return nil, err
	}
	state := secured.ConnectionState()
	from.tls = &state
	return secured, nil
}

// readProxyHeader puts the addresses from a PROXY header in from, and returns what it read past the header.
func readProxyHeader(raw net.Conn, from *origin) ([]byte, error) {
	reader := bufio.NewReader(raw)
	header, err := proxyproto.Read(reader)
	if err != nil {
		return nil, err
	}
	if source, destination, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		from.remote, from.local = netio.AddrPort(source), netio.AddrPort(destination)
	}
	return reader.Peek(reader.Buffered())
}

// serveHTTP2 gives a connection to net/http. Each of its streams comes back as a client of its own.
func (p *port) serveHTTP2(conn net.Conn, from origin) {
	done := p.balancer.engine.Expect()
	closed := func() {
		done()
		p.closed()
		from.memo.Close()
	}
	if !from.admit(p.front.Load(), clock.Now()) {
		_ = conn.Close()
		closed()
		return
	}
	from.stream = true
	loop := p.balancer.engine.Next()
	open := func(stream net.Conn) { p.adopt(loop, stream, &from) }
	p.http2.Serve(conn, open, func(idle bool) { p.balancer.room.setWaiting(conn, idle) }, closed)
}
