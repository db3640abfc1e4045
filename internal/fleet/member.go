package fleet

import (
	"fmt"

	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

// member is one address in a pool.
type member struct {
	group   *group
	entry   *entry
	backend *pool.Backend
	word    word
	weight  int // as the file or DNS last said
	backup  bool
	probing
	events []status.Event // the latest ones about it
}

// join runs at every reconcile that wants the member, the first included.
func (m *member) join(e *entry, wanted *pool.Member, now clock.Instant) {
	renewed := m.entry != e || m.group.leaving[m]
	delete(m.group.leaving, m)
	if renewed {
		m.entry, m.word = e, e.word // the operator's word on a name covers the addresses that it gains later
	}
	// The pool resets a member whose settings change, but only the file may overrule the operator, not an SRV record.
	if renewed || m.weight != wanted.Weight || m.backup != wanted.Backup {
		if m.word.admin != nil {
			m.backend.SetAdmin(*m.word.admin, now)
		}
		if m.word.weight != nil {
			m.backend.SetWeight(*m.word.weight, now)
		}
	}
	m.weight, m.backup = wanted.Weight, wanted.Backup
	m.startProbes(wanted, now)
}

func (m *member) leave(now clock.Instant) {
	m.stopProbes()
	m.group.leaving[m] = true
	m.departIfIdle(now)
}

func (m *member) departIfIdle(now clock.Instant) {
	snapshot := m.snapshot(now)
	if snapshot.Active > 0 {
		return
	}
	g, final := m.group, m.status(&snapshot)
	g.keepCounters(final.MetricName(), &final.Counters)
	delete(g.members, m.backend)
	delete(g.leaving, m)
	m.record(status.Info, "", "has left the pool")
}

// label is how people know the member: by its name, and its address too if that differs.
func (m *member) label() string {
	if name := m.entry.name(); name != m.backend.Address() {
		return fmt.Sprintf("%s (%s)", name, m.backend.Address())
	}
	return m.backend.Address()
}

// record puts a sentence about the member, whose subject it supplies, on the timeline.
func (m *member) record(level status.Level, state status.State, predicate string) {
	m.recordEvent(status.Event{Level: level, State: state, Message: predicate})
}

func (m *member) recordEvent(e status.Event) {
	e.Pool, e.Backend, e.Message = m.group.name, m.backend.Address(), m.label()+" "+e.Message
	m.events = appendRecent(m.events, m.group.fleet.record(e), memberEvents)
}

func (m *member) snapshot(now clock.Instant) pool.BackendSnapshot {
	return m.backend.Snapshot(now)
}
