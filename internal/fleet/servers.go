package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/pool"
)

// Roster is a pool in the raw terms that HAProxy's interfaces need.
type Roster struct {
	Name   string
	Config *config.Pool
	pool.Snapshot
	Servers []Server
}

// Server is a member, or a name that has no address yet.
type Server struct {
	// Label is the entry's name, numbered from 1 if it may stand for several addresses.
	Label  string
	Target Target
	pool.BackendSnapshot
	Resolved bool
	Check    *config.Check
	Probes   healthcheck.Status
}

// Rosters describes the named pool, or all of them for no name, without lb's own pages.
func (f *Fleet) Rosters(name string) []Roster {
	f.mu.Lock()
	defer f.mu.Unlock()
	groups, _ := f.groupsNamed(name)
	var rosters []Roster
	for _, g := range groups {
		if g.dropped == 0 && !slices.ContainsFunc(g.entries, func(e *entry) bool { return config.IsBuiltin(e.Address) }) {
			rosters = append(rosters, g.roster(clock.Now()))
		}
	}
	return rosters
}

func (g *group) roster(now clock.Instant) Roster {
	r := Roster{Name: g.name, Config: g.cfg, Snapshot: g.pool.Snapshot(now)}
	byEntry := map[*entry][]Server{}
	for _, b := range r.Backends {
		if m := g.members[b.Backend]; m != nil && b.State != pool.StateRemoved {
			byEntry[m.entry] = append(byEntry[m.entry], Server{
				Target: Target{g.name, b.Address}, BackendSnapshot: b, Resolved: true,
				Check: g.cfg.CheckOf(&m.entry.Backend), Probes: m.target.Status(),
			})
		}
	}
	for _, e := range g.entries {
		servers := byEntry[e]
		if len(servers) == 0 && !e.removed {
			servers = []Server{{Check: g.cfg.CheckOf(&e.Backend)}}
			servers[0].Member.Backend, servers[0].Share = e.Backend, e.Weight
		}
		for i, s := range servers {
			if s.Label = e.name(); len(servers) > 1 || e.MaxAddresses > 1 {
				s.Label += strconv.Itoa(i + 1)
			} else {
				s.Target = Target{g.name, e.Address}
			}
			r.Servers = append(r.Servers, s)
		}
	}
	return r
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
	var forced []*pool.Backend
	done, err := f.do(t, fmt.Sprint("was declared ", state), func(m *member, _ clock.Instant) {
		m.target.Force(state)
		forced = append(forced, m.backend)
	})
	// The prober tells the pool from its own goroutine, and the caller's next request must see the change.
	// An agent or a new probe may overrule it, so the wait is bounded.
	want := map[healthcheck.State]pool.Health{healthcheck.Up: pool.Up, healthcheck.Down: pool.Down, healthcheck.Draining: pool.Stopping}[state]
	pending := func(b *pool.Backend) bool { return b.Snapshot(clock.Now()).Health != want }
	for deadline := time.Now().Add(2 * time.Second); slices.ContainsFunc(forced, pending) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return done, err
}

func (f *Fleet) do(t Target, done string, apply func(*member, clock.Instant)) (string, error) {
	return f.order(t, done, "", func(*word) {}, apply)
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
	case len(g.entries)-len(g.cfg.Backends) >= maxAdded:
		return fmt.Errorf("at most %d backends can be added to a pool; put them in the file", maxAdded)
	default:
		g.entries = append(g.entries, &entry{Backend: b, added: true})
		g.entriesChanged(b.Name + " was added")
	}
	return nil
}
