package healthcheck

import (
	"fmt"
	"time"

	"lb/internal/clock"
)

// State is what the probes say of a target.
type State uint8

// The states of a target.
const (
	Starting State = iota // no verdict yet, or the startup check has yet to pass
	Up
	Down
	Draining // up, but it answers 404 under drain_on_404: sticky clients only
)

func (s State) String() string { return [...]string{"starting", "up", "down", "draining"}[s] }

func (s State) serves() bool { return s == Up || s == Draining }

// Cause is how a probe ended.
type Cause uint8

// The ways a probe can end.
const (
	NotProbed      Cause = iota
	Passed               // the answer was as expected
	Refused              // the port is closed
	Unreachable          // any other failure to connect
	ConnectTimeout       // no connection in time
	TLSFailed            // the handshake failed
	Timeout              // connected, but no answer in time
	Closed               // the connection ended before the answer did
	Malformed            // the answer is not in the probe's protocol
	BadStatus            // an HTTP, gRPC or exit status that does not pass
	Mismatch             // an expectation does not hold
	TooSlow              // a good answer, later than expect_latency
	Inconclusive         // this process lagged or lacked resources; says nothing of the target
	Skipped              // there was nothing to ask or no news; leaves no trace
)

func (c Cause) String() string {
	return [...]string{
		"not probed", "passed", "refused", "unreachable", "connect timeout", "TLS failed", "timeout",
		"closed", "malformed", "bad status", "mismatch", "too slow", "inconclusive", "skipped",
	}[c]
}

// Result is what one probe got.
type Result struct {
	At      clock.Instant // when the probe began
	Took    time.Duration
	Detail  string // in plain words, such as "HTTP 503" or "connection refused"
	Status  int    // the HTTP status, if one arrived
	Cause   Cause
	Startup bool // it was the startup check

	excess time.Duration // by how much it was TooSlow
}

// OK reports whether the probe passed.
func (r Result) OK() bool { return r.Cause == Passed }

// Within fails a result that passed but took longer than limit. Zero is no limit.
func (r Result) Within(limit time.Duration) Result {
	if r.OK() && limit > 0 && r.Took > limit {
		r.Cause, r.excess = TooSlow, r.Took-limit
		r.Detail = fmt.Sprintf("%s, but after %s; the limit is %s", r.Detail, r.Took.Round(100*time.Microsecond), limit)
	}
	return r
}

// Event follows every probe and every change of state.
type Event struct {
	From, To State
	// Returning is set while the target is out because its port is closed, or is passing its way back from that.
	Returning bool
	// Result is the probe that just ended. Its Cause is NotProbed when something else changed the state.
	Result Result
}

// Status is a target's state and the evidence for it.
type Status struct {
	State   State
	Since   clock.Instant
	Probed  bool // false while the check is disabled or paused
	Startup bool // the startup check is the one that runs
	// Streak is how many probes in a row have spoken against the state, and Needed how many change it.
	Streak, Needed int
	// Passes and Failures count probes; Downs counts changes to Down.
	Passes, Failures, Downs uint64
	// Last is the latest probe that counted.
	Last Result
}
