package balancer

import (
	"cmp"

	"lb/internal/clock"
	"lb/pool"
)

// acquire asks the pool for a backend.
func (x *exchange) acquire() stage {
	if x.cut {
		return x.refuse(x.problemOf(pool.Cut))
	}
	admission := x.startAttempt(&x.attempts[0])
	switch {
	case admission.Verdict == pool.Granted:
		return trying
	case admission.Verdict == pool.Denied:
		return x.giveUp(x.problemOfDenial(admission.Reason))
	case x.clientLeft():
		return x.abort(pool.ClientGone)
	case denialProblems[admission.Reason] != nil && !admission.Reason.Overload():
		// No backend is up. A stale copy now is better than a wait for one.
		if next, ok := x.serveStale(denialProblems[admission.Reason]); ok {
			return next
		}
	}
	return x.waitUntil(admission.Until)
}

func (x *exchange) startAttempt(slot **attempt) pool.Admission {
	a := x.worker.attempts.Get()
	admission := x.pool.members.Acquire(&x.ticket, &a.lease, x.now())
	if admission.Verdict != pool.Granted {
		x.worker.attempts.Put(a)
		return admission
	}
	if *slot = a; x.ruling != nil {
		x.ruling.noteAttempt(x, a)
	}
	x.connect(a, true)
	return admission
}

// try follows the running attempts until one has a response head or fails.
func (x *exchange) try() stage {
	wake, connecting := clock.Never, true
	for i := range x.attempts {
		a := x.attempts[i]
		if a == nil {
			continue
		}
		cause, deadline := x.poll(a)
		if deadline == settled {
			return x.decide(&x.attempts[i], cause)
		}
		wake, connecting = min(wake, deadline), connecting && a.progress == dialling
	}
	// A write that its client sent whole and did not wait for is still delivered.
	if !connecting && x.clientLeft() {
		return x.abort(pool.ClientGone)
	}
	for i, a := range x.attempts {
		if a == nil || a.progress == uploading {
			continue
		}
		if x.now() >= a.lease.ReviewAt() && x.review(a, &x.attempts[1-i]) {
			return trying
		}
		wake = min(wake, a.lease.ReviewAt())
	}
	return x.waitUntil(wake)
}

// review tells the pool that an attempt is slow, and starts a rival if it says so.
func (x *exchange) review(a *attempt, rival **attempt) bool {
	race := a.lease.Review(x.now().Sub(a.since), a.progress != dialling, x.now())
	return race && *rival == nil && x.mayResend() && x.startAttempt(rival).Verdict == pool.Granted
}

// decide acts on how an attempt ended. Whether to retry is the pool's decision alone.
func (x *exchange) decide(slot **attempt, cause pool.Cause) stage {
	a := *slot
	switch cause {
	case pool.ClientGone:
		return x.abort(cause)
	case pool.ClientFault:
		x.leavePool(cause)
		return x.refuse(cmp.Or(x.extra().problem, clientStalled))
	}
	decision := a.lease.Report(x.outcome(a, cause), x.now())
	if decision != pool.Deliver && !x.mayResend() {
		decision = pool.Deliver
	}
	switch {
	case decision == pool.Reconnect:
		x.disconnect(a, false)
		x.connect(a, false)
		return trying
	case cause == pool.Answered && decision == pool.Deliver:
		x.answer, *slot = a, nil
		return x.deliver()
	case a.response != nil:
		x.releaseKept()
		x.kept, *slot = a, nil
	default:
		x.logFailure(a, cause)
		x.release(slot, cause)
	}
	x.failure = cause
	switch {
	case x.attempts != [2]*attempt{}:
		return trying
	case decision == pool.Retry:
		return acquiring
	}
	return x.giveUp(x.problemOf(cause))
}

// giveUp answers a request that no backend has served well: with a backend's
// own error if there is one, or else with the cause.
func (x *exchange) giveUp(p *problem) stage {
	if next, ok := x.serveStale(p); ok {
		return next
	}
	if next, ok := x.fallBack(p); ok {
		return next
	}
	if x.kept != nil {
		x.answer, x.kept = x.kept, nil
		return x.deliver()
	}
	return x.refuse(p)
}

func (x *exchange) releaseKept() {
	if x.kept != nil {
		x.release(&x.kept, classify(x.kept.response))
	}
}

// release ends an attempt, if there is one.
func (x *exchange) release(slot **attempt, cause pool.Cause) {
	a := *slot
	if a == nil {
		return
	}
	*slot = nil
	if a.response != nil && a.conn != nil { // an answer that was passed over may leave a usable connection
		body := flow{body: a.response.Body}
		a.complete = body.drain(&a.conn.Conn, nil) == nil && body.ended
	}
	x.disconnect(a, a.complete && a.progress == uploaded)
	a.lease.End(cause, x.now())
	*a = attempt{}
	x.worker.attempts.Put(a)
}
