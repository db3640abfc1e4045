package balancer

import (
	"cmp"
	"time"

	"github.com/valyala/fasthttp"

	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

// replyStall bounds the wait for a client that is not reading an answer which needed no pool.
const replyStall = time.Minute

// reject answers a request that breaks the protocol. Nothing after it on the connection can be trusted.
func (x *exchange) reject(err error) stage {
	x.keepAlive, x.up = false, flow{}
	return x.refuse(problemOfMessage(err))
}

// refuse answers with an error that names its cause.
func (x *exchange) refuse(p *problem) stage {
	x.extra().problem, x.shed = p, x.shed || p.overload
	x.logProblem(p)
	if x.tcp {
		x.keepAlive = false
		return finished
	}
	r := x.worker.responses.Get()
	defer x.worker.responses.Put(r)
	r.Start(p.status)
	r.Add("Content-Type", []byte("text/plain; charset=utf-8"))
	r.Add("Cache-Control", []byte("no-store"))
	r.Add("Date", fasthttp.AppendHTTPDate(x.worker.scratch[:0], time.Now()))
	r.Add("Proxy-Status", p.proxyStatus)
	if x.front.setsForwarding {
		r.Add("X-Request-Id", x.appendID(x.worker.scratch[:0]))
	}
	return x.reply(r, p.body)
}

// startReply writes the head of an answer that the rules have seen.
func (x *exchange) startReply(r *http1.Response, body []byte) stage {
	x.leavePool(pool.Superseded)
	// The connection can go on only if the whole request is already here.
	x.keepAlive = x.keepAlive && x.up.err == nil && x.up.drain(&x.client.conn, nil) == nil && x.up.ended
	if r.Body = (http1.Body{}); r.MayHaveBody() {
		r.Body = http1.Body{Framing: http1.Sized, Remaining: int64(len(body))}
	}
	if x.isHead || !r.MayHaveBody() {
		body = nil
	}
	x.extra().reply, x.down = body, flow{}
	x.startResponse(r, min(len(body), headRead))
	return replying
}

// sendReply writes out whatever the client has still to get.
func (x *exchange) sendReply() stage {
	conn := &x.client.conn
	var err error
	if x.down.filter != nil {
		err = x.sendFiltered()
	} else if conn.Backlog() > bodyRead/2 { // a head alone waits to go with its body
		err = conn.Flush()
	}
	for err == nil && x.rare != nil && len(x.rare.reply) > 0 {
		err = conn.Write(x.takeReply())
	}
	if err == nil {
		err = conn.Flush()
	}
	if err == nil {
		return finished
	}
	limit := replyStall
	if x.limits != nil {
		limit = x.limits.Stall
	}
	deadline := max(conn.LastActive(), x.started).Deadline(cmp.Or(x.front.Timeout.Stall, limit))
	switch {
	case !netio.Blocked(err):
		return x.abort(pool.ClientGone)
	case x.down.busy:
		return waiting
	case x.now() >= deadline:
		return x.abort(pool.ClientFault)
	}
	return x.waitUntil(deadline)
}

// takeReply returns the next part of the body of lb's own answer.
func (x *exchange) takeReply() []byte {
	part := x.rare.reply[:min(len(x.rare.reply), bodyRead)]
	x.rare.reply = x.rare.reply[len(part):]
	x.down.bytes += int64(len(part))
	return part
}
