package healthcheck

import (
	"cmp"
	"net/http"
	"time"

	"lb/config"
	"lb/internal/clock"
)

const (
	followUp    = 10 * time.Millisecond  // between the passes that admit a new or restarted target
	quickRetry  = 100 * time.Millisecond // between tries of a closed port
	quickPeriod = 10 * time.Second       // how long those go on while no request waits
)

// machine turns probe results into a state and a pace. It does no I/O.
type machine struct {
	check   *config.Check
	startup *config.Check // nil without one
	patient bool          // see Spec.Patient

	state  State
	since  clock.Instant
	streak int // results in a row that speak against the state

	deep       bool          // the startup check has yet to pass
	misses     int           // failures in a row that have left it Starting
	fresh      bool          // new or restarted, and not yet up: a pass is followed at once
	assumed    bool          // up without evidence, so one failure is enough
	passed     bool          // the last probe passed
	closed     bool          // the port was closed when last tried
	quickUntil clock.Instant // a closed port is retried quickly until then
	suspect    bool          // traffic, too, found the port closed
}

func newMachine(check, startup *config.Check, now clock.Instant) machine {
	m := machine{check: check, startup: startup, since: now, deep: startup != nil, fresh: true}
	if !m.deep && (!check.Enabled || check.AssumeUp) {
		m.state, m.fresh, m.assumed = Up, false, true
	}
	return m
}

// active returns the check whose probe runs next.
func (m *machine) active() *config.Check {
	if m.deep {
		return m.startup
	}
	return m.check
}

// configure changes the settings and keeps the verdict. A startup check that
// is added does not take out a target that already serves.
func (m *machine) configure(check, startup *config.Check, now clock.Instant) {
	if deep := startup != nil && (m.deep || m.fresh && m.startup == nil); deep != m.deep {
		m.deep, m.streak = deep, 0
	}
	m.check, m.startup = check, startup
	if !m.active().Enabled {
		m.enter(Up, now)
	}
}

func (m *machine) enter(s State, now clock.Instant) {
	if s != m.state {
		m.state, m.since = s, now
	}
	m.streak = 0
	if s.serves() {
		m.fresh, m.deep = false, false
	}
}

func (m *machine) returning() bool { return !m.state.serves() && (m.closed || m.fresh && m.passed) }

// needed is the streak that changes the state.
func (m *machine) needed() int {
	switch {
	case !m.state.serves():
		return m.active().Rise
	case m.assumed:
		return 1
	}
	return m.check.Fall
}

func (m *machine) observe(r Result, now clock.Instant) {
	if r.Cause == Inconclusive || r.Cause == Skipped {
		return
	}
	if r.Cause == Refused && !m.closed {
		m.quickUntil = now.Add(quickPeriod)
	}
	m.passed, m.closed = r.OK(), r.Cause == Refused
	m.suspect = m.suspect && m.closed
	switch {
	case r.OK():
		m.pass(now)
	case r.Cause == BadStatus && r.Status == http.StatusNotFound && m.check.DrainOn404 && m.state.serves():
		m.enter(Draining, now)
	default:
		m.fail(r.Cause, now)
	}
	m.assumed = m.assumed && !m.check.Enabled
}

func (m *machine) pass(now clock.Instant) {
	m.misses = 0
	m.streak++
	switch {
	case !m.state.serves() && m.streak < m.needed():
	case m.deep && m.check.Enabled:
		m.deep, m.fresh, m.streak = false, true, 0
	default:
		m.enter(Up, now)
	}
}

func (m *machine) fail(cause Cause, now clock.Instant) {
	gone := cause == Refused || cause == Unreachable || cause == ConnectTimeout
	if m.state.serves() {
		m.streak++
		// Whatever next opens a closed port is a new process, which owes a startup check at once.
		if m.streak < m.needed() && (!m.closed || m.startup == nil) {
			return
		}
	}
	m.streak = 0
	if m.deep && !gone || m.patient && m.state == Starting {
		m.misses++
		if m.misses < m.active().Fall {
			m.enter(Starting, now)
			return
		}
	}
	m.enter(Down, now)
	m.fresh = m.fresh || m.closed
	if gone && m.startup != nil {
		m.deep, m.misses = true, 0
	}
}

// restarted notes that the process behind the target is a new one.
func (m *machine) restarted(now clock.Instant) {
	if m.startup == nil {
		return
	}
	if m.state.serves() {
		m.enter(Starting, now)
	}
	m.deep, m.misses, m.fresh, m.streak = true, 0, true, 0
}

// pace is how soon a probe follows the one before.
type pace uint8

const (
	steady   pace = iota // once in every gap, at any phase
	exact                // a gap after the last one began
	retrying             // a gap after the last one ended; the prober may stretch it
	prompt               // a gap after the last one ended
)

func (m *machine) next(now clock.Instant, waiting bool) (time.Duration, pace) {
	c := m.active()
	gap, how := c.Interval, steady
	switch {
	case m.streak > 0, m.misses > 0 && m.state == Starting:
		gap, how = cmp.Or(c.FastInterval, gap), exact
	case m.state == Down:
		gap = cmp.Or(c.DownInterval, gap)
	}
	out := !m.state.serves()
	switch {
	case m.patient:
	case m.fresh && m.passed:
		return min(gap, followUp), prompt
	case waiting && (m.closed || m.fresh), m.closed && (out || m.suspect) && now < m.quickUntil:
		return min(gap, quickRetry), retrying
	}
	return gap, how
}
