package config

import (
	"math"
	"time"

	"lb/internal/expr"
)

// RateLimit is a token bucket for each key.
type RateLimit struct {
	// Rate is how many requests are allowed in each `per`.
	Rate float64 `toml:"rate" max:"1000000000"`
	// Per is the period of `rate`.
	Per time.Duration `toml:"per" default:"1s" min:"1ms" max:"744h"`
	// Burst is how many requests may pass at once. Default: `rate`, rounded up.
	Burst int `toml:"burst" max:"1000000000"`
	// Queue is how many more wait for their turn in place of being refused.
	Queue int `toml:"queue" max:"1000000"`
	// By is the key.
	By Key `toml:"by" default:"client"`
	// Status is the answer to the excess.
	Status int `toml:"status" default:"429" min:"400" max:"599"`
	// Name makes the limits that have it share their buckets.
	Name string `toml:"name"`
}

// Interval is the time in which a bucket gains one request.
func (l *RateLimit) Interval() time.Duration { return max(1, time.Duration(float64(l.Per)/l.Rate)) }

// Capacity is `burst`, or its default.
func (l *RateLimit) Capacity() int {
	if l.Burst == 0 {
		return int(math.Ceil(l.Rate))
	}
	return l.Burst
}

func (l *RateLimit) validate(r report) {
	const year = 365 * 24 * time.Hour
	switch {
	case l.Rate == 0:
		r.errorf("rate", "must be above 0")
	case float64(l.Capacity()+l.Queue)*float64(l.Per)/l.Rate > float64(10*year):
		r.errorf("rate", "is so low that the burst would take over ten years to refill")
	}
	r.key("by", l.By, expr.Request)
}

// ConcurrencyLimit bounds the requests in flight for each key.
type ConcurrencyLimit struct {
	// Max is how many requests may be in flight.
	Max int `toml:"max" min:"1"`
	// By is the key.
	By Key `toml:"by" default:"client"`
	// Status is the answer to the excess.
	Status int `toml:"status" default:"429" min:"400" max:"599"`
	// Name makes the limits that have it share their counts.
	Name string `toml:"name"`
}

func (l *ConcurrencyLimit) validate(r report) {
	if l.Max == 0 {
		r.errorf("max", "must be at least 1")
	}
	r.key("by", l.By, expr.Request)
}

// Counter keeps a number for each key. A `count` rule adds to it, and conditions read it.
type Counter struct {
	// Counts is what the number is.
	Counts Counted `toml:"counts" default:"rate"`
	// Period is the window of a rate, or how long a total outlives its last use.
	Period time.Duration `toml:"period" default:"10s" min:"1ms" max:"744h"`
}

// Counted is what a counter counts.
type Counted string

// What a counter can count.
const (
	CountRate   Counted = "rate"   // counts in the last period
	CountErrors Counted = "errors" // counted requests that got a 4xx in the last period
	CountTotal  Counted = "total"  // all counts, until the key rests for a period
	CountOpen   Counted = "open"   // counted requests or connections that have not ended
)

// Values lists what a counter can count.
func (Counted) Values() []Counted { return []Counted{CountRate, CountErrors, CountTotal, CountOpen} }

// Count adds one to a counter.
type Count struct {
	// Counter names a `[counter.NAME]`.
	Counter string `toml:"counter"`
	// By is the key.
	By Key `toml:"by" default:"client"`
}

func (c *Count) fromString(counter string) { c.Counter = counter }
