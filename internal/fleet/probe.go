package fleet

import (
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

const stripLength = 20

// probing is a member's health checks.
type probing struct {
	target *healthcheck.Target
	paused bool   // the member is leaving
	strip  []byte // a mark for each recent probe
}

func (m *member) spec(wanted *pool.Member) healthcheck.Spec {
	g := m.group
	return healthcheck.Spec{
		Address: wanted.Address, Host: m.entry.Address, ServerName: wanted.ServerName,
		Check: g.cfg.CheckOf(&m.entry.Backend), Startup: g.cfg.Startup,
		Dial: g.dialer.Dial, Waiting: g.pool.Holding,
		Notify: func(e healthcheck.Event) { g.fleet.locked(func(now clock.Instant) { m.onProbe(e, now) }) },
	}
}

// startProbes begins the member's probes, or brings their settings up to date.
func (m *member) startProbes(wanted *pool.Member, now clock.Instant) {
	spec := m.spec(wanted)
	if m.target != nil && !m.paused {
		m.target.Update(spec)
		return
	}
	m.setHealth(healthcheck.Event{To: spec.InitialState()}, now)
	m.target, m.paused = m.group.fleet.prober.Watch(spec), false
}

func (m *member) stopProbes() {
	m.target.Stop()
	m.paused = true
}

func (m *member) onProbe(e healthcheck.Event, now clock.Instant) {
	if m.paused {
		return
	}
	if cause := e.Result.Cause; cause != healthcheck.NotProbed {
		m.group.fleet.log.Trace().Str("pool", m.group.name).Str("backend", m.backend.Address()).
			Bool("ok", e.Result.OK()).Str("got", e.Result.Detail).Msg("probe")
		if e.Result.OK() {
			m.strip = appendRecent(m.strip, '+', stripLength)
		} else if cause != healthcheck.Inconclusive {
			m.strip = appendRecent(m.strip, '-', stripLength)
		}
		if cause == healthcheck.Refused || cause == healthcheck.Unreachable || cause == healthcheck.ConnectTimeout {
			m.refreshName()
		}
	}
	m.setHealth(e, now)
	if e.From == e.To {
		return
	}
	switch e.To {
	case healthcheck.Up:
		m.record(status.Info, status.Up, "is up")
	case healthcheck.Down:
		m.record(status.Warn, status.Down, withReason("is down", e.Result.Detail))
	case healthcheck.Starting:
		m.record(status.Info, status.Starting, "is starting")
	case healthcheck.Draining:
		m.record(status.Info, status.Draining, withReason("asks to drain", e.Result.Detail))
	}
}

// setHealth is the one place where a verdict reaches the pool.
func (m *member) setHealth(e healthcheck.Event, now clock.Instant) {
	health := [...]pool.Health{
		healthcheck.Starting: pool.Starting, healthcheck.Up: pool.Up,
		healthcheck.Down: pool.Down, healthcheck.Draining: pool.Stopping,
	}[e.To]
	if e.Returning {
		health = pool.PortClosed
	}
	m.backend.SetHealth(health, now)
}

// onDoubt hears from the pool that traffic could not connect to b, or waits for it.
func (g *group) onDoubt(b *pool.Backend, cause pool.Cause) {
	m := g.members[b]
	if m == nil {
		return
	}
	if cause == pool.Refused {
		m.target.PortClosed()
	} else {
		m.target.ProbeNow()
	}
	m.refreshName()
}

func withReason(fact, reason string) string {
	if reason == "" {
		return fact
	}
	return fact + ": " + reason
}
