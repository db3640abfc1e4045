package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/status"
)

const maxAdded = 10_000 // in one pool

var errTooManyAdded = fmt.Errorf("at most %d backends can be added to a pool; put them in the file", maxAdded)

func (g *group) full() bool { return len(g.entries)-len(g.cfg.Backends) >= maxAdded }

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
	case g.full():
		return "", errTooManyAdded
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

// Insert adds a backend with settings of its own. If replaced is not empty, it takes that backend's place.
func (f *Fleet) Insert(poolName string, b config.Backend, replaced string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	g, err := f.oneGroup(poolName)
	if err != nil {
		return err
	}
	at := func(address string) int {
		return slices.IndexFunc(g.entries, func(e *entry) bool { return e.Address == address && !e.removed })
	}
	switch old := at(replaced); {
	case b.Address == replaced:
	case at(b.Address) >= 0:
		return fmt.Errorf("%s already has %s, and lb knows a backend by its address", g.name, b.Address)
	case old >= 0:
		g.entries[old] = &entry{Backend: b, added: g.entries[old].added, word: g.entries[old].word}
		g.entriesChanged(b.Name + " was moved to " + b.Address)
	case replaced != "":
		return fmt.Errorf("%s comes from DNS, which decides its address", replaced)
	case g.full():
		return errTooManyAdded
	default:
		g.entries = append(g.entries, &entry{Backend: b, added: true})
		g.entriesChanged(b.Name + " was added")
	}
	return nil
}
