package pool

import (
	"fmt"

	"lb/internal/clock"
)

// Failures are weighed by a sequential test of "this backend fails one request
// in three" against "it is like the others".
const (
	failureDiscount = 1.585 // -log2(1/3)
	successCredit   = 0.585 // -log2(2/3)

	minFailures  = 3  // fewer never eject an outlier
	barrenAfter  = 12 // failures in a row, on any backends, which show that nothing succeeds
	sharedWeight = 8  // failures seen elsewhere too that make one step of a streak
)

// faults is the evidence of failed requests against a backend.
type faults struct {
	window   window
	fails    int // for max_fails
	failedAt clock.Instant

	heardAt   uint64  // the latest lease when a failure last counted
	last      string  // that failure, in plain words
	blame     float32 // bits
	failures  int     // since blame was last zero
	shared    int     // failures in a row of kinds that fail on some other backends, and succeed on others
	streak    int
	successes uint64
}

// charge is a failure whose meaning depends on how the request fares elsewhere.
type charge struct {
	what      string
	lease     uint64
	successes uint64  // the backend's, at the time
	bits      float32 // its surprise for this kind of request
	shared    bool    // the kind has lately failed on other backends too
	mixed     bool    // and yet it last succeeded
	rest      bool    // no fault, but a request for rest
}

func describe(o Outcome) string {
	if o.Status >= 500 {
		return fmt.Sprintf("HTTP %d", o.Status)
	}
	return causeWords[o.Cause]
}

func (p *Pool) succeeded(l *Lease, now clock.Instant) {
	b := l.backend
	f := &b.faults
	p.failing = 0
	f.successes++
	if f.streak|f.shared|f.failures != 0 {
		l.streak, f.streak, f.shared = uint8(min(f.streak, 255)), 0, 0
		if f.blame -= successCredit; f.blame <= 0 {
			f.blame, f.failures = 0, 0
		}
	}
	if b.doubt.proofs > 0 && !b.doubt.lagging {
		b.doubt.proofs--
	}
	if p.cfg.Breaker.ErrorRate > 0 {
		b.countInWindow(false, now)
	}
	if b.out.cause != notEjected {
		l.passTrial(now)
	}
}

// unreached weighs a failure before anything was sent, which no request can have caused.
func (p *Pool) unreached(l *Lease, cause Cause, now clock.Instant) {
	b := l.backend
	p.nudge(b, cause, now)
	if cause == Refused && (p.cfg.Breaker.Outliers || p.cfg.Hold > 0) {
		b.foundClosed(l, now)
		return
	}
	what := causeWords[cause]
	l.failTrial(what, true, now)
	b.countInWindow(true, now)
	b.suspectFor(what, failureProofs, 0, now)
	b.convict(what, true, p.threshold()/minFailures+failureDiscount, now)
}

// charge records a failure after the request was sent. What it proves is settled later.
func (p *Pool) charge(l *Lease, o Outcome, now clock.Instant) *charge {
	b, key := l.backend, l.request.Kind
	c := &charge{what: describe(o), lease: l.number, successes: b.faults.successes}
	if o.RetryAfter > 0 && o.Status == 503 && p.cfg.Breaker.Outliers && p.kinds != nil {
		if !p.futile(l.request) {
			b.rest(o.RetryAfter, now)
		}
		l.failTrial(c.what, false, now)
		return &charge{rest: true}
	}
	b.countInWindow(true, now)
	p.failing++
	if p.kinds == nil {
		l.failTrial(c.what, true, now)
		return nil
	}
	c.bits, c.shared = b.accuse(key, c.what, l.request.Repeatable, now)
	own, judged := p.kinds.find(key)
	c.mixed = own.lastOK && own != &p.kinds.rest
	own.lastOK, own.tenure = false, 64
	own.failed.note(b, own.tally)
	if judged != own {
		judged.failed.note(b, judged.tally)
	}
	l.failTrial(c.what, !c.shared, now)
	return c
}

// accuse makes b a suspect, unless this kind of request is known to fail. It returns what the failure is worth.
func (b *Backend) accuse(key uint64, what string, repeatable bool, now clock.Instant) (bits float32, shared bool) {
	ks := b.pool.kinds
	if ks == nil {
		return 0, false
	}
	own, judged := ks.find(key)
	bits = judged.failed.freshBits(b, judged.tally)
	if own != judged && own.failed.gap(b, own.tally) < lately {
		bits = 0
	}
	shared = bits == 0 || judged.failed.gap(b, judged.tally) < lately
	if own.answers == 0 && own.failed.count > 0 {
		bits = 0 // it has never worked anywhere
	}
	switch {
	case shared && bits < suspicious:
	case repeatable:
		b.suspectFor(what, failureProofs, 0, now)
	default:
		b.suspectFor(what, failureProofs, skipsFor(bits), now)
	}
	return bits, shared
}

// failedInBody weighs a response that began well and was cut short.
func (p *Pool) failedInBody(l *Lease, now clock.Instant) {
	b := l.backend
	b.faults.streak = max(b.faults.streak, int(l.streak))
	if c := p.charge(l, Outcome{Cause: l.failure}, now); c != nil {
		b.uphold(c, now)
	}
}

// convict adds a failure to b's record, and ejects it if the record is bad enough.
func (b *Backend) convict(what string, inStreak bool, bits float32, now clock.Instant) {
	p, f := b.pool, &b.faults
	if b.out.cause != notEjected {
		return
	}
	f.last = what
	if inStreak {
		f.streak++
	}
	if bits > failureDiscount {
		f.blame, f.failures = min(f.blame+bits-failureDiscount, p.threshold()), f.failures+1
	}
	switch limits := &p.cfg.Breaker; {
	case inStreak && limits.Streak > 0 && f.streak >= limits.Streak:
		b.eject(failing, fmt.Sprintf("%s in a row failed, the last with %s", plural(f.streak, "request"), what), now)
	case limits.Outliers && f.failures >= minFailures && f.blame >= p.threshold():
		b.eject(failing, fmt.Sprintf("%d recent requests failed, the last with %s, while other backends' did not", f.failures, what), now)
	}
}
