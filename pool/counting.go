package pool

import (
	"fmt"

	"lb/internal/clock"
)

// The two optional breakers below count failures as they come, whoever is to blame.

// window counts requests in the current period of error_rate and the one before.
type window struct {
	began    clock.Instant
	requests [2]int
	failures [2]int
}

func (b *Backend) countInWindow(failed bool, now clock.Instant) {
	limits, w := &b.pool.cfg.Breaker, &b.faults.window
	if limits.ErrorRate == 0 {
		return
	}
	if age := now.Sub(w.began); age >= 2*limits.Window {
		*w = window{began: now}
	} else if age >= limits.Window {
		*w = window{began: w.began.Add(limits.Window), requests: [2]int{0, w.requests[0]}, failures: [2]int{0, w.failures[0]}}
	}
	if w.requests[0]++; !failed {
		return
	}
	w.failures[0]++
	// The earlier period counts for as much of it as a sliding window still covers.
	overlap := 1 - float64(now.Sub(w.began))/float64(limits.Window)
	requests := w.requests[0] + int(float64(w.requests[1])*overlap)
	failures := w.failures[0] + int(float64(w.failures[1])*overlap)
	if requests >= limits.MinRequests && failures*100 >= requests*limits.ErrorRate {
		b.eject(failing, fmt.Sprintf("%d of %d requests failed within %s", failures, requests, limits.Window), now)
	}
}

// countFail applies nginx's max_fails, which never takes out a lone server.
func (b *Backend) countFail(now clock.Instant) {
	m, f := &b.member, &b.faults
	if m.MaxFails == 0 || b.out.cause != notEjected || len(b.pool.members) == 1 {
		return
	}
	if now.Sub(f.failedAt) > m.FailTimeout {
		f.fails = 0
	}
	if f.fails, f.failedAt = f.fails+1, now; f.fails >= m.MaxFails {
		b.out.cooldown = m.FailTimeout
		b.takeOut(failing, plural(f.fails, "failure")+" reached max_fails", m.FailTimeout, now)
	}
}
