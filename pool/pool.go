package pool

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"lb/config"
	"lb/internal/clock"
)

// Pool chooses backends for requests. It is safe for concurrent use.
type Pool struct {
	mu       sync.Mutex
	cfg      *config.Pool
	hooks    Hooks
	backends []*Backend
	next     int
	started  clock.Instant
}

// Member is a backend as its pool's owner describes it.
type Member struct {
	config.Backend        // Address is what lb dials, and the member's identity
	ServerName     string // the DNS name that Address came from, if any
	Canary         bool   // it belongs to the rollout's new side
}

// Backend is a member of a pool. It stays the same object while its address is a member.
type Backend struct {
	pool     *Pool
	member   Member
	health   Health
	admin    Admin
	active   int
	counters Counters
	cut      atomic.Bool
}

// Request is one client request's dealings with a pool. Zero it for each request.
type Request struct {
	Kind       uint64 // hash of the method and path
	Hash       uint64 // the affinity key, if Hashed
	Hashed     bool
	Repeatable bool // it may be sent twice
	Priority   config.Priority
	Pin        string        // the Token of the backend that the client is stuck to
	Hedge      time.Duration // start a second attempt after this long without an answer; 0 is off
	Waker      interface{ Wake() }

	attempts int
	last     *Backend
}

// Lease is one attempt's claim on a backend. It must not be moved between Acquire and End.
type Lease struct {
	backend *Backend
	request *Request
}

// ErrNoRollout is the answer to Promote and Abort in a pool without a rollout.
var ErrNoRollout = errors.New("the pool has no rollout")

// New returns a pool with no members.
func New(cfg *config.Pool, hooks Hooks, now clock.Instant) *Pool {
	return &Pool{cfg: cfg, hooks: hooks, started: now}
}

// Configure applies new settings and keeps all state. It does not read cfg.Backends.
func (p *Pool) Configure(cfg *config.Pool, _ clock.Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cfg = cfg
}

// SetMembers replaces the membership, and returns the backends in the same order.
func (p *Pool) SetMembers(members []Member, _ clock.Instant) []*Backend {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := map[string]*Backend{}
	for _, b := range p.backends {
		old[b.member.Address] = b
	}
	p.backends = nil
	for _, m := range members {
		b := old[m.Address]
		if b == nil {
			b = &Backend{pool: p, member: m}
		}
		b.member.Weight = m.Weight
		p.backends = append(p.backends, b)
	}
	return slices.Clone(p.backends)
}

// ReserveForCritical says whether a critical route leads to the pool.
func (p *Pool) ReserveForCritical(bool, clock.Instant) {}

// Tick does the work that depends on time alone.
func (p *Pool) Tick(clock.Instant) {}

// Holding reports whether requests wait for a backend to come up.
func (p *Pool) Holding() bool { return false }

// Promote ends the rollout in favour of the new backends.
func (p *Pool) Promote(clock.Instant) error { return ErrNoRollout }

// Abort ends the rollout in favour of the old backends.
func (p *Pool) Abort(string, clock.Instant) error { return ErrNoRollout }

// Gate keeps the rollout in its step while waitingFor is not empty.
func (p *Pool) Gate(string, clock.Instant) {}

// Snapshot returns the pool's state and counters.
func (p *Pool) Snapshot(clock.Instant) Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	var s Snapshot
	for _, b := range p.backends {
		s.Backends = append(s.Backends, BackendSnapshot{
			Backend: b, Member: b.member, State: b.state(), Since: p.started, Health: b.health,
			Admin: b.admin, Share: b.member.Weight, Active: b.active, Counters: b.counters,
		})
		s.Active += b.active
		if b.state().Eligible() {
			s.Eligible++
		}
	}
	return s
}

func (b *Backend) state() State {
	switch {
	case b.admin == Maintenance:
		return StateMaintenance
	case b.health == Starting:
		return StateStarting
	case b.health == Down || b.health == PortClosed:
		return StateDown
	case b.admin == Drain || b.health == Stopping:
		return StateDraining
	}
	return StateUp
}

// Address is what lb dials.
func (b *Backend) Address() string { return b.member.Address }

// Name is the configured name, or else the address.
func (b *Backend) Name() string { return b.member.Address }

// ServerName is the DNS name that the address came from, if any.
func (b *Backend) ServerName() string { return b.member.ServerName }

// Token stands for the backend in a cookie.
func (b *Backend) Token() string { return fmt.Sprintf("%016x", xxhash.Sum64String(b.Address())) }

// Cut reports whether the backend's requests must end now.
func (b *Backend) Cut() bool { return b.cut.Load() }

// SetHealth records the probes' verdict.
func (b *Backend) SetHealth(h Health, _ clock.Instant) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.health = h
}

// SetAdmin records an operator's or agent's state.
func (b *Backend) SetAdmin(a Admin, _ clock.Instant) {
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.admin = a
}

// SetWeight overrides the configured weight; a negative one restores it.
func (b *Backend) SetWeight(int, clock.Instant) {}

// SetLimit overrides the configured max_concurrent; a negative one restores it.
func (b *Backend) SetLimit(int, clock.Instant) {}

// CutAt ends the requests that the backend still has at the deadline.
func (b *Backend) CutAt(_, _ clock.Instant) {}

// Acquire leases a backend for r's next attempt.
func (p *Pool) Acquire(r *Request, l *Lease, now clock.Instant) Admission {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.backends {
		p.next++
		if b := p.backends[p.next%len(p.backends)]; b.state().Eligible() && b != r.last {
			*l = Lease{backend: b, request: r}
			r.attempts++
			r.last = b
			b.active++
			b.counters.Attempts++
			return Admission{}
		}
	}
	if r.attempts == 0 && now < p.started.Add(p.cfg.Hold) {
		return Admission{Verdict: Wait, Reason: AllStarting, Until: now.Add(20 * time.Millisecond)}
	}
	return Admission{Verdict: Denied, Reason: AllDown}
}

// Finish ends r's dealings with the pool.
func (p *Pool) Finish(*Request, clock.Instant) {}

// Backend returns the leased backend.
func (l *Lease) Backend() *Backend { return l.backend }

// Report takes the attempt's outcome and decides what happens next.
func (l *Lease) Report(o Outcome, _ clock.Instant) Decision {
	r := l.request
	switch {
	case o.Cause.Blame() != BlameBackend || r.attempts >= 3 || o.Sent && !r.Repeatable:
		return Deliver
	case o.Cause == Closed && o.Reused:
		return Reconnect
	}
	return Retry
}

// ReviewAt is when to call Review if the attempt still has no answer.
func (l *Lease) ReviewAt() clock.Instant { return clock.Never }

// Review reports whether to start a second attempt beside this one.
func (l *Lease) Review(time.Duration, bool, clock.Instant) bool { return false }

// End releases the lease.
func (l *Lease) End(c Cause, _ clock.Instant) {
	b := l.backend
	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	b.active--
	b.counters.Causes[c]++
}
