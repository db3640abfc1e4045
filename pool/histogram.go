package pool

import (
	"math/bits"
	"time"
)

// Buckets is the number of buckets in a Histogram. The last has no upper bound.
const Buckets = 19

const firstBound = 250 * time.Microsecond

// Histogram counts durations in buckets that double from 250 µs to 33 s.
type Histogram struct {
	Sum    time.Duration
	Counts [Buckets]uint64 // not cumulative
}

// BucketBound returns the longest duration in bucket i, for i below Buckets-1.
func BucketBound(i int) time.Duration { return firstBound << i }

// Observe counts d.
func (h *Histogram) Observe(d time.Duration) {
	h.Sum += d
	h.Counts[bucket(d)]++
}

func bucket(d time.Duration) int {
	return min(bits.Len64(uint64(max(d-1, 0)/firstBound)), Buckets-1)
}
