package fleet

import (
	"fmt"

	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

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

// gate lets the synthetics hold the rollout, or end it.
func (g *group) gate(now clock.Instant) {
	if g.cfg.Rollout == nil {
		return
	}
	holds, failed := g.fleet.monitors.Gate(g.name, func() clock.Instant {
		if r := g.pool.Snapshot(now).Rollout; r != nil && r.State == pool.RolloutRunning {
			return r.Since
		}
		return clock.Never
	})
	g.pool.Gate(holds)
	if failed {
		_ = g.pool.Abort(holds, now) // it may have ended already
	}
}

var phases = map[pool.RolloutState]status.Phase{
	pool.RolloutWaiting: status.Waiting, pool.RolloutRunning: status.Shifting,
	pool.RolloutPromoted: status.Promoted, pool.RolloutRolledBack: status.RolledBack,
}

func rolloutStatus(r *pool.RolloutSnapshot) *status.Rollout {
	if r == nil {
		return nil
	}
	side := func(s pool.SideSnapshot) status.Side {
		return status.Side{Requests: s.Requests, Failures: s.Failures, Latency: s.Latency}
	}
	return &status.Rollout{
		Phase: phases[r.State], Since: r.Since.Time(), Reason: r.Text,
		Steps: r.Steps, Step: max(r.Step-1, 0), Percent: r.Percent, Old: side(r.Old), New: side(r.New),
	}
}
