package pool

import (
	"slices"
	"sync"
	"sync/atomic"

	"lb/config"
	"lb/internal/clock"
)

// Pool chooses backends for requests. It is safe for concurrent use.
//
// One mutex guards a pool, its backends and their leases. A change to a backend
// only marks the roster stale; the next use rebuilds it, so many changes cost one pass.
type Pool struct {
	mu           sync.Mutex
	cfg          *config.Pool
	sequence     uint64 // leases granted; a lease's number orders it among all others
	prompt       uint64 // the latest lease that was answered promptly
	pace         pace
	active       int
	critical     int // the part of active that is critical
	random       uint64
	failing      int           // failures since the last success
	repeatableAt clock.Instant // the last request that could be retried
	doubted      *Backend      // the lagging backend that requests are being sent to test
	rollout      *rollout
	budget       budget
	kinds        *kinds // made on first use
	roster
	queue

	hooks     Hooks
	members   []*Backend
	leaving   []*Backend    // former members that still have leases
	lostAt    clock.Instant // when the pool lost its last backend, or gained one to wait for
	reserving bool
	holding   atomic.Bool
	totals    Totals
}

// New returns a pool with no members. Requests wait for the first ones, as cfg.Hold allows.
func New(cfg *config.Pool, hooks Hooks, now clock.Instant) *Pool {
	return &Pool{cfg: cfg, hooks: hooks, lostAt: now, random: uint64(now), budget: budget{credit: budgetFloor, at: now}}
}

// Configure applies new settings and keeps all state. The settings must not change
// afterwards. The backends and the rollout follow with the next SetMembers.
func (p *Pool) Configure(cfg *config.Pool, now clock.Instant) {
	p.edit(now, func() {
		if cfg.Breaker != p.cfg.Breaker {
			for _, b := range p.members {
				b.out.trialAt = min(b.out.trialAt, now.Add(cfg.Breaker.Cooldown))
			}
		}
		p.cfg = cfg
	})
}

// ReserveForCritical says whether critical requests come to the pool, so that it keeps capacity for them.
func (p *Pool) ReserveForCritical(reserve bool, now clock.Instant) {
	p.edit(now, func() { p.reserving = reserve })
}

// Tick does the work that depends on time alone: drain deadlines and the steps
// of a rollout. Call it a few times a second.
func (p *Pool) Tick(now clock.Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refresh(now)
	for _, b := range p.cutting {
		if now >= b.cutAt {
			b.cutLeases("the drain deadline passed", now)
		}
	}
	if p.rollout != nil {
		p.advanceRollout(now)
	}
	p.dispatch(now)
}

// Holding reports whether requests wait for a backend to come up. It takes no lock.
func (p *Pool) Holding() bool { return p.holding.Load() }

// edit makes a change under the lock and lets waiting requests see it.
func (p *Pool) edit(now clock.Instant, change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed(now)
	p.dispatch(now)
}

func (p *Pool) retriesOn(cause config.RetryCause) bool { return slices.Contains(p.cfg.Retry.On, cause) }

// draw returns a pseudo-random number. The sequence depends only on when the pool was made.
func (p *Pool) draw() uint64 {
	p.random += 0x9e3779b97f4a7c15
	return mix(p.random)
}

// mix is the SplitMix64 finaliser: every bit of x affects every bit of the result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Usable counts the backends that get new requests.
func (p *Pool) Usable(now clock.Instant) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refresh(now)
	return p.serving()
}
