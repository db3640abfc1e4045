package balancer

import (
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
)

// A client that has closed and one that has only finished sending look alike
// until something is written to them: the first answers with a reset. Every
// response starts with the same bytes, so lb can find out by sending one early.
const (
	// maxProbes is two because the portable I/O sees the reset only at the next write.
	maxProbes = 2
	probeGap  = 50 * time.Millisecond
)

type departure struct {
	probeAt   clock.Instant
	probes    uint8
	sentAhead uint8 // bytes that the next head must leave out
}

// clientLeft reports whether the client is gone, while no response has begun.
func (x *exchange) clientLeft() bool {
	conn := &x.client.conn
	if !conn.HungUp() || conn.Broken() || x.tcp {
		return conn.Broken()
	}
	if x.probes < maxProbes && x.now() >= x.probeAt {
		_ = conn.Write([]byte{http1.Version[x.sentAhead]}) // a failure shows as Broken
		x.sentAhead++
		x.probes++
		x.probeAt = x.now().Add(probeGap)
	}
	return false
}

func (x *exchange) nextProbe() clock.Instant {
	if x.probeAt <= x.now() {
		return clock.Never
	}
	return x.probeAt
}

// leftInBodyAt is when a client that hung up during a silent response counts as
// gone. One that had finished sending before the response began is still reading.
func (x *exchange) leftInBodyAt(a *attempt) clock.Instant {
	if !x.client.conn.HungUp() || x.probes > 0 {
		return clock.Never
	}
	return a.conn.LastActive().Add(2 * probeGap)
}
