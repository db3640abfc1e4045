package pool

import (
	"sync/atomic"
	"time"

	"lb/config"
	"lb/internal/clock"
)

// Lease is one attempt's claim on a backend. The caller owns its memory,
// and must not move or reuse it between Acquire and End.
type Lease struct {
	seat
	request  *Request
	link     node[Lease]
	number   uint64
	began    clock.Instant
	reviewAt clock.Instant
	patience time.Duration // how long an answer may take and still be prompt; 0 if unknown
	lateness lateness

	summoned atomic.Bool // Review is due now
	reported bool
	failure  Cause // Answered if there was none
	streak   uint8 // the backend's streak before this lease's answer ended it
}

// seat is a unit of capacity that a request holds, from the pick until End.
type seat struct {
	backend  *Backend
	critical bool
	trial    bool
}

func (p *Pool) occupy(r *Request, b *Backend, now clock.Instant) seat {
	s := seat{backend: b, critical: r.Priority == config.PriorityCritical}
	if p.active++; s.critical {
		p.critical++
	}
	b.addLeases(1)
	b.counters.MaxActive = max(b.counters.MaxActive, b.active)
	if b.out.cause != notEjected {
		s.trial = b.beginTrial(now)
	}
	return s
}

func (p *Pool) vacate(s seat, now clock.Instant) {
	b := s.backend
	if p.active--; s.critical {
		p.critical--
	}
	b.addLeases(-1)
	if s.trial {
		b.abandonTrial(now)
	}
	if b.removed && b.active == 0 {
		p.forget(b, now)
	}
}

func (p *Pool) grant(r *Request, l *Lease, s seat, now clock.Instant) {
	p.sequence++
	*l = Lease{seat: s, request: r, number: p.sequence, began: now}
	l.link.item = l
	s.backend.leases.pushBack(&l.link)
	s.backend.counters.Attempts++
	if h := r.history; h != nil {
		h.waiter, h.queueUntil, h.owed = nil, 0, 0
	}
	if r.retrying() {
		if r.unanswered > 0 {
			p.totals.Hedges++
		} else {
			p.totals.Retries++
			r.history.failed.counters.Retried++
		}
	}
	r.open++
	r.unanswered++
	if p.cfg.Breaker.Outliers || p.cfg.Breaker.Streak > 0 {
		if p.kinds == nil {
			p.kinds = new(kinds)
		}
		if k := p.kinds.begin(r.Kind); p.cfg.Breaker.Outliers {
			l.patience = k.patience()
		}
	}
	l.schedule(0, now)
}

// Backend returns the leased backend.
func (l *Lease) Backend() *Backend { return l.backend }

// Report takes the attempt's outcome, at the response head or the failure, and decides
// what happens next. After Retry on a ServerError, keep that answer and its lease until a later
// attempt has a head: if there is none, the client gets the backend's own answer.
func (l *Lease) Report(o Outcome, now clock.Instant) Decision {
	b, r := l.backend, l.request
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.Cause == Closed && o.Reused && p.mayReconnect(l, o, now) {
		return Reconnect
	}
	l.close()
	if o.Cause <= ServerError {
		p.answered(l, o, now)
	}
	if o.Cause == Answered && (o.Status < 400 || !p.retriesStatus(o.Status)) {
		p.succeeded(l, now)
		if r.history != nil {
			p.settle(r, true, now)
		}
		return Deliver
	}
	l.failure = o.Cause
	decision := p.failed(l, o, now)
	p.dispatch(now)
	return decision
}

// close notes that the attempt waits for no answer any more.
func (l *Lease) close() {
	if !l.reported {
		l.reported = true
		l.request.unanswered--
	}
}

func (p *Pool) answered(l *Lease, o Outcome, now clock.Instant) {
	c := &l.backend.counters
	if class := o.Status / 100; class >= 0 && class < len(c.Statuses) {
		c.Statuses[class]++
	} else {
		c.Statuses[0]++
	}
	c.Latency.Observe(o.Latency)
	if p.kinds != nil {
		p.timed(l, o, now)
	}
}

// End releases the lease. Call it exactly once, with the way in which the attempt or its body ended.
func (l *Lease) End(c Cause, now clock.Instant) {
	b := l.backend
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.request == nil {
		panic("pool: a lease ended twice")
	}
	if l.failure == Answered {
		if l.failure = c; c != Answered && l.reported && c.Blame() == BlameBackend {
			p.failedInBody(l, now)
		}
	}
	b.counters.Causes[l.failure]++
	l.close()
	l.request.open--
	l.request = nil
	b.leases.remove(&l.link)
	p.vacate(l.seat, now)
	p.lending = l.failure == Answered && !l.critical && now.Sub(l.began) < briskLease
	p.dispatch(now)
	p.lending = false
}
