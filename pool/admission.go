package pool

import "lb/internal/clock"

// Admission is the answer to Acquire.
type Admission struct {
	Verdict Verdict
	Reason  Reason        // why the request waits or is denied
	Until   clock.Instant // with Wait: call Acquire again by then, or when woken
}

// Verdict says whether a request has a backend.
type Verdict uint8

// The verdicts of Acquire.
const (
	Granted Verdict = iota
	Wait
	Denied
)

// Reason says why a request has no backend.
type Reason uint8

// The reasons for waiting and for denial.
const (
	NoReason     Reason = iota
	NoBackends          // the pool has no members
	AllStarting         // no backend has passed its first probes
	AllDown             // the probes call every backend down
	AllDisabled         // every backend is draining or in maintenance
	AllEjected          // the breaker has taken every backend
	AllTried            // no backend is left for another attempt
	BackingOff          // the request pauses before it revisits a backend
	AtCapacity          // max_concurrent is reached
	QueueFull           // too many requests wait already
	QueueTimeout        // the request waited too long

	// NumReasons is the length of an array indexed by Reason.
	NumReasons = iota
)

var reasonNames = [NumReasons]string{
	"none", "no_backends", "all_starting", "all_down", "all_disabled", "all_ejected",
	"all_tried", "backing_off", "at_capacity", "queue_full", "queue_timeout",
}

// String returns a name fit for a metric label.
func (r Reason) String() string { return reasonNames[r] }

// Overload reports whether a denial sheds load, as opposed to finding the pool dead.
func (r Reason) Overload() bool { return r >= AtCapacity }
