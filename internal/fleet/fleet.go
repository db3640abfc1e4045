// Package fleet keeps the pools in step with what the file, DNS, the operator
// and the probes say. It outlives every config, so a reload forgets nothing.
//
// Each change of membership ends in group.reconcile. One mutex guards the
// package's state; requests never take it, since they go straight to a pool.
package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/monitor"
	"lb/pool"
)

const tickInterval = 250 * time.Millisecond

// Fleet is all the pools of a process. It is safe for concurrent use.
type Fleet struct {
	log     zerolog.Logger
	prober  *healthcheck.Prober
	mail    mailbox
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	groups   map[string]*group
	timeline timeline
	monitors *monitor.Set
}

// New returns a fleet with no pools.
func New(log zerolog.Logger) *Fleet {
	ctx, stop := context.WithCancel(context.Background())
	f := &Fleet{log: log, prober: healthcheck.New(), stop: stop, groups: map[string]*group{}}
	f.monitors = f.newMonitors()
	f.mail.arrived = make(chan struct{}, 1)
	f.running.Go(func() { f.run(ctx) })
	return f
}

// Close stops the probes and look-ups.
func (f *Fleet) Close() {
	f.stop()
	f.running.Wait()
	f.mu.Lock()
	flushed := f.monitors.Close()
	for _, g := range f.groups {
		g.entries = nil
		g.followNames()
		for _, m := range g.members {
			m.stopProbes()
		}
	}
	f.mu.Unlock()
	f.prober.Close()
	flushed()
}

// Change is a config that is ready to be committed. Dropping it has no effect.
type Change struct {
	fleet  *Fleet
	cfg    *config.Config
	groups map[string]*group
	plan   *monitor.Plan
}

// Prepare does all that can fail in applying cfg, and changes nothing.
func (f *Fleet) Prepare(cfg *config.Config) (*Change, error) {
	plan, err := monitor.Prepare(cfg)
	if err != nil {
		return nil, err
	}
	c := &Change{fleet: f, cfg: cfg, groups: map[string]*group{}, plan: plan}
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, settings := range cfg.Pools {
		if c.groups[name] = f.groups[name]; c.groups[name] == nil {
			c.groups[name] = newGroup(f, name, settings)
		}
	}
	return c, nil
}

// Pool returns the named pool, the same object from one config to the next, or nil.
func (c *Change) Pool(name string) *pool.Pool {
	if g := c.groups[name]; g != nil {
		return g.pool
	}
	return nil
}

// Commit makes the change.
func (c *Change) Commit() {
	f := c.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	now := clock.Now()
	for name, g := range f.groups {
		if c.groups[name] == nil && g.dropped == 0 {
			g.dropped = now
		}
	}
	f.monitors.Commit(c.plan)
	critical := criticalPools(c.cfg)
	for name, g := range c.groups {
		f.groups[name] = g
		g.pool.ReserveForCritical(critical[name], now)
		g.configure(c.cfg.Pools[name], c.plan, now)
	}
}

// criticalPools are those that a critical route leads to.
func criticalPools(cfg *config.Config) map[string]bool {
	critical := map[string]bool{}
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		if route.Priority != config.PriorityCritical {
			continue
		}
		for j := range cfg.Listeners {
			if l := &cfg.Listeners[j]; len(route.Listeners) == 0 || slices.Contains(route.Listeners, l.Name) {
				critical[cmp.Or(route.Pool, l.Pool)] = true
			}
		}
	}
	return critical
}

func (f *Fleet) sortedGroups() []*group {
	return slices.SortedFunc(maps.Values(f.groups), func(a, b *group) int { return cmp.Compare(a.name, b.name) })
}

// run does the work that time brings, and that the pools leave in the mailbox.
func (f *Fleet) run(ctx context.Context) {
	ticks := time.Tick(tickInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			f.locked(f.tick)
		case <-f.mail.arrived:
			f.locked(f.mail.deliver)
		}
	}
}

func (f *Fleet) locked(work func(now clock.Instant)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work(clock.Now())
}

func (f *Fleet) tick(now clock.Instant) {
	f.monitors.Tick()
	for name, g := range f.groups {
		if gone := g.tick(now); gone {
			delete(f.groups, name)
		}
	}
}

// mailbox carries work out from under a pool's lock, where the fleet's cannot be taken.
type mailbox struct {
	mu      sync.Mutex
	letters []func(now clock.Instant)
	arrived chan struct{}
}

func (m *mailbox) post(letter func(now clock.Instant)) {
	m.mu.Lock()
	m.letters = append(m.letters, letter)
	m.mu.Unlock()
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

func (m *mailbox) deliver(now clock.Instant) {
	m.mu.Lock()
	letters := m.letters
	m.letters = nil
	m.mu.Unlock()
	for _, letter := range letters {
		letter(now)
	}
}
