package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

const (
	maxWeight = 65535
	maxAdded  = 10_000 // in one pool
)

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

// Add puts a backend in a pool. Like any other, it gets traffic once its probes pass.
func (f *Fleet) Add(t Target, weight *int, backup bool) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t = f.split(t)
	g, err := f.oneGroup(t.Pool)
	if err != nil {
		return "", err
	}
	e := &entry{Backend: config.Defaults[config.Backend](), added: true}
	if e.Backup = backup; weight != nil {
		e.Weight = *weight
	}
	e.Address, err = config.BackendAddress(t.Backend)
	if err := errors.Join(err, checkWeight(e.Weight)); err != nil {
		return "", err
	}
	removed := slices.IndexFunc(g.entries, func(old *entry) bool { return old.removed && old.Address == e.Address })
	switch {
	case g.dropped != 0:
		return "", fmt.Errorf("the config no longer has the pool %s", g.name)
	case removed >= 0: // the file's own backend comes back, with its settings
		e = g.entries[removed]
		e.removed, e.word = false, word{weight: weight}
	case slices.ContainsFunc(g.find([]string{e.Address}), match.stays):
		return "", fmt.Errorf("%s already has %s", g.name, e.Address)
	case len(g.entries)-len(g.cfg.Backends) >= maxAdded:
		return "", fmt.Errorf("at most %d backends can be added to a pool; put them in the file", maxAdded)
	default:
		g.entries = append(g.entries, e)
	}
	return g.entriesChanged(e.name() + " was added"), nil
}

func (found match) stays() bool { return found.whole || !found.group.leaving[found.members[0]] }

// Remove takes a backend out of its pool. Its requests have the drain timeout to finish.
func (f *Fleet) Remove(t Target) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	matches, err := f.find(t)
	if err != nil {
		return "", err
	}
	for _, found := range matches {
		if !found.whole && found.stays() {
			return "", fmt.Errorf("%s comes from DNS, which would bring it back; drain it, or remove %s", t.Backend, found.entry.name())
		}
	}
	var lines []string
	for _, found := range matches {
		if g := found.group; found.whole {
			found.entry.removed = true
			g.entries = slices.DeleteFunc(g.entries, func(e *entry) bool { return e.added && e.removed })
			lines = append(lines, g.entriesChanged(found.entry.name()+" was removed"))
		}
	}
	if len(lines) == 0 {
		return "", alreadyRemoved(t)
	}
	return strings.Join(lines, "\n"), nil
}

func alreadyRemoved(t Target) error {
	return fmt.Errorf("%s has been removed and is finishing its requests", t.Backend)
}

func (g *group) entriesChanged(what string) (message string) {
	g.fleet.record(status.Event{Level: status.Info, Pool: g.name, Message: what})
	g.followNames()
	g.reconcile(clock.Now())
	return g.name + ": " + what
}

// Rollout returns the progress of a pool's rollout.
func (f *Fleet) Rollout(poolName string) (*status.Rollout, error) {
	return f.steer(poolName, func(*pool.Pool, clock.Instant) error { return nil })
}

// Promote ends a pool's rollout in favour of the new backends.
func (f *Fleet) Promote(poolName string) (string, error) {
	return verdict(f.steer(poolName, (*pool.Pool).Promote))
}

// Abort ends a pool's rollout in favour of the old backends.
func (f *Fleet) Abort(poolName string) (string, error) {
	return verdict(f.steer(poolName, func(p *pool.Pool, now clock.Instant) error { return p.Abort("an operator aborted it", now) }))
}

func verdict(r *status.Rollout, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return r.String(), nil
}

func (f *Fleet) steer(poolName string, act func(*pool.Pool, clock.Instant) error) (*status.Rollout, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	g, err := f.oneGroup(poolName)
	if err != nil {
		return nil, err
	}
	if g.cfg.Rollout == nil {
		return nil, NotFoundError(fmt.Sprintf("the pool %s has no rollout; add [pool.%s.rollout] and reload", g.name, g.name))
	}
	now := clock.Now()
	if err := act(g.pool, now); err != nil {
		return nil, err
	}
	return rolloutStatus(g.pool.Snapshot(now).Rollout), nil
}
