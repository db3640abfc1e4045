package balancer

import (
	"time"

	"github.com/rs/zerolog"

	"lb/pool"
)

// statusClientGone is what logs show for a request whose client left before the answer.
const statusClientGone = 499

// warnings keeps a flood of failing requests from drowning the changes of state
// in the log. The metrics count them all.
var warnings = zerolog.BurstSampler{Burst: 20, Period: time.Second}

// trafficEvent starts a log line about a request or a connection, or returns nil.
func (b *Balancer) trafficEvent(level zerolog.Level) *zerolog.Event {
	if level >= zerolog.WarnLevel && !warnings.Sample(level) {
		return nil
	}
	return b.log.WithLevel(level)
}

// logProblem explains an answer of lb's own. A client's mistake is no news to the operator.
func (x *exchange) logProblem(p *problem) {
	level := zerolog.DebugLevel
	if p.status >= 502 && p.status <= 504 {
		level = zerolog.WarnLevel
	}
	x.event(level).Int("status", p.status).Str("cause", p.kind).Msg(p.text)
}

// logFailure notes a failed attempt, which the client may never notice.
func (x *exchange) logFailure(a *attempt, cause pool.Cause) {
	x.extra().backend = a.lease.Backend()
	x.event(zerolog.DebugLevel).Stringer("cause", cause).Msg("attempt failed")
}

func (x *exchange) logAbort() {
	level, status := zerolog.DebugLevel, int(x.status)
	if x.ending.Blame() == pool.BlameBackend {
		level = zerolog.WarnLevel
	}
	if status == 0 && !x.tcp {
		status = statusClientGone
	}
	x.event(level).Int("status", status).Stringer("cause", x.ending).Msg("exchange cut short")
}

func (x *exchange) event(level zerolog.Level) *zerolog.Event {
	e := x.client.port.balancer.trafficEvent(level)
	if !e.Enabled() {
		return e
	}
	e.Bytes("id", x.appendID(nil)).Str("listener", x.front.Name)
	if method, path := x.requestLine(); len(method) > 0 {
		e.Bytes("method", method).Bytes("path", path[:min(len(path), 256)])
	}
	if x.pool != nil {
		e.Str("pool", x.pool.name)
	}
	if backend := x.lastBackend(); backend != nil {
		e.Str("backend", backend.Address())
	}
	if x.rare != nil {
		e.Err(x.rare.detail)
	}
	return e
}

// lastBackend returns the backend that answered, or else the one that failed last.
func (x *exchange) lastBackend() *pool.Backend {
	switch {
	case x.answer != nil:
		return x.answer.lease.Backend()
	case x.rare != nil:
		return x.rare.backend
	}
	return nil
}
