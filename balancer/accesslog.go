package balancer

import "lb/pool"

// noteAttempt records that the pool has granted a backend.
func (e *ruling) noteAttempt(x *exchange, a *attempt) {
	if e.Attempts++; e.Attempts == 1 {
		e.Queued = x.now().Sub(e.queuedAt)
	}
	e.noteBackend(a)
}

func (e *ruling) noteBackend(a *attempt) {
	backend := a.lease.Backend()
	e.Backend, e.BackendName = backend.Address(), backend.Name()
}

// noteAnswer records the attempt that won.
func (e *ruling) noteAnswer(x *exchange, a *attempt) {
	if e.noteBackend(a); !x.tcp {
		e.Latency = x.now().Sub(a.since)
	}
}

// record writes the access log and ends the request's hold on its limits. It runs last, on every exit.
func (x *exchange) record() {
	e := x.env()
	if e == nil {
		return
	}
	if x.rare != nil && x.rare.problem != nil {
		e.Error = x.rare.problem.text
	}
	e.Termination = x.termination()
	if e.Status = int(x.status); e.Status == 0 && !x.tcp && x.ending == pool.ClientGone {
		e.Status = statusClientGone
	}
	if e.Error == "" && x.ending != pool.Answered {
		e.Error = x.ending.String()
	}
	if e.Attempts == 0 && x.pool != nil {
		e.Queued = x.now().Sub(e.queuedAt)
	}
	e.BytesIn = int64(x.headBytes.in) + x.up.bytes
	e.BytesOut, e.BodyBytesOut = int64(x.headBytes.out)+x.down.bytes, x.down.bytes
	e.End(x.now())
	if e.caching.x != nil {
		e.caching.end()
	}
	x.worker.rulings.Put(e)
}

// termination says who ended the exchange and at which stage, in the letters of HAProxy's logs.
func (x *exchange) termination() string {
	e := x.ruling
	failed := x.rare != nil && x.rare.problem != nil
	switch {
	case x.ending == pool.Cut:
		return "KD"
	case x.ending == pool.ClientGone && x.stage == acquiring:
		return "CQ"
	case x.ending == pool.ClientGone && x.stage == trying:
		return "CH"
	case x.ending == pool.ClientGone:
		return "CD"
	case x.ending == pool.Stalled:
		return "sD"
	case x.ending == pool.Truncated:
		return "SD"
	case x.ending != pool.Answered && x.status != 0:
		return "cD"
	case e.FromBackend || e.Error == "" && x.tcp:
		return "--"
	case e.Error == "":
		return "LR"
	case failed && x.rare.problem == clientStalled:
		return "cR"
	case failed && x.rare.problem.overload:
		return "sQ"
	case x.failure == pool.ConnectTimeout:
		return "sC"
	case x.failure == pool.ResponseTimeout || x.failure == pool.Stalled:
		return "sH"
	case x.failure == pool.Closed:
		return "SH"
	case x.failure == pool.Malformed || e.BackendStatus != 0:
		return "PH"
	case failed && x.pool != nil:
		return "SC"
	}
	return "PR"
}
