// Package monitor has the health checks beyond the one that keeps a backend in
// rotation: liveness with healing, agents, heartbeats, watches and synthetics,
// and the webhooks that hear of their changes.
//
// Each monitor is a healthcheck.Target, so all share one schedule and one state
// machine. The package has no lock for its state: every call is made under the
// owner's, and work that ends elsewhere comes back through Host.Locked.
package monitor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
)

// Host is what a Set needs from its owner.
type Host struct {
	Prober *healthcheck.Prober
	Log    zerolog.Logger
	// Locked runs work under the owner's lock.
	Locked func(work func(now clock.Instant))
	// Record puts an event on the timeline. It is called under the lock.
	Record func(status.Event)
}

// Set is all the monitors of a process. It outlives every config.
type Set struct {
	host     Host
	plan     *Plan
	own      monitors                   // the watches, and the synthetics that visit a URL
	guards   map[string]map[*Guard]bool // by pool
	patients map[*monitor]bool          // those that are due for healing
	healing  int                        // actions under way
	webhooks []*webhook
}

// New returns a set with no monitors.
func New(host Host) *Set {
	return &Set{host: host, plan: &Plan{}, guards: map[string]map[*Guard]bool{}, patients: map[*monitor]bool{}}
}

// Commit adopts a plan. The owner then calls Guard for each backend.
func (s *Set) Commit(plan *Plan) {
	s.plan = plan
	var wanted []setup
	for name, watch := range plan.watches {
		wanted = append(wanted, plan.watch(name, watch))
	}
	for name, synthetic := range plan.synthetics {
		if synthetic.URL != "" {
			wanted = append(wanted, plan.siteVisit(name, synthetic))
		}
	}
	s.own = s.sync(s.own, wanted, nil)
	s.syncWebhooks(plan.webhooks)
	for pool, guards := range s.guards {
		if plan.pools[pool] == nil {
			for g := range guards {
				g.Stop()
			}
		}
	}
}

// Close stops the watches and gives the webhooks a moment to deliver what is queued.
func (s *Set) Close() (wait func()) {
	s.own = s.sync(s.own, nil, nil)
	webhooks := s.webhooks
	s.syncWebhooks(nil)
	return func() {
		for _, w := range webhooks {
			<-w.done
		}
	}
}

// Status describes every monitor, in a stable order.
func (s *Set) Status() []status.Monitor {
	all := s.own.status()
	for _, pool := range slices.Sorted(maps.Keys(s.guards)) {
		byAddress := func(a, b *Guard) int { return cmp.Compare(a.backend.Address, b.backend.Address) }
		for _, g := range slices.SortedFunc(maps.Keys(s.guards[pool]), byAddress) {
			all = append(all, g.Status()...)
		}
	}
	for _, w := range s.webhooks {
		all = append(all, w.status())
	}
	return all
}
