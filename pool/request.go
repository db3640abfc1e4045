package pool

import (
	"time"

	"lb/config"
	"lb/internal/clock"
)

// Request is one client request's dealings with a pool. Zero it for each request,
// set the fields that apply, and keep it in place until Finish.
type Request struct {
	Kind       uint64 // hash of the method and path
	Hash       uint64 // the affinity key, if Hashed
	Hashed     bool
	Repeatable bool // it may be sent twice; clear it when that stops being so

	side       uint8 // of the rollout
	open       uint8 // leases not yet ended
	unanswered uint8 // the part of those not yet reported
	history    *history

	Priority config.Priority
	Pin      string        // the Token of the backend that the client is stuck to
	Hedge    time.Duration // start a second attempt after this long without an answer; 0 is off
	// Waker is told when Acquire is worth calling again, when a lease's ReviewAt has
	// moved, and when its backend is cut. Wake runs under the pool's lock.
	Waker interface{ Wake() }
}

// history is what only a request that waits or fails needs, so that others do not carry it.
type history struct {
	tried      []attempt
	attempts   int
	sends      int
	backOffs   int
	owed       int // budget taken for an attempt that has not begun
	reconnect  bool
	failed     *Backend      // where the latest attempt failed
	notBefore  clock.Instant // the end of a back-off
	holdUntil  clock.Instant
	queueUntil clock.Instant
	waiter     *waiter
}

// attempt is a backend that a request has left, or is racing.
type attempt struct {
	backend *Backend
	era     int
	sent    bool
	charge  *charge // a failure that waits for the verdict of the next attempt
}

func (r *Request) remember() *history {
	if r.history == nil {
		r.history = &history{}
	}
	return r.history
}

func (r *Request) wake() {
	if r.Waker != nil {
		r.Waker.Wake()
	}
}

func (r *Request) retrying() bool { return r.history != nil && r.history.attempts > 0 }

// leave records that r is done with b.
func (r *Request) leave(b *Backend, sent bool) *attempt {
	h := r.remember()
	a := r.attemptOn(b)
	if a == nil {
		h.tried = append(h.tried, attempt{backend: b})
		a = &h.tried[len(h.tried)-1]
	}
	if sent && !a.sent {
		h.sends++
	}
	a.era, a.sent = b.era, a.sent || sent
	return a
}

func (r *Request) attemptOn(b *Backend) *attempt {
	if h := r.history; h != nil {
		for i := range h.tried {
			if h.tried[i].backend == b {
				return &h.tried[i]
			}
		}
	}
	return nil
}

func (r *Request) sentTo(b *Backend) bool {
	a := r.attemptOn(b)
	return a != nil && a.sent
}

// avoids reports whether r was sent to b, or could not reach it and b has not come back since.
func (r *Request) avoids(b *Backend) bool {
	a := r.attemptOn(b)
	return a != nil && (a.sent || a.era == b.era)
}

// Acquire leases a backend for r's next attempt and fills in l. After Wait, call it
// again when woken or at Until. It never says Wait while r has another lease.
func (p *Pool) Acquire(r *Request, l *Lease, now clock.Instant) Admission {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.history != nil {
		return p.resume(r, l, now)
	}
	p.budget.deposit(p.cfg.Retry.Budget, now)
	if r.Repeatable {
		p.repeatableAt = now
	}
	if p.rollout != nil {
		r.side = p.rollout.assign(r)
	}
	b, reason := p.place(r, now)
	if b == nil {
		return p.await(r, reason, now)
	}
	p.grant(r, l, p.occupy(r, b, now), now)
	return Admission{}
}

// resume is Acquire for a request that has waited or failed before.
func (p *Pool) resume(r *Request, l *Lease, now clock.Instant) Admission {
	h := r.history
	if w := h.waiter; w != nil {
		switch {
		case w.seat.backend != nil && w.seat.backend.Cut():
			p.vacate(w.seat, now)
			w.seat = seat{}
		case w.seat.backend != nil:
			p.grant(r, l, w.seat, now)
			return Admission{}
		case w.reason == QueueFull:
			return p.deny(r, QueueFull)
		}
	}
	if now < h.notBefore {
		return Admission{Verdict: Wait, Reason: BackingOff, Until: h.notBefore}
	}
	b, reason := p.place(r, now)
	if b == nil {
		return p.await(r, reason, now)
	}
	p.dequeue(h.waiter)
	p.grant(r, l, p.occupy(r, b, now), now)
	return Admission{}
}

func (p *Pool) deny(r *Request, reason Reason) Admission {
	if h := r.history; h != nil {
		p.dequeue(h.waiter)
		p.budget.credit += h.owed
		h.waiter, h.owed = nil, 0
	}
	if !r.retrying() {
		p.totals.Denied[reason]++
	}
	return Admission{Verdict: Denied, Reason: reason}
}

// Finish ends r's dealings with the pool. Call it on every exit, after the last End.
func (p *Pool) Finish(r *Request, now clock.Instant) {
	if r.history != nil {
		p.finish(r, now)
	}
}

func (p *Pool) finish(r *Request, now clock.Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := r.history
	p.settle(r, false, now)
	p.budget.credit += h.owed
	r.history = nil
	if w := h.waiter; w != nil {
		p.dequeue(w)
		if w.seat.backend != nil {
			p.vacate(w.seat, now)
		}
	}
	p.dispatch(now)
}
