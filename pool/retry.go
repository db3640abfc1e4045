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

// The budget counts in hundredths of a retry.
const (
	retryCost   = 100
	budgetFloor = 10 * retryCost  // what a new or quiet pool has
	budgetCap   = 100 * retryCost // what traffic can save up, besides two retries for each lease
)

// budget bounds the load that retries add: each request deposits a share of a retry.
type budget struct {
	credit int
	at     clock.Instant
}

func budgetLimit(active int) int { return budgetCap + 2*retryCost*active }

func (b *budget) deposit(percent, active int, now clock.Instant) {
	if b.credit >= budgetLimit(active) {
		return
	}
	if b.credit < budgetFloor && percent > 0 { // a quiet pool earns a retry a second instead
		percent = max(percent, int(min(now.Sub(b.at)/(time.Second/retryCost), time.Duration(budgetFloor-b.credit))))
	}
	b.credit, b.at = b.credit+percent, now
}

// spend takes the budget for sending r once more. A long shot is paid for only
// from what would overflow, and at twice the price, so it takes nothing from other retries.
func (p *Pool) spend(r *Request, longShot bool) bool {
	percent := p.cfg.Retry.Budget
	cost, keep := retryCost, 0
	if longShot {
		cost, keep = 2*retryCost, budgetLimit(p.active)-4*retryCost
	}
	switch {
	case percent == 100:
		return true
	case percent == 0 || p.budget.credit < cost+keep:
		p.totals.OverBudget++
		return false
	}
	p.budget.credit -= cost
	r.history.owed += cost
	return true
}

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
	if listed && p.mayMove(r, sent) && (!sent || p.spend(r, p.futile(r) && !b.proven(now))) {
		return Retry
	}
	p.settle(r, false, now)
	return Deliver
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
