package balancer

import (
	"cmp"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

// progress is how far an attempt's request has got.
type progress uint8

const (
	dialling progress = iota
	uploading
	uploaded
	uploadRefused // the backend stopped reading; its answer may say why
)

// settled, in place of a deadline, says that an attempt has its cause.
const settled clock.Instant = 0

// attempt is one try of a request on one backend.
type attempt struct {
	lease    pool.Lease
	conn     *backendConn
	response *http1.Response // from its arrival until it is written
	since    clock.Instant   // when the dial began or the request ended
	seen     int32           // bytes of the response head searched so far
	progress progress
	reused   bool
	complete bool // the response has been read to its end
}

// poll moves an attempt on. It returns the attempt's cause and settled, or when to look again.
func (x *exchange) poll(a *attempt) (pool.Cause, clock.Instant) {
	if x.cut || a.lease.Backend().Cut() {
		return pool.Cut, settled
	}
	if a.progress == dialling {
		switch err := a.conn.Connected(); {
		case netio.Blocked(err):
			return x.timeOut(pool.ConnectTimeout, a.since.Deadline(x.limits.Connect))
		case err != nil:
			return x.dialFailed(err), settled
		case !x.send(a):
			return pool.Closed, settled
		case x.tcp:
			return pool.Answered, settled
		}
	}
	state := flowEnded
	if a.progress == uploading {
		if state = x.upload(a); state == sourceFailed {
			return x.uploadFailed(), settled
		}
	}
	if cause, ok := x.readResponse(a); ok {
		if cause == pool.Closed && state == awaitingSource && x.keptWaiting(a) {
			cause = pool.ClientFault
		}
		return cause, settled
	}
	switch state {
	case awaitingSource:
		return x.timeOut(pool.ClientFault, x.stallDeadline(a, true))
	case awaitingSink:
		return x.timeOut(pool.Stalled, x.stallDeadline(a, false))
	}
	return x.timeOut(pool.ResponseTimeout, a.since.Deadline(x.limits.Response))
}

// keptWaiting reports whether an upload has paused for so long that a backend which closes may
// only have timed it out. Slow clients could otherwise have sound backends ejected.
func (x *exchange) keptWaiting(a *attempt) bool {
	return !x.streams && !x.expects && !x.mayResend() && x.now().Sub(a.conn.LastActive()) >= time.Second
}

func (x *exchange) timeOut(cause pool.Cause, deadline clock.Instant) (pool.Cause, clock.Instant) {
	if x.now() >= deadline {
		return cause, settled
	}
	return cause, deadline
}

// stallDeadline is when a body that is waiting, on the client or else on the backend, has stalled.
func (x *exchange) stallDeadline(a *attempt, onClient bool) clock.Instant {
	limit := x.limits.Stall
	switch {
	case x.streams && !x.client.conn.Pending():
		limit = x.limits.Tunnel
	case onClient:
		limit = cmp.Or(x.front.Timeout.Stall, limit)
	}
	return max(x.client.conn.LastActive(), a.conn.LastActive(), a.since).Deadline(limit)
}

// send writes what there is of the request to a ready connection. It reports
// false if the connection was dead and certainly took nothing.
func (x *exchange) send(a *attempt) bool {
	// A request that cannot be repeated, or is still arriving, goes to one backend only.
	if !x.ticket.Repeatable || !x.up.ended {
		for i, rival := range x.attempts {
			if rival != a {
				x.release(&x.attempts[i], pool.Superseded)
			}
		}
	}
	request := x.outgoing.Bytes()
	var err error
	if x.ticket.Repeatable {
		err = a.conn.Write(request)
	} else if len(request) > 0 {
		err = a.conn.WriteNow(request)
	}
	if err != nil && !netio.Blocked(err) && len(request) <= bodyRead {
		x.extra().detail = err
		return false
	}
	if x.sent, a.progress = true, uploading; x.ruling != nil {
		x.ruling.Connect, x.ruling.Connected = x.now().Sub(a.since), true
	}
	if err == nil && x.up.ended {
		a.progress = uploaded
	}
	if !x.tcp {
		a.since = x.now()
	}
	return true
}

// upload passes on more of the request body.
func (x *exchange) upload(a *attempt) flowState {
	state := x.up.pump(&a.conn.Conn, &x.client.conn)
	switch state {
	case flowEnded:
		a.progress, a.since = uploaded, x.now()
	case sinkFailed:
		a.progress, a.since = uploadRefused, x.now()
	}
	return state
}

// uploadFailed tells a client that left from one that broke the protocol.
func (x *exchange) uploadFailed() pool.Cause {
	if p := problemOfMessage(x.up.err); p != nil {
		x.extra().problem = p
		return pool.ClientFault
	}
	return pool.ClientGone
}

// readResponse passes on interim responses until the final head, or a failure, settles the attempt.
func (x *exchange) readResponse(a *attempt) (cause pool.Cause, ok bool) {
	for {
		_ = x.client.conn.Flush() // clientLeft sees a failure
		if x.client.conn.Backlog() > http1.MaxHead {
			return 0, false
		}
		length, err := readHead(&a.conn.Conn, &a.seen)
		if netio.Blocked(err) {
			return 0, false
		}
		if err == nil {
			a.response = x.worker.responses.Get()
			err = x.worker.parser.ParseResponse(a.response, a.conn.Input()[:length], x.isHead)
			a.conn.Consume(length)
		}
		if err == nil && a.response.Status == 101 && !x.upgrades {
			err = errUnaskedSwitch
		}
		if err != nil {
			x.releaseResponse(a)
			if x.extra().detail = err; problemOfMessage(err) != nil {
				return pool.Malformed, true
			}
			return pool.Closed, true
		}
		if r := a.response; r.Status >= 200 || r.Status == 101 {
			a.conn.noteIdleLimit(r, x.now(), x.pool.Timeout.Idle)
			return classify(r), true
		}
		x.expects = x.expects && a.response.Status != 100
		if a.reused = false; !x.oldClient { // the connection was alive after all
			x.writeHead(a.response, http1.Body{}, http1.Persist, 0)
		}
		x.releaseResponse(a)
	}
}

func (x *exchange) releaseResponse(a *attempt) {
	if a.response != nil {
		x.worker.responses.Put(a.response)
		a.response = nil
	}
}

// outcome describes a settled attempt to the pool.
func (x *exchange) outcome(a *attempt, cause pool.Cause) pool.Outcome {
	o := pool.Outcome{Cause: cause, Sent: a.progress != dialling, Reused: a.reused}
	if a.progress != uploading || x.tcp {
		o.Latency = x.now().Sub(a.since)
	}
	if r := a.response; r != nil {
		if o.Status = r.Status; r.Status == 503 {
			o.RetryAfter = retryAfter(r.Get("Retry-After"), time.Now)
		}
	}
	return o
}
