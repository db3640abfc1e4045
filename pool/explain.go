package pool

import (
	"fmt"
	"slices"
	"time"

	"lb/internal/clock"
)

// Snapshot returns the pool's state and counters.
func (p *Pool) Snapshot(now clock.Instant) Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refresh(now)
	s := Snapshot{Active: p.active, Queued: p.queued, Held: p.held, Totals: p.totals}
	backends := slices.Concat(p.members, p.leaving)
	s.Backends = make([]BackendSnapshot, len(backends))
	for i, b := range backends {
		if b.snapshot(&s.Backends[i], now); s.Backends[i].State.Eligible() {
			s.Eligible++
		}
	}
	if r := p.rollout; r != nil {
		old, fresh := p.evidence()
		s.Rollout = &RolloutSnapshot{
			State: r.state, Since: r.since, Step: r.step + 1, Steps: r.cfg.Steps, Percent: r.percent, Text: r.text,
			Old: old.snapshot(), New: fresh.snapshot(),
		}
		if r.state == RolloutWaiting {
			s.Rollout.Step = 0
		}
	}
	return s
}

// Snapshot returns the backend's state and counters, also after it has left the pool.
func (b *Backend) Snapshot(now clock.Instant) (s BackendSnapshot) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.pool.refresh(now)
	b.snapshot(&s, now)
	return s
}

func (b *Backend) snapshot(s *BackendSnapshot, now clock.Instant) {
	*s = BackendSnapshot{
		Backend: b, Member: b.member, State: b.state, Since: b.since, Health: b.health, Admin: b.admin,
		Share: b.weight, Limit: b.limit, Active: b.active, Counters: b.counters,
	}
	if b.removed {
		s.State = StateRemoved
	} else if s.State == StateUp && b.suspect(now) {
		s.State = StateSuspect
	}
	if s.Evidence, s.Return = b.explain(now); b.pool.shunned(b) {
		s.Return = "its release, which was rolled back, has to be promoted or replaced"
	}
}

// explain says what the traffic has shown against b, and what would clear it.
func (b *Backend) explain(now clock.Instant) (evidence, remedy string) {
	wait := func(until clock.Instant) time.Duration { return max(until.Sub(now), 0).Round(100 * time.Millisecond) }
	switch out := &b.out; {
	case out.cause == portClosed:
		return out.why, "its port must accept a connection"
	case out.cause != notEjected:
		evidence = out.why
		if out.trialFailure != "" {
			evidence += "; the last trial failed with " + out.trialFailure
		}
		switch {
		case out.pending:
			return evidence, "the trial request under way must succeed"
		case now >= out.trialAt:
			return evidence, "a trial request must succeed; the next suitable request will be one"
		}
		return evidence, fmt.Sprintf("a trial request must succeed; the next is due in %s", wait(out.trialAt))
	case now < b.restUntil:
		return "it answered 503 with Retry-After", fmt.Sprintf("its rest ends in %s", wait(b.restUntil))
	case b.suspect(now) && b.doubt.lagging:
		return fmt.Sprintf("%s late or unanswered", plural(b.lag.late, "request")), "it must answer a request promptly"
	case b.suspect(now):
		return "it is under suspicion after " + b.doubt.why,
			fmt.Sprintf("it must answer %s well, or fail none for %s", plural(int(b.doubt.proofs), "more request"), wait(b.doubt.until))
	case b.faults.streak > 0:
		return fmt.Sprintf("%s in a row failed, the last with %s", plural(b.faults.streak, "request"), b.faults.last), ""
	}
	return "", ""
}
