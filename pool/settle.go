package pool

import "lb/internal/clock"

// settle judges a request's failures, now that it has succeeded or will not be tried again.
// If it failed on one backend and succeeded on another, the fault was the backend's.
// If it failed on several, the fault was its own.
func (p *Pool) settle(r *Request, succeeded bool, now clock.Instant) {
	charges := 0
	for _, a := range r.history.tried {
		if a.charge != nil {
			charges++
		}
	}
	if charges == 0 {
		return
	}
	for i := range r.history.tried {
		a := &r.history.tried[i]
		c := a.charge
		switch a.charge = nil; {
		case c == nil:
		case !succeeded && charges > 1:
			a.backend.acquit(c, now)
		case c.rest:
		case succeeded:
			a.backend.confirm(c, now)
		default:
			a.backend.uphold(c, now)
		}
	}
	own, judged := p.kinds.find(r.Kind)
	if succeeded {
		own.futile, judged.futile = 0, 0
	} else if charges > 1 {
		own.futile, judged.futile = min(own.futile, futileAfter)+1, min(judged.futile, futileAfter)+1
	}
}

// futileAfter is how many requests of a kind must fail everywhere before retrying it is a long shot.
const futileAfter = 2

func (p *Pool) futile(r *Request) bool {
	if p.kinds == nil {
		return false
	}
	own, judged := p.kinds.find(r.Kind)
	return own.futile >= futileAfter || judged.futile >= futileAfter && own.answers == 0
}

func (b *Backend) confirm(c *charge, now clock.Instant) {
	ks := b.pool.kinds
	bits := ks.confirmed.freshBits(b, ks.all)
	ks.confirmed.note(b, ks.all)
	b.suspectFor(c.what, failureProofs, 0, now)
	b.doubt.proven = true
	b.convict(c.what, c.successes == b.faults.successes, bits, now)
}

// uphold counts a failure for which no other backend's answer came to compare.
func (b *Backend) uphold(c *charge, now clock.Instant) {
	f := &b.faults
	// Failures that were under way together are one piece of evidence: the other
	// backends' failures of the same burst may simply not have been read yet.
	if c.lease <= f.heardAt {
		return
	}
	step := !c.shared || b.pool.allFail()
	if !step && c.mixed {
		f.shared++
		step = f.shared%sharedWeight == 0
	}
	f.heardAt = b.pool.sequence
	b.convict(c.what, step && c.successes == f.successes, c.bits, now)
}

func (b *Backend) acquit(c *charge, now clock.Instant) {
	switch {
	case c.rest: // the others could not take the load either
		if now < b.restUntil {
			b.restUntil = 0
			b.pool.changed(now)
		}
	case b.pool.allFail():
		b.convict(c.what, true, 0, now)
	case b.faults.failures == 0 && b.faults.streak == 0 && !b.doubt.proven && !b.doubt.lagging:
		b.doubt = doubt{}
	}
}

// allFail reports whether nothing at all succeeds in a pool whose breaker may take every backend.
// Then it no longer matters whose fault a failure is.
func (p *Pool) allFail() bool { return p.cfg.Breaker.MaxEjected == 100 && p.failing >= barrenAfter }
