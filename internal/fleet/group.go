package fleet

import (
	"cmp"
	"reflect"
	"slices"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/monitor"
	"lb/internal/status"
	"lb/pool"
)

// group is a pool together with all that decides its members.
type group struct {
	fleet *Fleet
	name  string
	pool  *pool.Pool
	cfg   *config.Pool
	plan  *monitor.Plan // the one that cfg is part of
	// dropped is when a config without this pool came in; zero while it is wanted.
	dropped clock.Instant

	entries  []*entry
	lookups  map[string]*lookup // by the address as written
	answered bool               // a reconcile for new answers is on its way
	// members holds the current ones, and former ones until their requests end.
	members       map[*pool.Backend]*member
	leaving       map[*member]bool
	departed      map[string]status.Counters
	newlyDeparted bool // since forgetDeparted last ran
}

// entry is a backend as the file or the API wrote it. A DNS name stands for several members.
type entry struct {
	config.Backend
	canary bool
	added  bool // by the API
	// What the operator has said lasts until the file changes the entry.
	removed bool
	word
}

// word is what the operator has said of a backend; nil is nothing.
type word struct {
	admin  *pool.Admin
	weight *int
}

func (e *entry) name() string { return cmp.Or(e.Name, e.Address) }

func newGroup(f *Fleet, name string, cfg *config.Pool) *group {
	g := &group{
		fleet: f, name: name, cfg: cfg,
		members: map[*pool.Backend]*member{}, leaving: map[*member]bool{}, departed: map[string]status.Counters{},
	}
	g.pool = pool.New(cfg, pool.Hooks{
		Event: func(e pool.Event) { f.mail.post(func(now clock.Instant) { g.onPoolEvent(e, now) }) },
		Probe: func(b *pool.Backend, cause pool.Cause) { f.mail.post(func(clock.Instant) { g.onDoubt(b, cause) }) },
	}, clock.Now())
	return g
}

// configure takes the file's word, and keeps the operator's on every backend that the file left alone.
func (g *group) configure(cfg *config.Pool, plan *monitor.Plan, now clock.Instant) {
	before := make(map[string]*entry, len(g.entries))
	for _, e := range g.entries {
		before[e.Address] = e
	}
	var entries []*entry
	take := func(backends []config.Backend, canary bool) {
		for _, b := range backends {
			e := before[b.Address]
			if e == nil || !reflect.DeepEqual(e.Backend, b) {
				e = &entry{Backend: b}
			}
			e.Backend, e.canary, e.added = b, canary, false
			entries = append(entries, e)
			delete(before, b.Address)
		}
	}
	take(cfg.Backends, false)
	if cfg.Rollout != nil {
		take(cfg.Rollout.Backends, true)
	}
	for _, e := range g.entries {
		if e.added && before[e.Address] == e {
			entries = append(entries, e)
		}
	}
	g.cfg, g.plan, g.entries, g.dropped = cfg, plan, entries, 0
	g.pool.Configure(cfg, now)
	g.followNames()
	g.reconcile(now)
	g.gate(now)
	g.forgetDeparted()
}

// reconcile makes the pool's members those that the entries and DNS call for.
func (g *group) reconcile(now clock.Instant) {
	var wanted []pool.Member
	var sources []*entry
	taken := make(map[string]bool, len(g.members))
	for _, e := range g.entries {
		for _, m := range g.expand(e) {
			// Two names for one address are one backend, under the first.
			if !taken[m.Address] {
				taken[m.Address] = true
				wanted, sources = append(wanted, m), append(sources, e)
			}
		}
	}
	// Those that go stay until the new ones have their first verdict, or a request in between would find nobody.
	overlap := slices.Clip(wanted)
	var going []*member
	for b, m := range g.members {
		if !taken[b.Address()] && !g.leaving[m] {
			if going = append(going, m); !m.wanted.Canary {
				overlap = append(overlap, m.wanted)
			}
		}
	}
	for i, b := range g.pool.SetMembers(overlap, now)[:len(wanted)] {
		m := g.members[b]
		if m == nil {
			m = &member{group: g, backend: b}
			g.members[b] = m
		}
		m.join(sources[i], &wanted[i], now)
	}
	if len(overlap) > len(wanted) {
		g.pool.SetMembers(wanted, now)
	}
	for _, m := range going {
		m.leave(now)
	}
}

// forgetDeparted drops the counters of names that the config no longer has.
func (g *group) forgetDeparted() {
	g.newlyDeparted = false
	if len(g.departed) == 0 {
		return
	}
	named := map[string]bool{status.AddedName: true}
	for _, e := range g.entries {
		named[e.name()] = true
	}
	for name, counters := range g.departed {
		if !named[name] {
			delete(g.departed, name)
			g.keepCounters(unnamed, &counters)
		}
	}
}

// unnamed keeps counters that belong only in the pool's totals.
const unnamed = ""

func (g *group) keepCounters(name string, counters *status.Counters) {
	sum := g.departed[name]
	sum.Add(counters)
	g.departed[name] = sum
}

// tick reports whether a dropped pool has finished its last request.
func (g *group) tick(now clock.Instant) (gone bool) {
	g.gate(now)
	g.pool.Tick(now)
	if g.dropped != 0 && len(g.entries) > 0 && g.outlived(now) {
		g.entries = nil
		g.followNames()
		g.reconcile(now)
	}
	if g.newlyDeparted {
		g.forgetDeparted()
	}
	return g.dropped != 0 && len(g.entries) == 0 && len(g.members) == 0
}

// outlived reports whether a dropped pool may give up its members. Requests
// that were routed under the old config can still arrive for a moment, or wait in it.
func (g *group) outlived(now clock.Instant) bool {
	if now.Sub(g.dropped) < tickInterval {
		return false
	}
	s := g.pool.Snapshot(now)
	return s.Queued+s.Held == 0 || now >= g.dropped.Deadline(g.cfg.Timeout.Drain)
}
