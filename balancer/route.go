package balancer

import (
	"cmp"
	"time"

	"github.com/valyala/fasthttp"

	"lb/config"
	"lb/internal/cache"
	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/rules"
	"lb/pool"
)

// ruling is what an exchange carries if its listener has routes, rules or an access log.
type ruling struct {
	rules.Env
	queuedAt clock.Instant // when it began to wait for a backend
	id       []byte
	timeouts config.PoolTimeouts // if the route changes the pool's
	own      http1.Response      // lb's own answer
	caching  caching
}

// env returns the request as the rules see it, or nil if neither they nor the cache need it.
func (x *exchange) env() *ruling {
	if x.ruling == nil && !x.front.router.Plain {
		x.beginRuling()
	}
	return x.ruling
}

func (x *exchange) beginRuling() {
	e, c := x.worker.rulings.Get(), x.client
	e.id = x.appendID(e.id[:0])
	e.Conn, e.Request, e.Response = c.asRulesSee(x.front), x.request, &e.own
	e.Client, e.HTTPS, e.HTTP2 = x.clientIP(), x.https(), c.isStream()
	e.ID, e.Start, e.Waker = e.id, x.started, &c.task
	if e.Request == nil { // TCP, or a head that could not be read
		e.Request = new(http1.Request)
	} else if x.front.snapshot.cache != nil {
		e.caching.noteRequest(x)
	}
	e.Begin(x.front.router)
	x.ruling = e
}

// route chooses where the request goes.
func (x *exchange) route() stage {
	e := x.env()
	if e == nil {
		x.usePool(x.front.pool)
		return x.dispatch()
	}
	switch e.Decide(x.now()) {
	case rules.Forward:
		x.usePool(x.front.snapshot.ruledPools[e.Pool.Index])
		x.ticket.Hash, x.ticket.Hashed = e.Hash()
		if e.queuedAt = x.now(); e.Route != nil {
			x.followRoute(e.Route.Config)
		}
		return x.visitCache()
	case rules.Answer:
		return x.answerByRule()
	case rules.Drop:
		return x.abort(pool.ClientFault)
	}
	switch {
	case x.cut:
		return x.refuse(causeProblems[pool.Cut])
	case x.clientLeft():
		return x.abort(pool.ClientGone)
	}
	return x.waitUntil(e.Until)
}

// followRoute lays a route's settings over its pool's.
func (x *exchange) followRoute(route *config.Route) {
	x.ticket.Priority, x.ticket.Hedge = route.Priority, route.Hedge
	if t := route.Timeout; t != (config.RouteTimeouts{}) {
		own := &x.ruling.timeouts
		*own, x.limits = *x.limits, own
		own.Connect, own.Response = cmp.Or(t.Connect, own.Connect), cmp.Or(t.Response, own.Response)
		own.Stall, own.Tunnel = cmp.Or(t.Stall, own.Stall), cmp.Or(t.Tunnel, own.Tunnel)
	}
	if x.tcp {
		return
	}
	r := x.request
	if route.Retry.Idempotent && (string(r.Method) == "PUT" || string(r.Method) == "DELETE") ||
		route.Retry.IdempotencyKey && len(r.Get("Idempotency-Key")) > 0 {
		x.ticket.Repeatable = true
	}
	x.up.limit = int64(route.MaxBody)
	x.keepRequest = x.keepRequest || route.Fallback != nil
}

// answerByRule sends what the rules have made of a request.
func (x *exchange) answerByRule() stage {
	e := x.ruling
	if x.shed = x.shed || e.Shed; x.tcp {
		x.keepAlive = false
		return finished
	}
	r := &e.own
	if !r.Has("Date") {
		r.Add("Date", fasthttp.AppendHTTPDate(x.worker.scratch[:0], time.Now()))
	}
	if e.Error != "" && x.front.setsForwarding {
		r.Add("X-Request-Id", e.ID)
	}
	if e.Error != "" && r.Status >= 500 {
		kind := "http_request_denied"
		if e.Shed {
			kind = "connection_limit_reached"
		}
		p := newProblem(r.Status, kind, e.Error)
		r.Add("Proxy-Status", p.proxyStatus)
		x.logProblem(p)
	}
	return x.reply(r, e.Body)
}

var backendFailed = newProblem(502, "destination_unavailable", "the backends answered with errors")

// fallBack turns to the route's fallback, when the pool has failed with p or
// with the kept answer. It never hides the fate of a write that a backend may have seen.
func (x *exchange) fallBack(p *problem) (next stage, ok bool) {
	e := x.ruling
	if e == nil || e.Route == nil || e.Route.Config.Fallback == nil || x.sent && !x.ticket.Repeatable {
		return waiting, false
	}
	if x.kept != nil {
		if status := x.kept.response.Status; !cache.IsFailure(status) {
			return waiting, false
		}
		p = backendFailed
	}
	if x.mayResend() && e.UseFallbackPool() {
		x.leavePool(pool.Superseded)
		x.failure, x.sent = pool.Answered, false
		return routing, true
	}
	if x.tcp || !e.UseFallbackReply() {
		return waiting, false
	}
	x.logProblem(p)
	x.shed, e.Error = p.overload, p.text
	return x.reply(&e.own, e.Body), true
}

// ruleOnAnswer runs the response rules on the backend's answer. If they
// replace it, next sends theirs.
func (x *exchange) ruleOnAnswer(a *attempt) (next stage, replaced bool) {
	e, r := x.ruling, a.response
	framing, switching := r.Body, r.Status == 101
	e.Response, e.FromBackend, e.BackendStatus = r, true, r.Status
	switch e.Respond(x.now()) {
	case rules.Forward:
		return waiting, false
	case rules.Drop:
		next = x.abort(pool.ClientFault)
	default:
	}
	// The attempt keeps a head that says what is still to come on its connection.
	e.own, *r = *r, e.own
	r.Body, x.private = framing, x.private || switching
	if next == finished {
		return finished, true
	}
	return x.startReply(&e.own, e.Body), true
}

// reply gives an answer of lb's own, through the error pages and response rules.
// body is not copied, so it must not change.
func (x *exchange) reply(r *http1.Response, body []byte) stage { return x.replyAs(false, r, body) }

// replyAs is reply, or with fromBackend gives a copy of a backend's answer.
func (x *exchange) replyAs(fromBackend bool, r *http1.Response, body []byte) stage {
	if e := x.env(); e != nil {
		if x.rare != nil && x.rare.problem != nil {
			e.Error = x.rare.problem.text
		}
		e.Response, e.Body, e.FromBackend = r, body, fromBackend
		if e.Respond(x.now()) == rules.Drop {
			return x.abort(pool.ClientFault)
		}
		body = e.Body
	}
	return x.startReply(r, body)
}
