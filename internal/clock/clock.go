// Package clock is monotonic time in eight bytes. State machines take an
// Instant as an argument, so a test can hand them any time it likes.
package clock

import (
	"math"
	"time"
)

// Instant is a point in monotonic time. The zero value is long ago.
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// The origin lies far enough back that zero is older than any window or cooldown.
const headStart = 10 * 365 * 24 * time.Hour

var started = time.Now()

// Now reads the clock.
func Now() Instant { return Instant(headStart + time.Since(started)) }

// Add returns i+d, stopping at Never.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Deadline returns the end of a timeout that starts at i. A timeout of zero never ends.
func (i Instant) Deadline(timeout time.Duration) Instant {
	if timeout == 0 {
		return Never
	}
	return i.Add(timeout)
}

// Time returns the wall-clock time of i, for display.
func (i Instant) Time() time.Time { return time.Now().Add(i.Sub(Now())) }
