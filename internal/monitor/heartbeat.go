package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
)

// ErrUnknownHeartbeat answers a wrong name and a wrong token alike, so that names cannot be fished for.
var ErrUnknownHeartbeat = errors.New("no heartbeat has this name and token; send Authorization: Bearer TOKEN")

// pulse is what lb knows of a heartbeat.
type pulse struct {
	lastBeat clock.Instant // zero before the first
	// The deadline runs from beatDue: the last beat or lb's own start, moved on by any time for which lb was stalled.
	beatDue  clock.Instant
	listened clock.Instant
}

// listenEvery is how often a heartbeat's deadline is looked at.
func listenEvery(h *config.Heartbeat) time.Duration { return min(h.Deadline/10, 10*time.Second) }

func (p *Plan) heartbeat(name string, h *config.Heartbeat) setup {
	return setup{kind: kindHeartbeat, name: name, heartbeat: h, spec: healthcheck.Spec{Check: schedule(listenEvery(h), time.Minute, 1, 1)}}
}

func (m *monitor) listenForBeats(context.Context) (r healthcheck.Result) {
	m.set.host.Locked(func(now clock.Instant) {
		if stall := now.Sub(m.listened) - 2*listenEvery(m.heartbeat); stall > 0 && m.listened != 0 && m.state != healthcheck.Down {
			m.beatDue = min(now, m.beatDue.Add(stall))
		}
		m.listened = now
		switch silence := now.Sub(m.beatDue); {
		case silence > m.heartbeat.Deadline:
			r.Cause, r.Detail = healthcheck.Mismatch, fmt.Sprintf("no heartbeat for %s; the deadline is %s", status.Brief(silence), status.Brief(m.heartbeat.Deadline))
		case m.lastBeat == 0:
			r.Cause, r.Detail = healthcheck.Skipped, "waiting for the first heartbeat"
		default:
			r.Cause, r.Detail = healthcheck.Passed, "the last heartbeat came at "+m.lastBeat.Time().Format(time.TimeOnly)
		}
	})
	return r
}

// Beat takes a heartbeat for a watch, or for POOL/BACKEND by the backend's
// address or name. The caller's accepts says whether the sender has a token.
func (s *Set) Beat(name string, accepts func(token string) bool, now clock.Instant) error {
	if m := s.own.find(kindHeartbeat, name); m != nil && accepts(s.plan.tokens[m.heartbeat]) {
		m.beat(now)
		return nil
	}
	poolName, backend, _ := strings.Cut(name, "/")
	pool := s.plan.pools[poolName]
	if pool == nil || pool.Heartbeat == nil || !accepts(s.plan.tokens[pool.Heartbeat]) {
		return ErrUnknownHeartbeat
	}
	var found []*Guard
	for g := range s.guards[poolName] {
		if g.backend.Address == backend || g.backend.Name == backend {
			found = append(found, g)
		}
	}
	if len(found) != 1 {
		return fmt.Errorf("%d backends of %s go by %q; use an address as lb status shows it", len(found), poolName, backend)
	}
	found[0].monitors.find(kindHeartbeat, string(kindHeartbeat)).beat(now)
	return nil
}

func (m *monitor) beat(now clock.Instant) {
	m.lastBeat, m.beatDue = now, now
	if m.state != healthcheck.Up {
		m.target.ProbeNow()
	}
}
