package balancer

import (
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

func (x *exchange) openTunnel() stage {
	stream := flow{body: http1.Body{Framing: http1.UntilClose}}
	x.up, x.down, x.keepAlive = stream, stream, false
	x.worker.loop.Return(&x.outgoing)
	return tunnelling
}

// tunnel passes bytes both ways. An end of stream is passed on, and the other
// direction goes on until it ends too. A reset on one side resets the other.
func (x *exchange) tunnel() stage {
	client, backend := &x.client.conn, &x.answer.conn.Conn
	if x.cut || x.answer.lease.Backend().Cut() {
		return x.abort(pool.Cut)
	}
	down, up := x.down.pour(client, backend), x.up.pour(backend, client)
	deadline := max(client.LastActive(), backend.LastActive(), x.answer.since).Deadline(x.limits.Tunnel)
	switch {
	case up == sourceFailed || down == sinkFailed:
		backend.Reset()
		return x.abort(pool.ClientGone)
	case down == sourceFailed:
		x.extra().detail = x.down.err
		return x.abort(pool.Truncated)
	case down == flowEnded && (up == flowEnded || up == sinkFailed):
		return finished
	case x.now() < deadline:
		return x.waitUntil(deadline)
	case down == awaitingSink:
		return x.abort(pool.ClientFault)
	}
	return finished // silence is nobody's fault
}

// pour is pump for a tunnel: it also passes on the end of the stream, once.
func (f *flow) pour(dst, src *netio.Conn) flowState {
	if f.shut {
		return flowEnded
	}
	state := f.pump(dst, src)
	if state == flowEnded {
		if netio.Blocked(dst.CloseWrite()) {
			return awaitingSink
		}
		f.shut = true
	}
	return state
}
