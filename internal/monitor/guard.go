package monitor

import (
	"cmp"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

// Backend is a member of a pool, as its monitors need to know it.
type Backend struct {
	Pool, Address string
	// Name is what the config calls it, and Label what a sentence does.
	Name, Label string
	// Host is the default Host header, and ServerName the DNS name behind the address.
	Host, ServerName string
	Weight           int
	Agent            *config.Agent // its own, if it has one
	Canary           bool
	// Check is the target that keeps it in rotation.
	Check *healthcheck.Target
	Controls
}

// Controls are what monitors do to a backend. They are called under the owner's lock.
type Controls interface {
	// Record puts an event on the timeline and in the backend's own story.
	Record(status.Event)
	// Reconsider says that the answer of Guard.Veto or Guard.Orders may have changed.
	Reconsider(now clock.Instant)
	// Withdrawn reports whether the backend was drained or disabled, and so may be down on purpose.
	Withdrawn() bool
}

// Guard is the monitors of one backend. A nil Guard has none.
type Guard struct {
	set      *Set
	backend  Backend
	monitors monitors
}

// Guard brings a backend's monitors in line with the plan, given the Guard that it had.
func (s *Set) Guard(g *Guard, b *Backend) *Guard {
	wanted := s.setups(b)
	if len(wanted) == 0 {
		g.Stop()
		return nil
	}
	if g == nil {
		g = &Guard{set: s}
	}
	if s.guards[b.Pool] == nil {
		s.guards[b.Pool] = map[*Guard]bool{}
	}
	s.guards[b.Pool][g] = true
	g.backend = *b
	g.monitors = s.sync(g.monitors, wanted, g)
	return g
}

func (s *Set) setups(b *Backend) (wanted []setup) {
	pool, check := s.plan.pools[b.Pool], b.Check
	if pool == nil { // the config has dropped it
		return nil
	}
	if live := pool.Liveness; live != nil && live.Enabled {
		spec := s.plan.Spec(b, &live.Check)
		// A backend that is working on its startup check is alive, until that check gives up on it.
		spec.Skip = func() bool { s := check.Status(); return s.Startup && s.State == healthcheck.Starting }
		wanted = append(wanted, setup{kind: kindLiveness, name: string(kindLiveness), spec: spec, heal: live.Heal})
	}
	if agent := cmp.Or(b.Agent, pool.Agent); agent != nil {
		wanted = append(wanted, agentSetup(agent, b.Address))
	}
	if pool.Heartbeat != nil {
		beat := s.plan.heartbeat(string(kindHeartbeat), pool.Heartbeat)
		beat.vetoes = true
		wanted = append(wanted, beat)
	}
	for name, synthetic := range s.plan.synthetics {
		if synthetic.URL == "" && synthetic.Pool == b.Pool {
			wanted = append(wanted, s.plan.backendVisit(name, synthetic, b))
		}
	}
	return wanted
}

func (g *Guard) all() monitors {
	if g == nil {
		return nil
	}
	return g.monitors
}

// Stop ends the backend's monitors.
func (g *Guard) Stop() {
	if g == nil {
		return
	}
	g.monitors = g.set.sync(g.monitors, nil, g)
	peers := g.set.guards[g.backend.Pool]
	if delete(peers, g); len(peers) == 0 {
		delete(g.set.guards, g.backend.Pool)
	}
}

// CameUp says that the backend's check has begun to pass, so there is no need to wait for the next visit.
func (g *Guard) CameUp() {
	for _, m := range g.all() {
		if m.kind == kindSynthetic && m.state != healthcheck.Up {
			m.target.ProbeNow()
		}
	}
}

// Veto is a monitor's objection to a backend. The zero Veto is none.
type Veto struct {
	Reason, Remedy string
	// Drains says that the backend may still serve its sticky clients.
	Drains bool
}

// Veto returns the strongest objection to the backend.
func (g *Guard) Veto() Veto {
	for _, m := range g.all() {
		switch {
		case !m.vetoes || m.state != healthcheck.Down:
		case m.kind == kindAgent:
			return Veto{Reason: m.target.Status().Last.Detail, Remedy: "its agent has to say up"}
		case m.kind == kindHeartbeat:
			return Veto{Reason: m.detail, Remedy: "it has to send a heartbeat"}
		default:
			return Veto{Reason: "synthetic " + m.name + " fails: " + m.detail, Remedy: "the synthetic " + m.name + " has to pass"}
		}
	}
	const ready = "its agent has to say ready"
	switch admin := g.Orders().Admin; {
	case admin == nil || *admin == pool.Ready:
		return Veto{}
	case *admin == pool.Drain:
		return Veto{Reason: "its agent says drain", Remedy: ready, Drains: true}
	}
	return Veto{Reason: "its agent says maint", Remedy: ready}
}

// Status describes the backend's monitors.
func (g *Guard) Status() []status.Monitor { return g.all().status() }
