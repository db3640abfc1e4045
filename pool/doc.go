// Package pool chooses a backend for each request, and judges backends by how
// their requests go. It knows no HTTP, does no I/O and reads no clock.
//
// A request's dealings with a pool are
//
//	Acquire  a lease on a backend, or wait, or be denied
//	Review   the attempt, if it has no answer by ReviewAt
//	Report   its Outcome, and learn whether to deliver it or try again
//	End      the lease, once, after the body
//	Finish   the request, once, on every exit
//
// The pool's owner supplies the members, the probes' verdicts and a regular Tick.
// docs/failover.md explains the decisions. The files, in the order of a request:
//
//	request, lease, queue     the calls above, and waiting
//	roster, place             which backends may be used, in what order of preference
//	group, hash               the ways of balancing
//	retry, budget, review     when a request moves
//	kinds                     what is usual for each kind of request
//	blame, settle, lag        the evidence of failed and of late requests
//	doubt, eject, trial       what follows from it
//	counting                  the optional breakers that only count
//	rollout, compare          moving to a new release
package pool

import "lb/internal/clock"

// Instant is a point in monotonic time.
type Instant = clock.Instant

// Now reads the clock, for the methods that take the time.
func Now() Instant { return clock.Now() }
