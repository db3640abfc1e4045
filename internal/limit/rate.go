package limit

import (
	"time"

	"lb/internal/clock"
)

// Buckets is a token bucket for each key. A bucket is stored as the one moment
// at which it will be full again (the generic cell rate algorithm).
type Buckets struct{ table table }

// Rate is how buckets fill.
type Rate struct {
	// Interval is the time in which a bucket gains a token.
	Interval time.Duration
	// Burst is the size of a bucket, and Queue how many more requests may wait for a token.
	Burst, Queue int
}

// Take takes a token. If ok, the request may go on after wait. If not, it took
// nothing, and wait is the time until another could.
func (b *Buckets) Take(key Key, rate Rate, now clock.Instant) (wait time.Duration, ok bool) {
	s := b.table.lock(key)
	defer s.Unlock()
	c, own := s.get(key, now)
	full := max(c.until, now).Add(rate.Interval)
	wait = full.Sub(now) - time.Duration(rate.Burst)*rate.Interval
	if excess := wait - time.Duration(rate.Queue)*rate.Interval; excess > 0 {
		return excess, false
	}
	s.put(key, cell{until: full}, own, now)
	return max(wait, 0), true
}
