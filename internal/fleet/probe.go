package fleet

import (
	"net"
	"slices"

	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/monitor"
	"lb/internal/status"
	"lb/pool"
)

// probing is a member's health checks.
type probing struct {
	target  *healthcheck.Target
	verdict pool.Health // the target's
	guard   *monitor.Guard
	obeyed  monitor.Orders
	paused  bool // the member is leaving
}

// startProbes begins the member's probes and monitors, or brings their settings up to date.
func (m *member) startProbes(wanted *pool.Member, now clock.Instant) {
	g := m.group
	b := monitor.Backend{
		Pool: g.name, Address: wanted.Address, Name: m.entry.name(), Label: m.label(), Host: m.entry.Address,
		ServerName: wanted.ServerName, Weight: wanted.Weight, Agent: wanted.Agent, Canary: wanted.Canary, Controls: guarded{m},
	}
	if _, port, _ := net.SplitHostPort(b.Address); b.ServerName != "" {
		b.Host = net.JoinHostPort(b.ServerName, port)
	}
	spec := g.plan.Spec(&b, g.cfg.CheckOf(&wanted.Backend))
	if spec.Startup = g.cfg.Startup; spec.Startup != nil {
		spec.StartupDial = g.plan.Dial(&spec.Startup.Check)
	}
	spec.Waiting = g.pool.Holding
	spec.Notify = func(e healthcheck.Event) { g.fleet.locked(func(now clock.Instant) { m.onProbe(e, now) }) }
	if m.target != nil && !m.paused {
		m.target.Update(spec)
	} else {
		m.target, m.verdict, m.paused = g.fleet.prober.Watch(spec), healthOf[spec.InitialState()], false
	}
	b.Check = m.target
	m.guard = g.fleet.monitors.Guard(m.guard, &b)
	guarded{m}.Reconsider(now)
}

func (m *member) stopProbes() {
	m.target.Stop()
	m.guard.Stop()
	m.guard, m.paused = nil, true
}

var healthOf = [...]pool.Health{
	healthcheck.Starting: pool.Starting, healthcheck.Up: pool.Up,
	healthcheck.Down: pool.Down, healthcheck.Draining: pool.Stopping,
}

func verdictOf(e healthcheck.Event) pool.Health {
	silent := []healthcheck.Cause{healthcheck.Timeout, healthcheck.ConnectTimeout, healthcheck.Unreachable}
	switch {
	case e.Returning:
		return pool.PortClosed
	case e.To == healthcheck.Down && slices.Contains(silent, e.Result.Cause):
		return pool.Unresponsive
	}
	return healthOf[e.To]
}

func (m *member) onProbe(e healthcheck.Event, now clock.Instant) {
	if m.paused {
		return
	}
	if cause := e.Result.Cause; cause != healthcheck.NotProbed {
		m.group.fleet.log.Trace().Str("pool", m.group.name).Str("backend", m.backend.Address()).
			Bool("ok", e.Result.OK()).Str("got", e.Result.Detail).Msg("probe")
		if cause == healthcheck.Refused || cause == healthcheck.Unreachable || cause == healthcheck.ConnectTimeout {
			m.refreshName()
		}
	}
	if m.target.Status().State == e.To { // or else it has been overruled since, and another event follows
		m.verdict = verdictOf(e)
		m.applyHealth(now)
	}
	if e.From == e.To {
		return
	}
	switch e.To {
	case healthcheck.Up:
		if veto := m.guard.Veto(); veto.Reason != "" {
			m.record(status.Info, "", "passes its check, but "+veto.Reason)
		} else {
			m.record(status.Info, status.Up, "is up")
		}
		m.guard.CameUp()
	case healthcheck.Down:
		m.record(status.Warn, status.Down, withReason("is down", e.Result.Detail))
	case healthcheck.Starting:
		if e.From == healthcheck.Up && m.group.cfg.Startup != nil {
			m.record(status.Info, status.Starting, "has to pass its startup check again")
		} else {
			m.record(status.Info, status.Starting, "is starting")
		}
	case healthcheck.Draining:
		m.record(status.Info, status.Draining, withReason("asks to drain", e.Result.Detail))
	}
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
