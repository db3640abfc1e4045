package pool

import "lb/internal/clock"

// Hooks tell a pool's owner what happens. Each is optional. They run under
// the pool's lock, so they must neither block nor call a method that locks it.
type Hooks struct {
	// Event reports a change that the pool decided on itself.
	Event func(Event)
	// Probe asks for a probe of b now: a connect to it failed with this cause,
	// or requests have begun to wait for its port (Refused) or its start (Answered).
	// Calls for one backend are at least 50 ms apart, except for the first Refused after another cause.
	Probe func(b *Backend, cause Cause)
}

// Event is a change that a pool decided on itself.
type Event struct {
	Kind    EventKind
	At      clock.Instant
	Backend *Backend // nil for a rollout's events
	Text    string   // what happened and why, in plain words
}

// EventKind sorts events.
type EventKind string

// The kinds of event.
const (
	EventEjected    EventKind = "ejected"
	EventRestored   EventKind = "restored"
	EventResting    EventKind = "resting"
	EventCut        EventKind = "cut"     // requests were ended at a deadline
	EventRemoved    EventKind = "removed" // a former member's last request has ended
	EventStep       EventKind = "rollout_step"
	EventPromoted   EventKind = "rollout_promoted"
	EventRolledBack EventKind = "rollout_rolled_back"
)

func (p *Pool) emit(kind EventKind, b *Backend, text string, now clock.Instant) {
	if p.hooks.Event != nil {
		p.hooks.Event(Event{Kind: kind, At: now, Backend: b, Text: text})
	}
}

func (p *Pool) nudge(b *Backend, cause Cause, now clock.Instant) {
	// A closed port may be the only sign of a restart, so no other failure may hide it.
	news := cause == Refused && b.nudgedFor != Refused
	if p.hooks.Probe != nil && (news || now.Sub(b.nudgedAt) >= portRetry) {
		b.nudgedAt, b.nudgedFor = now, cause
		p.hooks.Probe(b, cause)
	}
}
