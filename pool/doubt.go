package pool

import (
	"math"

	"lb/internal/clock"
)

const (
	suspicious    = 4 // bits that make a backend a suspect
	failureProofs = 8 // good answers that clear a suspect of a failure
)

// doubt is the state of a suspect: a backend with some evidence against it, but not
// enough to eject it. It gets only requests that can be retried, which settle the
// matter at no cost to anyone. Where there are none, the doubt must wear off by itself.
type doubt struct {
	proofs  uint8 // good answers still needed; 0 if there is no doubt
	lagging bool  // the doubt is about speed, so one prompt answer ends it
	proven  bool  // a request that failed here succeeded elsewhere
	skips   int32 // requests that may pass it over before the doubt ends; 0 is no limit
	until   clock.Instant
	why     string
}

// skipsFor lets a doubt last for a small part of the time until the next one is to be expected.
func skipsFor(bits float32) int32 { return max(int32(math.Exp2(float64(min(bits, 12))-2)), 4) }

func (b *Backend) suspectFor(why string, proofs uint8, skips int32, now clock.Instant) {
	if !b.pool.cfg.Breaker.Outliers {
		return
	}
	was := b.doubt
	if !b.suspect(now) {
		was = doubt{skips: skips}
	}
	if skips > 0 && was.skips > 0 {
		skips = max(skips, was.skips)
	} else {
		skips = 0
	}
	b.doubt = doubt{
		proofs: max(proofs, was.proofs), proven: was.proven, skips: skips,
		until: now.Add(b.pool.cfg.Breaker.Cooldown), why: why,
	}
}

func (b *Backend) suspect(now clock.Instant) bool { return b.doubt.proofs > 0 && now < b.doubt.until }

// proven reports whether b is known to fail requests that other backends answer.
func (b *Backend) proven(now clock.Instant) bool {
	return b.doubt.proven && b.suspect(now) || b.out.cause != notEjected && b.pool.serving() > 0
}

// wary reports whether r should go to b only if no sound backend is left.
func (p *Pool) wary(b *Backend, r *Request, now clock.Instant) bool {
	return b.suspect(now) && (!r.Repeatable || r.retrying()) && !p.hashes(r)
}

// risk ranks backends for a request that has lost its first choice.
type risk uint8

const (
	sound risk = iota
	doubtful
	failedLast // its latest request failed, which is worse than being late
)

func (p *Pool) risk(b *Backend, r *Request, now clock.Instant) risk {
	switch {
	case !p.wary(b, r, now):
		return sound
	case b.faults.streak == 0:
		return doubtful
	}
	return failedLast
}

// passesOver reports whether r gives up b, whose turn it is, and counts that towards the end of the doubt.
func (p *Pool) passesOver(b *Backend, r *Request, now clock.Instant) bool {
	if p.hashes(r) {
		return p.secondOpinion(b, r, now)
	}
	if !p.wary(b, r, now) {
		return false
	}
	if b.doubt.skips > 0 {
		if b.doubt.skips--; b.doubt.skips == 0 {
			b.doubt = doubt{}
		}
	}
	return true
}

// secondOpinion reports whether r gives up b although it has affinity for it. A session
// is worth more than a suspicion, until the next failure would eject b: then one
// request goes elsewhere, which shows whether the fault is b's or the request's.
func (p *Pool) secondOpinion(b *Backend, r *Request, now clock.Instant) bool {
	streak := p.cfg.Breaker.Streak
	if streak < 2 || b.faults.streak < streak-1 || r.Repeatable || !b.suspect(now) || p.serving() < 2 {
		return false
	}
	b.doubt = doubt{}
	r.leave(b, false)
	return true
}
