package pool

import (
	"cmp"
	"slices"

	"lb/config"
	"lb/internal/clock"
)

// place chooses the backend for r's next attempt, or says why there is none.
func (p *Pool) place(r *Request, now clock.Instant) (*Backend, Reason) {
	p.refresh(now)
	if p.capacity > 0 && p.full(r) {
		return nil, AtCapacity
	}
	if r.Pin != "" {
		if b := p.byToken(r.Pin); b != nil && !r.avoids(b) && !p.secondOpinion(b, r, now) {
			if b.full() {
				return nil, AtCapacity
			}
			return b, NoReason
		}
	}
	side := p.sideFor(r)
	if now >= p.nextTrial || p.doubted != nil {
		if b := p.experiment(r, side, now); b != nil {
			return b, NoReason
		}
	}
	key := r.Hash
	if !p.hashes(r) {
		key = p.draw()
	}
	if g := &p.sides[side]; len(g.members) > 0 {
		b := g.pick(key)
		if !b.full() && (r.history == nil || !r.avoids(b)) && (b.doubt.proofs == 0 || !p.passesOver(b, r, now)) {
			return b, NoReason
		}
		g.pass(b)
	}
	return p.search(r, side, key, now)
}

// full reports whether the pool has no capacity left for r.
func (p *Pool) full(r *Request) bool {
	if r.open > r.unanswered {
		return false // the lease that it holds only keeps a failed answer
	}
	ordinary := p.active - p.critical
	switch {
	case r.Priority == config.PriorityCritical || ordinary < p.shared:
		return p.active >= p.capacity
	case p.lending: // half of the reserve at most, and never the last free slot
		return ordinary >= (p.shared+p.capacity)/2 || p.active >= p.capacity-1
	}
	return true
}

// search is the slow way to place a request whose first choice will not do.
// It goes through the roster in order of preference.
func (p *Pool) search(r *Request, side int, key uint64, now clock.Instant) (*Backend, Reason) {
	b, busy := p.best(p.sides[side].members, r, key, now)
	if other := 1 - side; p.fallsBackTo(other, r, busy, now) {
		unsafe := b != nil && other == oldSide && p.wary(b, r, now)
		if b == nil || unsafe {
			second, alsoBusy := p.best(p.sides[other].members, r, key, now)
			b, busy = cmp.Or(second, b), busy || alsoBusy
		}
	}
	if b == nil && !busy {
		b, busy = p.best(p.standby, r, key, now)
	}
	if b != nil {
		return b, NoReason
	}
	// A request that has had its chance with a sound backend does not go on to disturb the others.
	if r.retrying() && r.history.sends > 0 && p.serving() > 0 && !busy {
		return nil, AllTried
	}
	if b, alsoBusy := p.best(p.resting, r, key, now); b != nil {
		return b, NoReason
	} else if busy || alsoBusy {
		return nil, AtCapacity
	}
	return p.lastResort(r, key, now)
}

// lastResort places a request for which no sound backend is left.
func (p *Pool) lastResort(r *Request, key uint64, now clock.Instant) (*Backend, Reason) {
	var b *Backend
	var busy bool
	if p.cfg.Breaker.MaxEjected < 100 {
		b, busy = p.best(p.ejected, r, key, now)
	}
	switch {
	case b != nil || busy:
	case p.holds(r, now):
		// One request at a time finds out for all whether a port has opened.
		if i := slices.IndexFunc(p.closed, func(b *Backend) bool {
			return now.Sub(b.out.triedAt) >= portRetry && !r.sentTo(b) && !b.full()
		}); i >= 0 {
			b = p.closed[i]
		}
	case r.retrying() && r.history.attempts > r.history.sends:
		// A connect has failed already, and a pool that stays down fails fast.
	case len(p.closed) > 0 && p.cfg.Breaker.MaxEjected < 100:
		b, busy = p.best(p.closed, r, key, now)
	}
	if b == nil && !busy && p.cfg.FailOpen && p.healthy == 0 && !p.holds(r, now) {
		b, busy = p.best(p.down, r, key, now)
	}
	switch {
	case b != nil:
		return b, NoReason
	case busy:
		return nil, AtCapacity
	}
	return nil, p.whyNone()
}

func (p *Pool) whyNone() Reason {
	switch {
	case len(p.members) == 0:
		return NoBackends
	case p.serving()+len(p.resting) > 0 && (p.rollout == nil || len(p.sides[oldSide].members) > 0):
		return AllTried
	case len(p.ejected) > 0:
		return AllEjected
	case len(p.closed)+len(p.down) == 0:
		return AllDisabled
	case len(p.closed) == 0 && !slices.ContainsFunc(p.down, func(b *Backend) bool { return b.health != Starting }):
		return AllStarting
	}
	return AllDown
}

// best returns the candidate that suits r best. If there is none, busy says whether one is merely full.
func (p *Pool) best(candidates []*Backend, r *Request, key uint64, now clock.Instant) (best *Backend, busy bool) {
	var bestScore float64
	var bestRisk risk
	for _, b := range candidates {
		if r.avoids(b) || b.Cut() {
			continue
		}
		if b.full() {
			busy = true
			continue
		}
		risk := p.risk(b, r, now)
		if score := p.score(b, key); best == nil || risk < bestRisk || risk == bestRisk && score > bestScore {
			best, bestScore, bestRisk = b, score, risk
		}
	}
	return best, busy && best == nil
}

// score ranks the second choices under each way of balancing.
func (p *Pool) score(b *Backend, key uint64) float64 {
	switch p.cfg.Balance {
	case config.First:
		return 0
	case config.LeastConn:
		// The claim only breaks ties, which it does by weight.
		return -float64(b.active)/float64(b.share) - 1e-12/b.claim(slotOf(key))
	default:
		return b.claim(slotOf(key))
	}
}

func (p *Pool) hashes(r *Request) bool { return r.Hashed && p.cfg.Balance == config.ByHash }
