package balancer

import (
	"slices"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
	"lb/pool"
)

// gatherFor is how long, on a busy loop, the start of a chunked response waits
// for the rest. Most are a few small writes in a row, which can then leave as one packet.
const gatherFor = time.Millisecond

// deliver starts the client's response from the attempt that won.
func (x *exchange) deliver() stage {
	x.releaseKept()
	x.release(&x.attempts[0], pool.Superseded)
	x.release(&x.attempts[1], pool.Superseded)
	a := x.answer
	if x.ruling != nil {
		x.ruling.noteAnswer(x, a)
	}
	if x.tcp {
		return x.openTunnel()
	}
	r := a.response
	cached := x.ruling != nil && x.ruling.caching.x != nil
	if cached {
		x.ruling.caching.noteAnswer(r)
	}
	if x.pool.Cookie != nil {
		x.writeStickyCookie(r, a.lease.Backend())
	}
	if x.ruling != nil {
		if next, replaced := x.ruleOnAnswer(a); replaced {
			return next
		}
	}
	x.down.body = r.Body
	x.streams = x.streams || r.IsEventStream()
	if r.Status == 101 {
		x.writeHead(r, http1.Body{}, http1.Switch, 0)
		x.releaseResponse(a)
		return x.openTunnel()
	}
	// A backend may answer first and read on. One that declines gets no more of the body.
	if a.progress == uploading && (r.Status >= 300 || x.expects && x.up.bytes == 0) || a.progress == uploaded && !x.up.ended {
		a.progress = uploadRefused
	}
	x.keepAlive = x.keepAlive && (a.progress != uploadRefused || x.up.ended)
	x.startResponse(r, min(len(a.conn.Input()), headRead))
	x.savePackets(a)
	if x.releaseResponse(a); cached {
		x.ruling.caching.watchBody(&x.down)
	}
	return relaying
}

// savePackets lets a response's first chunks leave together, or a last response with the end of its connection.
func (x *exchange) savePackets(a *attempt) {
	if a.progress != uploaded {
		return
	}
	body := a.response.Body
	whole := body.Framing == http1.Sized && body.Remaining <= int64(len(a.conn.Input()))
	switch {
	case x.down.chunked && !x.streams && x.worker.loop.Busy():
		x.gatherUntil = x.now().Add(gatherFor)
	case !x.down.chunked && whole && !x.keepAlive:
		x.client.conn.EndsWithNextWrite()
	}
}

// startResponse writes a final head, leaving room for the body bytes that are ready.
func (x *exchange) startResponse(r *http1.Response, ready int) {
	body := r.Body
	if x.front.snapshot.compresses && x.startCompression(r) {
		body = http1.Body{Framing: http1.Chunked}
	}
	if body.Framing == http1.Chunked || body.Framing == http1.UntilClose {
		if body.Framing = http1.Chunked; x.oldClient {
			body.Framing, x.keepAlive = http1.UntilClose, false
		}
	}
	x.down.chunked = body.Framing == http1.Chunked
	persistence := http1.Persist
	switch x.keepAlive = x.keepAlive && !x.client.port.draining(); {
	case !x.keepAlive:
		persistence = http1.Close
	case x.oldClient:
		persistence = http1.KeepAlive
	}
	x.writeHead(r, body, persistence, ready)
}

func (x *exchange) writeHead(r *http1.Response, body http1.Body, persistence http1.Persistence, ready int) {
	out := x.client.conn.Output(r.Size() + ready + 96)
	start := len(out.B)
	out.B = r.AppendHead(out.B, body, persistence)
	x.headBytes.out += int32(len(out.B) - start)
	if x.sentAhead > 0 {
		out.B, x.sentAhead = slices.Delete(out.B, start, start+int(x.sentAhead)), 0
	}
	if r.Status >= 200 || r.Status == 101 {
		x.status = int16(r.Status)
	}
}

// relay streams the response body, and what is left of the request's.
func (x *exchange) relay() stage {
	a, client := x.answer, &x.client.conn
	if a == nil { // the backend is done; the client is still reading
		return x.sendReply()
	}
	if x.cut || a.lease.Backend().Cut() {
		return x.abort(pool.Cut)
	}
	up := flowEnded
	if a.progress == uploading {
		if up = x.upload(a); up == sourceFailed {
			return x.abort(x.uploadFailed())
		}
	}
	x.down.gathers = x.now() < x.gatherUntil
	down := x.down.pump(client, &a.conn.Conn)
	switch {
	case down == sourceFailed:
		x.extra().detail = x.down.err
		_ = client.Flush() // what came before the fault is still the client's
		return x.abort(pool.Truncated)
	case down == sinkFailed:
		return x.abort(pool.ClientGone)
	case x.down.ended && (a.progress != uploading || x.streams):
		a.complete = true
		x.release(&x.answer, classifyEnd(x.down.trailers))
		return relaying
	}
	onClient := down == awaitingSink || up == awaitingSource && down == flowEnded
	deadline := x.stallDeadline(a, onClient)
	left := clock.Never
	if down == awaitingSource {
		left = x.leftInBodyAt(a)
	}
	switch {
	case client.Broken() || x.now() >= left:
		return x.abort(pool.ClientGone)
	case x.down.gathers:
		return x.waitUntil(x.gatherUntil)
	case x.now() < deadline:
		return x.waitUntil(min(deadline, left))
	case onClient || up == awaitingSource:
		return x.abort(pool.ClientFault)
	}
	return x.abort(pool.Stalled)
}
