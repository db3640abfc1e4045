package pool

import (
	"slices"
	"time"

	"lb/config"
	"lb/internal/clock"
)

const (
	maxTried     = 100 // backends that one request may try
	firstBackOff = 400 * time.Millisecond
	maxBackOff   = 2 * time.Second
)

// mayReconnect allows one fresh connection after a reused one turned out dead.
// That is most often a backend closing an idle connection, so it costs no budget and earns no blame.
func (p *Pool) mayReconnect(l *Lease, o Outcome, now clock.Instant) bool {
	r := l.request
	if o.Sent && !r.Repeatable || r.history != nil && r.history.reconnect {
		return false
	}
	r.remember().reconnect = true
	if o.Sent {
		l.backend.accuse(r.Kind, "a reused connection was closed under a request", true, now)
	}
	return true
}

// failed is the one place that decides on a retry.
func (p *Pool) failed(l *Lease, o Outcome, now clock.Instant) Decision {
	if blame := o.Cause.Blame(); blame == BlameClient || blame == BlameLB {
		return Deliver
	}
	b, r := l.backend, l.request
	sent := o.Sent || o.Cause <= ServerError
	a, h := r.leave(b, sent), r.history
	if h.failed = b; !l.lateness.raced {
		h.attempts++
	}
	listed := p.listed(o, sent)
	if listed && o.Status != 403 && o.Status != 404 {
		b.countFail(now)
	}
	switch {
	case o.Cause == Answered:
		p.succeeded(l, now)
	case !sent:
		p.unreached(l, o.Cause, now)
	default:
		a.charge = p.charge(l, o, now)
	}
	if r.unanswered > 0 {
		return Retry // the attempt that races this one is its retry
	}
	if listed && p.mayMove(r, sent) && (!sent || p.spend(r, p.outlook(r, a, now))) {
		return Retry
	}
	p.settle(r, false, now)
	return Deliver
}

func (p *Pool) outlook(r *Request, a *attempt, now clock.Instant) prospect {
	switch {
	case a.backend.proven(now), a.charge != nil && !a.charge.shared && !a.charge.rest && r.history.sends == 1:
		return good
	case p.futile(r):
		return longShot
	}
	return fair
}

// listed reports whether the settings move a request after this kind of failure.
func (p *Pool) listed(o Outcome, sent bool) bool {
	switch {
	case !sent:
		return p.retriesOn(config.RetryConnect)
	case o.Cause <= ServerError:
		return p.retriesStatus(o.Status)
	case o.Cause == ResponseTimeout || o.Cause == Stalled:
		return p.retriesOn(config.RetryTimeout)
	case o.Cause == Malformed:
		return p.retriesOn(config.RetryMalformed)
	}
	return p.retriesOn(config.RetryClosed)
}

func (p *Pool) retriesStatus(status int) bool { return slices.Contains(p.cfg.Retry.Statuses, status) }

// mayMove reports whether another attempt is safe and within the caps.
func (p *Pool) mayMove(r *Request, sent bool) bool {
	h, limits := r.history, &p.cfg.Retry
	if limits.Attempts > 0 && h.attempts >= limits.Attempts || len(h.tried) >= maxTried {
		return false
	}
	if h.sends == 0 {
		return true
	}
	return r.Repeatable && (!sent || h.sends != limits.Sends && h.sends < len(p.members))
}

// backOff lets a request that could reach no backend pause and try them again.
// That needs a cap on attempts, since nothing else would end it.
func (p *Pool) backOff(r *Request, now clock.Instant) bool {
	h := r.history
	if p.cfg.Retry.Attempts == 0 || p.serving() == 0 || len(h.tried) == h.sends {
		return false
	}
	h.tried = slices.DeleteFunc(h.tried, func(a attempt) bool { return !a.sent })
	pause := min(firstBackOff<<min(h.backOffs, 8), maxBackOff)
	h.backOffs++
	h.notBefore = now.Add(pause*3/4 + time.Duration(p.draw()%uint64(pause/2)))
	return true
}
