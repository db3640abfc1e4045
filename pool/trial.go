package pool

import (
	"fmt"
	"math"
	"time"

	"lb/internal/clock"
)

// writeTrialAfter is how long a pool must see no safe request before any request may be a trial.
const writeTrialAfter = time.Second

// experiment returns the backend that r should try out, if there is one:
// an ejected one whose cooldown is over, or one that may be frozen.
func (p *Pool) experiment(r *Request, side int, now clock.Instant) *Backend {
	if r.retrying() && p.serving() > 0 {
		return nil
	}
	if now >= p.nextTrial {
		p.nextTrial = clock.Never
		var due *Backend
		for _, out := range [...][]*Backend{p.closed, p.ejected} {
			for _, b := range out {
				p.nextTrial = min(p.nextTrial, b.out.trialAt)
				if due == nil && now >= b.out.trialAt && p.mayTry(b, r, side, now) {
					due = b
				}
			}
		}
		if due != nil {
			return due
		}
	}
	b := p.doubted
	if b == nil || !p.mayTest(b, r, side) {
		return nil
	}
	b.lag.tests, b.lag.tested, b.lag.lastTest = b.lag.tests-1, b.lag.tested+1, p.sequence+1
	return b
}

// mayTest reports whether r would soon show if b is frozen, and could be saved if it is.
func (p *Pool) mayTest(b *Backend, r *Request, side int) bool {
	if b.lag.tests == 0 || !r.Repeatable || p.hashes(r) || r.retrying() ||
		b.state != StateUp || b.full() || p.sideOf(b) != side || p.serving() == 1 {
		return false
	}
	_, judged := p.kinds.find(r.Kind)
	quick := judged.usual > 0 && judged.patience() <= 2*b.lag.longest
	// While others are late too, no verdict would come in time.
	return quick && b.lag.bitsNow(p.pace, math.MaxInt) >= 2*float32(b.lag.late)
}

// mayTry reports whether r makes a fair trial of b, at the least risk.
func (p *Pool) mayTry(b *Backend, r *Request, side int, now clock.Instant) bool {
	if b.full() || r.avoids(b) {
		return false
	}
	g := &p.sides[side]
	if len(g.members) == 0 {
		return true
	}
	if p.sideOf(b) != side || b.member.Backup && !g.members[0].member.Backup {
		return false
	}
	if slot := slotOf(r.Hash); p.hashes(r) && b.member.Backup == g.members[0].member.Backup && b.claim(slot) < g.owner(r.Hash).claim(slot) {
		return false // the key belongs elsewhere
	}
	if b.out.cause == portClosed || !p.cfg.Breaker.Outliers || r.Repeatable && !p.futile(r) {
		return true
	}
	return now.Sub(p.repeatableAt) >= writeTrialAfter && !p.futile(r) || now.Sub(b.out.trialAt) >= max(b.out.cooldown, writeTrialAfter)
}

// beginTrial reports whether a request to the ejected b is its trial, and not just a last resort.
func (b *Backend) beginTrial(now clock.Instant) bool {
	b.out.triedAt = now
	if b.out.cause != portClosed && now < b.out.trialAt {
		return false
	}
	// Should the trial never end, another may begin.
	patience := maxPortPause
	if b.out.cause != portClosed {
		patience = max(patience, b.out.cooldown)
	}
	b.postponeTrial(patience, now)
	b.out.pending = true
	return true
}

// abandonTrial lets another request try at once, since this one showed nothing.
func (b *Backend) abandonTrial(now clock.Instant) {
	if b.out.pending {
		b.postponeTrial(0, now)
	}
}

// passTrial restores the lease's backend after a good answer.
func (l *Lease) passTrial(now clock.Instant) {
	b := l.backend
	p, cause := b.pool, b.out.cause
	if l.number <= b.out.lease || cause == lagging && l.lateness.level > 0 {
		return
	}
	l.trial = false
	if cause == portClosed {
		b.restore("its port is open again", now)
	} else {
		b.restore("a trial request succeeded", now)
	}
	// One good answer says little of a backend that fails now and then.
	if cause == failing && l.request.Repeatable && p.cfg.Breaker.Outliers {
		b.faults.blame, b.faults.failures = p.threshold()/2, 1
		b.suspectFor("its recent ejection", failureProofs, 0, now)
	}
	p.dispatch(now)
}

// failTrial starts the cooldown again: a longer one, if the failure is surely the backend's.
func (l *Lease) failTrial(what string, surely bool, now clock.Instant) {
	b := l.backend
	if l.number <= b.out.lease || b.out.cause == notEjected {
		return
	}
	if b.out.cause == portClosed && l.failure != ConnectTimeout && l.failure != Unreachable {
		b.restore("its port is open again", now)
		return
	}
	if !l.trial {
		return
	}
	l.trial = false
	if b.out.cause == portClosed {
		b.out.cause, b.out.cooldown, surely = failing, b.pool.cfg.Breaker.Cooldown, false
		b.pool.changed(now)
	}
	if surely && b.member.MaxFails == 0 {
		b.out.cooldown = b.pool.longer(b.out.cooldown)
	}
	b.out.trialFailure = what
	b.postponeTrial(b.out.cooldown, now)
}

// lateTrial moves a request that an ejected backend keeps waiting.
func (l *Lease) lateTrial(bits float32, waited time.Duration, now clock.Instant) {
	b := l.backend
	if b.out.cause != lagging || l.number <= b.out.lease {
		return
	}
	l.lateness.stuck = true
	l.failTrial(fmt.Sprintf("no answer in %s", waited.Round(time.Millisecond)), bits >= suspicious, now)
}
