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

	"lb/internal/clock"
	"lb/internal/http2"
	"lb/internal/netio"
)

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
	began := clock.Now()
	p.balancer.room.watch(raw, func(now clock.Instant) bool { return now.Sub(began) >= evictAge })
	defer p.balancer.room.unwatch(raw)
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

// session is a client's HTTP/2 connection.
type session struct {
	*http2.Conn
	evicted atomic.Bool // one of its streams was closed as stalled
}

// serveHTTP2 gives a connection to net/http. Each of its streams comes back as a client of its own.
func (p *port) serveHTTP2(conn net.Conn, from origin) {
	done := p.balancer.engine.Expect()
	closed := func() {
		done()
		p.balancer.room.unwatch(conn)
		p.closed()
		from.memo.Close()
	}
	if !from.admit(p.front.Load(), clock.Now()) {
		_ = conn.Close()
		closed()
		return
	}
	loop := p.balancer.engine.Next()
	from.session = &session{Conn: http2.NewConn(conn, func(stream net.Conn) { p.adopt(loop, stream, &from) }, closed)}
	p.balancer.room.watch(conn, from.session.stalled)
	p.http2.Serve(from.session.Conn)
}
