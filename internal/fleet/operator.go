package fleet

import (
	"fmt"
	"strings"

	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

const maxWeight = 65535

// order applies an operator's word to all that t names, and says what was done.
func (f *Fleet) order(t Target, done string, state status.State, keep func(*word), apply func(*member, clock.Instant)) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	matches, err := f.find(t)
	if err != nil {
		return "", err
	}
	var lines []string
	for _, found := range matches {
		if found.whole {
			keep(&found.entry.word)
		}
		if len(found.members) == 0 {
			lines = append(lines, fmt.Sprintf("%s: %s, which has no address yet, %s", found.group.name, found.entry.name(), done))
		}
		for _, m := range found.members {
			if !m.group.leaving[m] {
				keep(&m.word)
				apply(m, clock.Now())
				m.record(status.Info, state, done)
				lines = append(lines, fmt.Sprintf("%s: %s %s", m.group.name, m.label(), done))
			}
		}
		if len(lines) > 0 && found.group.pool.Snapshot(clock.Now()).Eligible == 0 {
			lines = append(lines, found.group.name+": no backend is eligible now")
		}
	}
	if len(lines) == 0 {
		return "", alreadyRemoved(t)
	}
	return strings.Join(lines, "\n"), nil
}

// Drain stops new clients from reaching the backend, and cuts what it still has after the drain timeout.
func (f *Fleet) Drain(t Target) (string, error) {
	return f.order(t, "was told to drain", status.Draining, func(w *word) { w.admin = new(pool.Drain) },
		func(m *member, now clock.Instant) {
			// Saying it again neither moves the deadline nor opens a disabled backend to sticky clients.
			if m.backend.Snapshot(now).Admin == pool.Ready {
				m.backend.SetAdmin(pool.Drain, now)
				m.backend.CutAt(now.Deadline(m.group.cfg.Timeout.Drain), now)
			}
		})
}

// Enable ends a drain, or the config's disabled.
func (f *Fleet) Enable(t Target) (string, error) {
	return f.order(t, "was enabled", "", func(w *word) { w.admin = new(pool.Ready) },
		func(m *member, now clock.Instant) { m.backend.SetAdmin(pool.Ready, now) })
}

// SetWeight overrides the config's weight.
func (f *Fleet) SetWeight(t Target, weight int) (string, error) {
	if err := checkWeight(weight); err != nil {
		return "", err
	}
	return f.order(t, fmt.Sprint("was given weight ", weight), "", func(w *word) { w.weight = &weight },
		func(m *member, now clock.Instant) { m.backend.SetWeight(weight, now) })
}

func checkWeight(weight int) error {
	if weight < 0 || weight > maxWeight {
		return fmt.Errorf("the weight must be from 0 to %d", maxWeight)
	}
	return nil
}

// SetAdmin sets a backend's state as HAProxy does: unlike Drain, it sets no deadline.
func (f *Fleet) SetAdmin(t Target, admin pool.Admin) (string, error) {
	done := [...]string{pool.Ready: "was enabled", pool.Drain: "was told to drain", pool.Maintenance: "was disabled"}[admin]
	return f.order(t, done, "", func(w *word) { w.admin = &admin },
		func(m *member, now clock.Instant) { m.backend.SetAdmin(admin, now) })
}

// SetLimit overrides the config's max_concurrent.
func (f *Fleet) SetLimit(t Target, limit int) (string, error) {
	return f.do(t, fmt.Sprint("was given a limit of ", limit), func(m *member, now clock.Instant) { m.backend.SetLimit(limit, now) })
}

// Cut ends the requests and tunnels that a backend has now.
func (f *Fleet) Cut(t Target) (string, error) {
	return f.do(t, "was told to end its requests", func(m *member, now clock.Instant) { m.backend.CutAt(now, now) })
}

// PauseProbes stops or resumes a backend's probes. Its health stays as it is meanwhile.
func (f *Fleet) PauseProbes(t Target, paused bool) (string, error) {
	done := "is probed again"
	if paused {
		done = "is no longer probed"
	}
	return f.do(t, done, func(m *member, _ clock.Instant) { m.target.Pause(paused) })
}

// PauseAgent stops or resumes the questions to a backend's agent.
func (f *Fleet) PauseAgent(t Target, paused bool) (string, error) {
	done := "has its agent asked again"
	if paused {
		done = "no longer has its agent asked"
	}
	return f.do(t, done, func(m *member, _ clock.Instant) { m.guard.PauseAgent(paused) })
}

// ForceHealth overrules a backend's probes, which go on from there.
func (f *Fleet) ForceHealth(t Target, state healthcheck.State) (string, error) {
	return f.do(t, fmt.Sprint("was declared ", state), func(m *member, now clock.Instant) {
		m.target.Force(state)
		m.verdict = healthOf[state] // the prober's own word comes too late for the caller's next request
		m.applyHealth(now)
	})
}

// do is an order that leaves no word behind.
func (f *Fleet) do(t Target, done string, apply func(*member, clock.Instant)) (string, error) {
	return f.order(t, done, "", func(*word) {}, apply)
}
