package fleet

import (
	"slices"
	"time"

	"github.com/rs/zerolog"

	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

const (
	timelineEvents = 200
	memberEvents   = 10
)

// timeline is the latest events, oldest first.
type timeline struct {
	events []status.Event
	lastID uint64
}

// appendRecent appends, and keeps only the last limit items.
func appendRecent[T any](recent []T, item T, limit int) []T {
	if len(recent) >= limit {
		recent = slices.Delete(recent, 0, 1)
	}
	return append(recent, item)
}

// Record logs an event and puts it on the timeline.
func (f *Fleet) Record(e status.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.record(e)
}

var logLevels = map[status.Level]zerolog.Level{
	status.Info: zerolog.InfoLevel, status.Warn: zerolog.WarnLevel, status.Error: zerolog.ErrorLevel,
}

// record is the one way to the timeline. It returns the event with its id and time.
func (f *Fleet) record(e status.Event) status.Event {
	f.timeline.lastID++
	e.ID, e.Time = f.timeline.lastID, time.Now()
	f.timeline.events = appendRecent(f.timeline.events, e, timelineEvents)
	line := f.log.WithLevel(logLevels[e.Level])
	for _, field := range [][2]string{{"pool", e.Pool}, {"backend", e.Backend}, {"monitor", e.Monitor}, {"state", string(e.State)}} {
		if field[1] != "" {
			line.Str(field[0], field[1])
		}
	}
	line.Msg(e.Message)
	f.monitors.Announce(e)
	return e
}

func (g *group) onPoolEvent(e pool.Event, now clock.Instant) {
	m := g.members[e.Backend]
	switch {
	case e.Kind == pool.EventRemoved: // the last of a member's events, so none finds it gone
		if g.leaving[m] {
			m.departIfIdle(now)
		}
	case e.Backend == nil:
		level := status.Info
		if e.Kind == pool.EventRolledBack {
			level = status.Error
		}
		g.fleet.record(status.Event{Level: level, Pool: g.name, Message: "rollout of " + g.name + ": " + e.Text})
	case m == nil:
	case e.Kind == pool.EventEjected:
		m.record(status.Warn, status.Ejected, withReason("is ejected", e.Text))
	case e.Kind == pool.EventRestored:
		m.record(status.Info, status.Up, withReason("is back in rotation", e.Text))
	case e.Kind == pool.EventResting:
		m.record(status.Info, status.Resting, withReason("is resting", e.Text))
	case e.Kind == pool.EventCut:
		m.recordEvent(status.Event{Level: status.Warn, Cut: true, Message: "had " + e.Text})
	}
}
