package fleet

import (
	"slices"
	"strconv"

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
