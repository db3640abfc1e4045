package daemon

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/status"
)

// readiness turns the count of shed requests into a verdict. Only overload
// counts: when a pool is dead, sending the clients to another lb mends nothing.
type readiness struct {
	windowStart  clock.Instant
	shed         map[string]uint64 // by listener address, at windowStart
	unreadyUntil atomic.Int64
}

// sample ends a window, and returns how many requests were shed in it.
func (r *readiness) sample(listeners []status.Listener, cfg *config.Readiness, now clock.Instant) (shed uint64) {
	totals := make(map[string]uint64, len(listeners))
	for _, l := range listeners {
		totals[l.Address] = l.Shed
		shed += l.Shed - min(l.Shed, r.shed[l.Address])
	}
	r.shed, r.windowStart = totals, now
	if shed > uint64(cfg.Allowed) {
		r.unreadyUntil.Store(int64(now.Add(cmp.Or(cfg.Unready, 2*cfg.Sampling))))
	}
	return shed
}

func (r *readiness) overloaded(now clock.Instant) bool {
	return now < clock.Instant(r.unreadyUntil.Load())
}

// Unready says why lb should get no new traffic, or nothing if it should.
func (d *Daemon) Unready() string {
	switch {
	case d.stopping.Load():
		return "stopping"
	case d.readiness.overloaded(clock.Now()):
		return "overloaded"
	}
	return ""
}

func (d *Daemon) sampleReadiness(ctx context.Context) {
	r, reported := &d.readiness, false
	r.windowStart = clock.Now()
	for {
		// A long window is taken in steps, so that a reload can shorten it.
		left := r.windowStart.Add(d.Config().Health.Readiness.Sampling).Sub(clock.Now())
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(left, time.Second)):
		}
		cfg, now := &d.Config().Health.Readiness, clock.Now()
		var shed uint64
		if now.Sub(r.windowStart) >= cfg.Sampling {
			shed = r.sample(d.Balancer.Traffic().Listeners, cfg, now)
		}
		if r.overloaded(now) == reported {
			continue
		}
		event := status.Event{Level: status.Info, Message: "lb is ready again"}
		if reported = !reported; reported {
			event = status.Event{Level: status.Warn, Message: fmt.Sprintf("lb is not ready: it shed %d requests in %v, and %d are allowed", shed, cfg.Sampling, cfg.Allowed)}
		}
		d.Fleet.Record(event)
	}
}
