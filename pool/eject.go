package pool

import (
	"fmt"
	"time"

	"lb/internal/clock"
)

const (
	maxCooldownGrowth = 8
	maxPortPause      = time.Second // between trials of a closed port, while no request waits
	maxRest           = time.Minute
)

type ejectCause uint8

const (
	notEjected ejectCause = iota
	failing
	lagging
	portClosed
)

// ejection is a backend's open breaker.
type ejection struct {
	lease        uint64 // the pool's latest when the backend was ejected; only later ones can clear it
	why          string
	trialFailure string
	at           clock.Instant
	trialAt      clock.Instant
	triedAt      clock.Instant
	cooldown     time.Duration // outlasts the ejection, so that a backend that flaps waits longer each time
	endedAt      clock.Instant
	cause        ejectCause
	pending      bool // a trial is under way
}

// eject takes b out of rotation, unless that would leave too few.
func (b *Backend) eject(cause ejectCause, why string, now clock.Instant) {
	p := b.pool
	p.refresh(now)
	if b.out.cause != notEjected || b.removed {
		return
	}
	counts := b.state == StateUp || b.state == StateStandby || b.state == StateResting
	if counts && (len(p.ejected)+1)*100 > p.healthy*p.cfg.Breaker.MaxEjected || p.cfg.Breaker.MaxEjected == 0 {
		p.canaryFailed(b, "is failing: "+why, now)
		return
	}
	cooldown := p.cfg.Breaker.Cooldown
	if now.Sub(b.out.endedAt) < 2*b.out.cooldown {
		cooldown = p.longer(b.out.cooldown)
	}
	b.out.cooldown = cooldown
	b.takeOut(cause, why, cooldown, now)
}

func (p *Pool) longer(cooldown time.Duration) time.Duration {
	least := p.cfg.Breaker.Cooldown
	return max(least, min(2*cooldown, maxCooldownGrowth*least))
}

func (b *Backend) takeOut(cause ejectCause, why string, pause time.Duration, now clock.Instant) {
	p := b.pool
	b.out = ejection{
		cause: cause, lease: p.sequence, why: why, at: now, triedAt: now, trialAt: now.Add(pause),
		cooldown: b.out.cooldown, endedAt: b.out.endedAt,
	}
	b.endRun()
	b.counters.Ejections++
	p.changed(now)
	p.emit(EventEjected, b, why, now)
	p.canaryFailed(b, "was ejected: "+why, now)
}

// foundClosed takes out a backend whose port is closed. That is a fact, not an inference, so no cap applies.
func (b *Backend) foundClosed(l *Lease, now clock.Instant) {
	switch {
	case b.out.cause == portClosed:
		b.postponeTrial(min(max(now.Sub(b.out.at)/4, portRetry), maxPortPause), now)
		l.trial = false
	case b.health.passes() && !b.removed:
		b.takeOut(portClosed, "its port refused a connection", portRetry, now)
		l.trial = false
	}
}

func (b *Backend) postponeTrial(pause time.Duration, now clock.Instant) {
	b.out.pending, b.out.trialAt = false, now.Add(pause)
	b.pool.nextTrial = min(b.pool.nextTrial, b.out.trialAt)
}

// restore puts an ejected backend back.
func (b *Backend) restore(why string, now clock.Instant) {
	if b.out.cause == notEjected {
		return
	}
	was := b.out
	if b.out = (ejection{cooldown: was.cooldown, endedAt: now}); was.cause == portClosed {
		b.out.endedAt = was.endedAt
	}
	b.faults = faults{successes: b.faults.successes, heardAt: b.pool.sequence}
	b.doubt, b.lag.prompt = doubt{}, b.pool.sequence
	b.beginServing(now)
	b.pool.changed(now)
	b.pool.emit(EventRestored, b, why, now)
}

// recallLagging restores the backends ejected for lag, because the others cannot keep up either.
func (p *Pool) recallLagging(now clock.Instant) {
	p.refresh(now)
	for _, b := range p.ejected {
		if b.out.cause == lagging {
			b.restore("the other backends are no quicker", now)
		}
	}
}

// rest grants the pause that a backend asked for with Retry-After.
func (b *Backend) rest(pause time.Duration, now clock.Instant) {
	p := b.pool
	if now < b.restUntil || len(p.members) == 1 {
		return
	}
	pause = min(pause, maxRest)
	b.restUntil = now.Add(pause)
	p.changed(now)
	p.emit(EventResting, b, fmt.Sprintf("it answered 503 and asked for %s of rest", pause), now)
}
