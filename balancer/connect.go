package balancer

import (
	"context"
	"net"
	"strings"

	"lb/config"
	"lb/internal/netio"
)

// connect gives an attempt a connection: an idle one if it may, or else a new one that is on its way.
func (x *exchange) connect(a *attempt, mayReuse bool) {
	task, idle := &x.client.task, x.worker.idleSetOf(a.lease.Backend(), x.pool.transport)
	a.since, a.progress, a.seen = x.now(), dialling, 0
	if mayReuse && !x.tcp {
		a.conn = idle.take(x.ticket.Repeatable)
	}
	if a.reused = a.conn != nil; a.reused {
		a.conn.SetTask(task)
		return
	}
	a.conn = &backendConn{home: idle}
	x.dial(&a.conn.Conn, idle)
}

func (x *exchange) dial(conn *netio.Conn, to *idleSet) {
	task, via := &x.client.task, to.via
	address, serverName := to.backend.Address(), to.backend.ServerName()
	if name, ok := strings.CutPrefix(address, config.BuiltinPrefix); ok {
		pipe, serve := netio.NewPipe(nil), x.client.port.balancer.builtins[name]
		_ = conn.Adopt(task, pipe) // a pipe cannot fail
		x.client.port.balancer.engine.Help(func() {
			defer pipe.Close()
			serve(pipe)
		})
		return
	}
	var header []byte
	if x.pool.ProxyProtocol != config.ProxyOff {
		header = via.dialer.ProxyHeader(x.client.remote, x.client.localAddr())
	}
	switch {
	case via.http2 != nil && !x.tcp:
		conn.DialWith(task, func(ctx context.Context) (net.Conn, error) { return via.http2.Open(ctx, address, serverName) })
	case !via.dialer.Secure() && conn.Dial(task, to.candidates):
		if header != nil {
			out := conn.Output(len(header))
			out.B = append(out.B, header...)
		}
	default:
		conn.DialWith(task, func(ctx context.Context) (net.Conn, error) {
			return via.dialer.DialFor(ctx, address, serverName, header)
		})
	}
}

// disconnect takes an attempt's connection away. Only one whose exchange was complete both ways is used again.
func (x *exchange) disconnect(a *attempt, complete bool) {
	x.releaseResponse(a)
	switch {
	case a.conn == nil:
	case complete && !x.private && a.conn.expires > x.now() && a.conn.Quiet(false):
		a.conn.home.put(a.conn)
	case a.conn.Pending(): // closed, it would stay in the kernel with all that the backend has not read
		a.conn.Reset()
	default:
		a.conn.Close()
	}
	a.conn = nil
}
