package pool

import (
	"time"

	"lb/internal/clock"
	"lb/internal/latency"
)

// Snapshot is a pool at one moment.
type Snapshot struct {
	Backends []BackendSnapshot // the members in order, then former members that still have requests
	Eligible int
	Active   int // leases
	Queued   int // requests that wait for capacity
	Held     int // requests that wait for a backend to come up
	Totals
	Rollout *RolloutSnapshot // nil without a rollout
}

// Totals are a pool's counters since it was made.
type Totals struct {
	Retries    uint64             // attempts after a failed one
	Hedges     uint64             // attempts started beside a silent one
	OverBudget uint64             // retries not made for lack of budget
	Denied     [NumReasons]uint64 // requests that got no backend
}

// BackendSnapshot is a backend at one moment.
type BackendSnapshot struct {
	Backend *Backend
	Member  // as configured
	State   State
	Since   clock.Instant // when State last changed
	Health  Health
	Admin   Admin
	Share   int // the weight in force
	Limit   int // the max_concurrent in force
	Active  int // leases
	// Evidence is what the traffic has shown against the backend, in plain words; "" if nothing.
	Evidence string
	// Return is what must happen for the pool to trust the backend again, in plain words; "" if it does.
	Return string
	Counters
}

// Counters are a backend's totals since it joined the pool.
type Counters struct {
	Attempts  uint64 // leases granted
	MaxActive int
	Causes    [NumCauses]uint64 // ended leases, by their first failure, or else Answered
	Retried   uint64            // attempts that failed here and were moved
	Ejections uint64
	Statuses  [6]uint64         // response heads by status/100; 0 is any other
	Latency   latency.Histogram // of response heads
}

// RolloutState is the progress or verdict of a rollout.
type RolloutState string

// The states of a rollout.
const (
	RolloutWaiting    RolloutState = "waiting" // for the new backends to be healthy
	RolloutRunning    RolloutState = "running"
	RolloutPromoted   RolloutState = "promoted"
	RolloutRolledBack RolloutState = "rolled_back"
)

// RolloutSnapshot is a rollout at one moment.
type RolloutSnapshot struct {
	State    RolloutState
	Since    clock.Instant // when the state or step began
	Step     int           // from 1; 0 while waiting
	Steps    []int
	Percent  int    // of the traffic that goes to the new backends
	Text     string // what it waits for, or the verdict with the edit that makes it last
	Old, New SideSnapshot
}

// SideSnapshot is the evidence on one side of a rollout.
type SideSnapshot struct {
	Requests, Failures uint64
	Latency            time.Duration // the mean time to the response head
}
