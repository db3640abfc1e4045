package pool

import (
	"sync/atomic"

	"lb/internal/clock"
)

// Backend is a member of a pool. It stays the same object while its address is a member.
// Its probe state, operator state and traffic evidence are separate; condition joins them.
type Backend struct {
	// A healthy request touches two stretches of memory: from the end of faults to the start
	// of lag, and from the end of out to the start of counters. In a large pool each cache
	// line is a miss, so these structs keep their busy fields at those ends.
	faults   faults
	pool     *Pool
	active   int
	limit    int
	class    *class        // its place in a least-conn group, if any
	rank     node[Backend] // among the backends of that class with as many leases
	leases   list[Lease]
	cut      atomic.Bool
	removed  bool
	health   Health
	admin    Admin
	doubt    doubt
	lag      lag
	address  string
	out      ejection
	counters Counters

	labels atomic.Pointer[labels]
	member Member
	index  int    // in the pool's members
	seed   uint64 // for consistent hashing
	stamp  uint64
	weight int
	share  int // weight in tenths, lowered during slow start
	era    int // grows each time the backend comes back

	state     State // as of the last refresh
	since     clock.Instant
	rampFrom  clock.Instant
	restUntil clock.Instant
	cutAt     clock.Instant // 0 for none
	nudgedAt  clock.Instant
	nudgedFor Cause
}

type labels struct{ name, serverName, token string }

// Address is what lb dials. Like Name, ServerName, Token and Cut, it takes no lock.
func (b *Backend) Address() string { return b.address }

// Name is the configured name, or else the address.
func (b *Backend) Name() string { return b.labels.Load().name }

// ServerName is the DNS name that the address came from, if any.
func (b *Backend) ServerName() string { return b.labels.Load().serverName }

// Token stands for the backend in the pool's cookie.
func (b *Backend) Token() string { return b.labels.Load().token }

// Cut reports whether the backend's requests must end now.
func (b *Backend) Cut() bool { return b.cut.Load() }

// SetHealth records the probes' verdict.
func (b *Backend) SetHealth(h Health, now clock.Instant) {
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	was := b.health
	if h == was || b.removed {
		return
	}
	b.health = h
	switch {
	case h.passes() && !was.passes():
		b.cameUp(was, now)
	case was.passes() && !h.passes():
		b.wentDown(now)
	}
	if h == Unresponsive {
		b.rescue(now)
	}
	p.changed(now)
	p.dispatch(now)
}

func (b *Backend) cameUp(was Health, now clock.Instant) {
	// Probes cannot clear a process of failing requests, but a new process starts clean.
	if restarted := was == Starting || was == PortClosed; restarted || b.out.cause != failing {
		b.restore("its probes pass again", now)
		b.faults, b.doubt, b.restUntil = faults{}, doubt{}, 0
	}
	b.beginServing(now)
	if b.admin == Ready {
		b.cut.Store(false)
	}
}

func (b *Backend) wentDown(now clock.Instant) {
	p := b.pool
	b.endRun()
	if p.cfg.CutWhenDown {
		b.cutLeases("its probes call it down", now)
	}
	p.canaryFailed(b, "went down", now)
}

// beginServing starts the slow start, except in a pool that is itself starting.
func (b *Backend) beginServing(now clock.Instant) {
	b.era++
	if b.pool.sequence > 0 {
		b.rampFrom = now
	}
}

// SetAdmin records an operator's or agent's state. Ready cancels CutAt.
func (b *Backend) SetAdmin(a Admin, now clock.Instant) {
	b.pool.edit(now, func() {
		if !b.removed {
			b.setAdmin(a, now)
		}
	})
}

func (b *Backend) setAdmin(a Admin, now clock.Instant) {
	if a == Ready {
		if b.admin == Maintenance {
			b.beginServing(now)
		}
		b.cutAt = 0
		b.cut.Store(false)
	}
	b.admin = a
}

// SetWeight overrides the configured weight; a negative one restores it.
func (b *Backend) SetWeight(weight int, now clock.Instant) {
	b.pool.edit(now, func() {
		if b.weight = weight; weight < 0 {
			b.weight = b.member.Weight
		}
	})
}

// SetLimit overrides the configured max_concurrent; a negative one restores it.
func (b *Backend) SetLimit(limit int, now clock.Instant) {
	b.pool.edit(now, func() {
		if b.limit = limit; limit < 0 {
			b.limit = b.member.MaxConcurrent
		}
	})
}

// CutAt ends the requests that the backend has at the deadline. It then gets no more until SetAdmin(Ready).
func (b *Backend) CutAt(deadline, now clock.Instant) {
	b.pool.edit(now, func() {
		if b.cutAt = deadline; deadline <= now {
			b.cutLeases("an operator asked", now)
		}
	})
}

// condition is "eligible, or why not", before the roster weighs b against the other members.
func (b *Backend) condition(now clock.Instant) State {
	switch {
	case b.removed:
		return StateRemoved
	case b.admin == Maintenance:
		return StateMaintenance
	case b.health == Starting:
		return StateStarting
	case !b.health.passes():
		return StateDown
	case b.admin == Drain || b.health == Stopping || b.weight == 0 || b.Cut():
		return StateDraining
	case b.out.cause != notEjected:
		return StateEjected
	case now < b.restUntil:
		return StateResting
	}
	return StateUp
}

func (b *Backend) full() bool { return b.limit > 0 && b.active >= b.limit }
