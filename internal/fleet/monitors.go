package fleet

import (
	"cmp"

	"lb/internal/clock"
	"lb/internal/monitor"
	"lb/internal/status"
	"lb/pool"
)

func (f *Fleet) newMonitors() *monitor.Set {
	return monitor.New(monitor.Host{Prober: f.prober, Log: f.log, Locked: f.locked, Record: func(e status.Event) { f.record(e) }})
}

// Beat takes a heartbeat. The caller's accepts says whether the sender has a token.
func (f *Fleet) Beat(name string, accepts func(token string) bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.monitors.Beat(name, accepts, clock.Now())
}

// guarded is a member as its monitors control it.
type guarded struct{ *member }

func (m guarded) Record(e status.Event) { m.remember(e) }

func (m guarded) Withdrawn() bool {
	admin := cmp.Or(m.word.admin, m.guard.Orders().Admin)
	return admin == nil && m.entry.Disabled || admin != nil && *admin != pool.Ready
}

func (m guarded) Reconsider(now clock.Instant) {
	// An operator's weight beats the agent's.
	orders := m.guard.Orders()
	if weight := cmp.Or(m.word.weight, orders.Weight); orders.Weight != nil || m.obeyed.Weight != nil {
		m.backend.SetWeight(*cmp.Or(weight, new(-1)), now)
	}
	if orders.Limit != nil || m.obeyed.Limit != nil {
		m.backend.SetLimit(*cmp.Or(orders.Limit, new(-1)), now)
	}
	m.obeyed = orders
	m.applyHealth(now)
}

// applyHealth is the one place where the verdicts of probes and monitors reach the pool.
func (m *member) applyHealth(now clock.Instant) {
	health := m.verdict
	switch veto := m.guard.Veto(); {
	case veto.Reason == "", health == pool.Unresponsive:
	case !veto.Drains:
		health = pool.Down
	case health == pool.Up:
		health = pool.Stopping
	}
	m.backend.SetHealth(health, now)
}
