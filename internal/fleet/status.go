package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

// Status returns the fleet's part of lb's status: pools, monitors and events.
func (f *Fleet) Status() status.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := clock.Now()
	s := status.Status{Events: slices.Clone(f.timeline.events), Monitors: f.monitors.Status()}
	for _, g := range f.sortedGroups() {
		s.Pools = append(s.Pools, g.status(now))
	}
	return s
}

func (g *group) status(now clock.Instant) status.Pool {
	s := g.pool.Snapshot(now)
	p := status.Pool{
		Name: g.name, Balance: string(g.cfg.Balance), MaxConcurrent: g.cfg.MaxConcurrent,
		Eligible: s.Eligible, Active: s.Active, Queued: s.Queued + s.Held, Retries: s.Retries + s.Hedges,
		Backends: make([]status.Backend, 0, len(s.Backends)), Departed: map[string]status.Counters{},
		RetriesDenied: s.OverBudget, Rollout: rolloutStatus(s.Rollout),
	}
	for reason, count := range s.Denied {
		if pool.Reason(reason).Overload() {
			p.Shed += count
		} else {
			p.Unserved += count
		}
	}
	for i := range s.Backends {
		if b := &s.Backends[i]; b.State != pool.StateRemoved {
			p.Backends = append(p.Backends, g.members[b.Backend].status(b))
		}
	}
	// The pool forgets a former member a moment before the fleet has its last counters.
	current := len(p.Backends)
	for m := range g.leaving {
		b := m.backend.Snapshot(now)
		p.Backends = append(p.Backends, m.status(&b))
	}
	slices.SortFunc(p.Backends[current:], func(a, b status.Backend) int { return cmp.Compare(a.Address, b.Address) })
	for i := range p.Backends {
		p.Add(&p.Backends[i].Counters)
	}
	for name, counters := range g.departed {
		if p.Add(&counters); name != unnamed {
			p.Departed[name] = counters
		}
	}
	for _, e := range g.entries {
		if l := g.lookups[e.Address]; l != nil && l.answer.Err != nil {
			p.Unresolved = append(p.Unresolved, status.Unresolved{Name: e.Address, Error: l.answer.Err.Error()})
		}
	}
	return p
}

func (m *member) status(b *pool.BackendSnapshot) status.Backend {
	probes := m.target.Status()
	s := status.Backend{
		Address: b.Address, Name: m.entry.name(), Origin: status.FromConfig,
		State: stateOf(b), Reason: m.reason(b, &probes), Since: b.Since.Time(), Eligible: b.State.Eligible(),
		Weight: b.Share, Backup: b.Backup, Canary: b.Canary, Active: b.Active, Strip: m.target.Strip(),
		Counters: status.Counters{
			Requests: b.Attempts, Ejections: b.Ejections, Latency: b.Latency,
			ProbesPassed: probes.Passes, ProbesFailed: probes.Failures,
		},
	}
	for cause, count := range b.Causes {
		if pool.Cause(cause).Blame() == pool.BlameBackend {
			s.Failures += count
		}
	}
	if m.entry.added {
		s.Origin = status.FromAPI
	} else if m.entry.Address != b.Address {
		s.Origin = status.FromDNS
	}
	if probes.Last.Cause != healthcheck.NotProbed {
		s.LastProbe = new(probeStatus(probes.Last))
	}
	return s
}

func probeStatus(r healthcheck.Result) status.Probe {
	return status.Probe{Time: r.At.Time(), OK: r.OK(), Took: r.Took, Detail: r.Detail}
}

func stateOf(b *pool.BackendSnapshot) status.State {
	switch b.State {
	case pool.StateRemoved:
		return status.Leaving
	case pool.StateDraining, pool.StateMaintenance:
		if b.Active == 0 {
			return status.Drained
		}
		return status.Draining
	}
	return status.State(b.State)
}

// reason explains the state in a few words.
func (m *member) reason(b *pool.BackendSnapshot, probes *healthcheck.Status) string {
	switch b.State {
	case pool.StateRemoved:
		return "removed from the pool"
	case pool.StateMaintenance:
		return "disabled"
	case pool.StateDraining:
		return cmp.Or(m.guard.Veto().Reason, drainReason(b))
	case pool.StateStandby:
		if b.Backup {
			return "a backup that is not needed"
		}
		return "on the side of the rollout that gets no traffic"
	case pool.StateStarting, pool.StateDown:
		return cmp.Or(m.guard.Veto().Reason, outReason(probes))
	case pool.StateUp:
		if probes.Streak > 0 {
			return fmt.Sprintf("%d of %d failed probes: %s", probes.Streak, probes.Needed, probes.Last.Detail)
		}
		return ""
	}
	return b.Evidence
}

func drainReason(b *pool.BackendSnapshot) string {
	switch {
	case b.Admin == pool.Drain:
		return "told to drain"
	case b.Health == pool.Stopping:
		return "its probe asks to drain"
	}
	return "its weight is 0"
}

func outReason(probes *healthcheck.Status) string {
	switch last := probes.Last; {
	case last.Cause == healthcheck.NotProbed:
		return "not probed yet"
	case last.OK():
		return fmt.Sprintf("%d of %d probes passed", probes.Streak, probes.Needed)
	case last.Startup:
		return "startup check: " + last.Detail
	default:
		return last.Detail
	}
}

func counted[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
