package balancer

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"lb/internal/http1"
	"lb/pool"
)

// maxReplayBody is how much of a body is kept so that its request can be sent again.
const maxReplayBody = 64 << 10

// usePool aims the request at a pool. The route may then change the limits and the ticket.
func (x *exchange) usePool(u *upstream) {
	x.leavePool(pool.Superseded)
	x.pool, x.limits = u, &u.Timeout
	x.ticket.Repeatable = !x.tcp && u.Retry.Methods.Includes(x.request.Method)
}

// leavePool ends every lease and the wait in the queue.
func (x *exchange) leavePool(cause pool.Cause) {
	if x.pool == nil {
		return
	}
	x.release(&x.answer, cause)
	x.releaseKept()
	x.release(&x.attempts[0], cause)
	x.release(&x.attempts[1], cause)
	x.pool.members.Finish(&x.ticket, x.now())
	x.ticket = pool.Request{Waker: x.ticket.Waker}
}

// dispatch writes the request as backends will get it. Once more, for another
// pool, it keeps the body that was read; see mayResend.
func (x *exchange) dispatch() stage {
	if x.tcp {
		return acquiring
	}
	r, loop := x.request, x.worker.loop
	if x.pool.Cookie != nil {
		x.readStickyCookie()
	}
	if len(r.Host) == 0 {
		r.Set("Host", []byte(x.client.hostName()))
	}
	x.upgrades, x.expects, x.streams = r.Upgrades(), r.ExpectsContinue(), r.IsGRPC()
	x.private = !x.pool.reuses || r.AuthenticatesConnection()

	earlier := x.outgoing
	x.outgoing = loop.Borrow(r.Size() + len(r.Target) + 64)
	out := r.AppendHead(x.outgoing.B, !x.pool.reuses)
	x.ticket.Kind = xxhash.Sum64(out[:len(r.Method)+1+len(r.Path())])
	x.outgoing.B, x.headBytes.forwarded, out = out, int32(len(out)), earlier.Bytes()[x.headBytes.forwarded:]
	x.outgoing.B = append(x.outgoing.B, out...)
	loop.Return(&earlier)
	if !x.keepRequest {
		x.releaseRequest()
	}
	if x.up.body.Done() {
		x.up.ended = true
		return acquiring
	}
	return x.readEarlyBody()
}

// readEarlyBody takes the part of the body that came with the head, so that
// both go out in one write and a malformed start never reaches a backend.
func (x *exchange) readEarlyBody() stage {
	x.up.chunked = x.up.body.Framing == http1.Chunked
	if err := x.up.drain(&x.client.conn, x.retain); err != nil {
		return x.reject(err)
	}
	if x.ticket.Repeatable {
		x.up.filter = (*replay)(x)
	}
	return acquiring
}

func (x *exchange) retain(piece http1.Piece, last bool) {
	x.worker.loop.Reserve(&x.outgoing, len(piece.Data)+chunkOverhead)
	x.outgoing.B = x.up.encode(x.outgoing.B, piece, last)
	x.up.retained = x.up.bytes
}

// replay keeps a copy of the body as it passes, until it outgrows the limit.
type replay exchange

func (r *replay) transform(piece http1.Piece, last bool) (out []byte, busy bool) {
	if x := (*exchange)(r); x.up.bytes <= maxReplayBody {
		x.retain(piece, last)
	} else {
		x.ticket.Repeatable, x.up.filter = false, nil
	}
	return piece.Data, false
}

// mayResend reports whether the request could still go to another pool.
func (x *exchange) mayResend() bool {
	return (!x.sent || x.ticket.Repeatable) && x.up.retained == x.up.bytes
}

// requestLine returns the method and path for the log. The query may hold secrets.
func (x *exchange) requestLine() (method, path []byte) {
	if x.request != nil {
		return x.request.Method, x.request.Path()
	}
	method, path, _ = bytes.Cut(x.outgoing.Bytes(), []byte{' '})
	return method, path[:max(bytes.IndexAny(path, " ?"), 0)]
}
