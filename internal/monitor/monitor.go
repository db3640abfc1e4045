package monitor

import (
	"cmp"
	"fmt"
	"slices"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
)

type kind string

const (
	kindAgent     kind = "agent"
	kindHeartbeat kind = "heartbeat"
	kindLiveness  kind = "liveness"
	kindSynthetic kind = "synthetic"
	kindWatch     kind = "watch"
	kindWebhook   kind = "webhook"
)

// setup is the part of a monitor that a reload replaces.
type setup struct {
	kind kind
	name string
	spec healthcheck.Spec
	heal *config.Heal
	// vetoes says that failing takes the backend out, and gates names the pool whose rollout it judges.
	vetoes    bool
	gates     string
	heartbeat *config.Heartbeat
	agent     *config.Agent
}

// monitor is one target, and what lb does about its verdicts.
type monitor struct {
	setup
	set    *Set
	guard  *Guard // nil unless it is about a backend
	target *healthcheck.Target

	state   healthcheck.State
	detail  string // what the last probe got
	stopped bool
	// brokeAt is when it last went from up to down.
	brokeAt clock.Instant
	chart
	pulse
	agentWord
}

// monitors are ordered by kind and name.
type monitors []*monitor

func (ms monitors) find(k kind, name string) *monitor {
	i, found := slices.BinarySearchFunc(ms, &setup{kind: k, name: name}, func(m *monitor, s *setup) int { return m.compare(s) })
	if !found {
		return nil
	}
	return ms[i]
}

func (s *setup) compare(other *setup) int {
	return cmp.Or(cmp.Compare(s.kind, other.kind), cmp.Compare(s.name, other.name))
}

// sync starts, updates and stops monitors to match what is wanted. One that stays keeps its state.
func (s *Set) sync(current monitors, wanted []setup, guard *Guard) (next monitors) {
	slices.SortFunc(wanted, func(a, b setup) int { return a.compare(&b) })
	for _, w := range wanted {
		m := current.find(w.kind, w.name)
		if m == nil {
			m = &monitor{set: s, guard: guard}
		}
		m.configure(w)
		next = append(next, m)
	}
	for _, m := range current {
		if next.find(m.kind, m.name) == nil {
			m.stop()
		}
	}
	return next
}

func (m *monitor) configure(w setup) {
	m.setup = w
	spec, host := w.spec, &m.set.host
	spec.Patient = true
	spec.Notify = func(e healthcheck.Event) { host.Locked(func(now clock.Instant) { m.hear(e, now) }) }
	switch w.kind {
	case kindHeartbeat:
		spec.Probe = m.listenForBeats
	case kindAgent:
		spec.Probe = m.askAgent(w.agent, w.spec.Address)
	}
	if m.target != nil {
		m.target.Update(spec)
		return
	}
	now := clock.Now()
	m.state, m.beatDue, m.heardAt = spec.InitialState(), now, now.Add(spec.Check.InitialDelay)
	m.target = host.Prober.Watch(spec)
}

func (m *monitor) stop() {
	m.stopped = true
	m.target.Stop()
	delete(m.set.patients, m)
}

func (m *monitor) hear(e healthcheck.Event, now clock.Instant) {
	if m.stopped {
		return
	}
	m.state, m.detail = e.To, cmp.Or(e.Result.Detail, m.detail)
	m.examine(e, now)
	switch {
	case e.From == e.To:
		return
	case e.To == healthcheck.Down:
		if e.From == healthcheck.Up {
			m.brokeAt = now
		}
		m.record(status.Error, status.Down, "is down: "+m.detail)
	case e.From == healthcheck.Down:
		m.record(status.Info, status.Up, "is up again")
	case m.guard == nil: // a backend's monitors start quietly, since there may be thousands
		m.record(status.Info, status.Up, "is up")
	}
	if m.vetoes {
		m.guard.backend.Reconsider(now)
	}
}

// title is how a sentence refers to the monitor.
func (m *monitor) title() string {
	switch {
	case m.guard == nil:
		return fmt.Sprintf("%s %s", m.kind, m.name)
	case m.kind == kindSynthetic:
		return fmt.Sprintf("synthetic %s on %s", m.name, m.guard.backend.Label)
	}
	return fmt.Sprintf("the %s of %s", m.kind, m.guard.backend.Label)
}

// record puts a sentence about the monitor, whose subject it supplies, on the timeline.
func (m *monitor) record(level status.Level, state status.State, predicate string) {
	e := status.Event{Level: level, Monitor: m.name, State: state, Message: m.title() + " " + predicate}
	if m.guard == nil {
		m.set.host.Record(e)
		return
	}
	e.Pool, e.Backend = m.guard.backend.Pool, m.guard.backend.Address
	m.guard.backend.Record(e)
}

func (ms monitors) status() (all []status.Monitor) {
	for _, m := range ms {
		s := status.Monitor{
			Name: m.name, Kind: string(m.kind), State: status.State(m.state.String()),
			Reason: m.detail, Since: m.target.Status().Since.Time(), Heals: m.heals,
		}
		if m.state == healthcheck.Down && m.prognosis != "" {
			s.Reason += "; " + m.prognosis
		}
		if m.guard != nil {
			s.Pool, s.Backend = m.guard.backend.Pool, m.guard.backend.Address
		}
		s.Strip = m.target.Strip()
		all = append(all, s)
	}
	return all
}
