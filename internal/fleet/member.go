package fleet

import (
	"cmp"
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
	wanted  pool.Member // as the file or DNS last said
	probing
	events []status.Event // the latest ones about it
}

// join runs at every reconcile that wants the member, the first included.
func (m *member) join(e *entry, wanted *pool.Member, now clock.Instant) {
	if m.entry != e || m.group.leaving[m] {
		// A changed entry has no word yet, so the file wins. A name's word covers the addresses that it gains.
		m.entry, m.word = e, e.word
		admin := pool.Ready
		if e.Disabled {
			admin = pool.Maintenance
		}
		m.backend.SetAdmin(*cmp.Or(m.word.admin, &admin), now)
		m.backend.SetWeight(*cmp.Or(m.word.weight, new(-1)), now)
	} else if m.word.weight != nil && m.wanted.Weight != wanted.Weight {
		m.backend.SetWeight(*m.word.weight, now) // an SRV record does not overrule the operator
	}
	m.wanted = *wanted
	delete(m.group.leaving, m)
	m.startProbes(wanted, now)
}

func (m *member) leave(now clock.Instant) {
	m.stopProbes()
	m.group.leaving[m] = true
	m.departIfIdle(now)
}

func (m *member) departIfIdle(now clock.Instant) {
	snapshot := m.backend.Snapshot(now)
	if snapshot.Active > 0 {
		return
	}
	g, final := m.group, m.status(&snapshot)
	g.keepCounters(final.MetricName(), &final.Counters)
	g.newlyDeparted = true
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
	m.remember(e)
}

// remember puts an event on the timeline and in the member's own story.
func (m *member) remember(e status.Event) {
	m.events = appendRecent(m.events, m.group.fleet.record(e), memberEvents)
}
