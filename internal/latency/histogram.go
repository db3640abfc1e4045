// Package latency counts durations in fixed buckets.
package latency

import "time"

// Bounds are the buckets' inclusive upper limits. One more bucket takes the rest.
var Bounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond,
	5 * time.Second, 10 * time.Second, time.Minute,
}

// Histogram is a plain value: its owner locks it, and a copy is a snapshot.
type Histogram struct {
	Sum    time.Duration           `json:"sum_ns"` // first, so that it shares a cache line with the usual buckets
	Counts [len(Bounds) + 1]uint64 `json:"counts"`
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	bucket := 0
	for bucket < len(Bounds) && d > Bounds[bucket] {
		bucket++
	}
	h.Counts[bucket]++
	h.Sum += d
}

// Add counts everything that other has counted.
func (h *Histogram) Add(other *Histogram) {
	for bucket, n := range other.Counts {
		h.Counts[bucket] += n
	}
	h.Sum += other.Sum
}

// Count is the number of durations counted.
func (h *Histogram) Count() (n uint64) {
	for _, count := range h.Counts {
		n += count
	}
	return n
}

// Mean is the average duration, or zero when there is none.
func (h *Histogram) Mean() time.Duration {
	return h.Sum / time.Duration(max(h.Count(), 1))
}
