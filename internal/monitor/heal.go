package monitor

import (
	"context"
	"fmt"
	"io"
	"os"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
)

const (
	maxHealing  = 16 // actions at once
	maxDoubling = 6  // of the back-off
)

// chart is a monitor's record of failures and treatment.
type chart struct {
	failures     int           // in a row, since the last action or hold-off
	failingSince clock.Instant // when the first of them ended
	failing      bool          // the last probe failed
	heardAt      clock.Instant // when the last probe began
	upSince      clock.Instant
	attempts     int // since it was last well for reset_after
	heals        uint64
	treating     bool
	nextHeal     clock.Instant
	prognosis    string // why lb is not healing it
}

// examine notes a result, and admits the monitor as a patient if it keeps failing.
func (m *monitor) examine(e healthcheck.Event, now clock.Instant) {
	r := e.Result
	if m.heal == nil || r.Cause == healthcheck.NotProbed || r.Cause == healthcheck.Inconclusive {
		return
	}
	wasFailing := m.failing
	m.heardAt, m.failing = r.At, !r.OK() && r.Cause != healthcheck.Skipped
	if !m.failing {
		if wasFailing {
			m.upSince = now
		}
		if r.OK() && now.Sub(m.upSince) >= m.heal.ResetAfter {
			m.attempts = 0
		}
		m.failures, m.prognosis = 0, ""
		delete(m.set.patients, m)
		return
	}
	if m.treating {
		return
	}
	if m.failures++; m.failures == 1 {
		m.failingSince = now
	}
	if m.failures >= m.spec.Check.Fall && now >= m.nextHeal {
		m.set.patients[m] = true
	}
}

// Tick heals what keeps failing. The owner calls it a few times a second.
func (s *Set) Tick() {
	wards := map[string]*ward{}
	for m := range s.patients {
		w := &ward{heardAt: clock.Never}
		if m.guard != nil {
			pool := m.guard.backend.Pool
			if wards[pool] == nil {
				wards[pool] = s.survey(pool)
			}
			w = wards[pool]
		}
		switch {
		case m.heal == nil:
		case m.guard != nil && m.guard.backend.Withdrawn():
			m.putOff(status.Info, "it is drained or disabled")
		case m.attempts >= m.heal.Attempts:
			m.putOff(status.Error, fmt.Sprintf("lb has given up after attempt %d", m.attempts))
		case w.failing > 1 && 2*w.failing > len(w.members):
			m.putOff(status.Warn, "most of the pool is failing, which points to something that they share")
		case w.heardAt < m.failingSince && len(w.members) > 1:
			w.askAll(m.failingSince) // the others may be failing too, and not know it yet
			continue
		case s.healing >= maxHealing:
			continue
		default:
			m.treat()
		}
		delete(s.patients, m)
	}
}

// ward is the liveness monitors of one pool.
type ward struct {
	members []*monitor
	failing int
	heardAt clock.Instant // every member that is not failing has been probed since then
	asked   bool
}

func (s *Set) survey(pool string) *ward {
	w := &ward{heardAt: clock.Never}
	for g := range s.guards[pool] {
		m := g.monitors.find(kindLiveness, string(kindLiveness))
		if m == nil || g.backend.Withdrawn() {
			continue
		}
		if w.members = append(w.members, m); m.failing {
			w.failing++
		} else {
			w.heardAt = min(w.heardAt, m.heardAt)
		}
	}
	return w
}

func (w *ward) askAll(since clock.Instant) {
	if w.asked {
		return
	}
	w.asked = true
	for _, m := range w.members {
		if !m.failing && m.heardAt < since {
			m.target.ProbeNow()
		}
	}
}

// putOff says, once, why there is no healing. It then takes a fresh run of failures to ask again.
func (m *monitor) putOff(level status.Level, why string) {
	m.failures = 0
	if prognosis := "not healed: " + why; m.prognosis != prognosis {
		m.prognosis = prognosis
		m.record(level, "", "is "+prognosis)
	}
}

// patient is what a healing action is told.
type patient struct {
	Pool    string `json:"pool,omitempty"`
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	Reason  string `json:"reason"`
	Attempt int    `json:"attempt"`
}

func (m *monitor) treat() {
	m.attempts++
	m.heals++
	m.set.healing++
	m.treating, m.failures, m.prognosis = true, 0, fmt.Sprintf("healing attempt %d of %d", m.attempts, m.heal.Attempts)
	m.record(status.Warn, "", "keeps failing: "+m.prognosis)
	heal, who := m.heal, patient{Name: m.name, Address: m.spec.Address, Reason: m.detail, Attempt: m.attempts}
	if m.guard != nil {
		who.Pool, who.Name = m.guard.backend.Pool, m.guard.backend.Name
	}
	// Neither a reload nor lb's exit cuts an action short: half a restart is worse than none.
	go func() {
		r := act(heal, who)
		m.set.host.Locked(func(now clock.Instant) { m.treated(heal, r, now) })
	}()
}

func (m *monitor) treated(heal *config.Heal, r healthcheck.Result, now clock.Instant) {
	m.set.healing--
	m.treating, m.nextHeal = false, now.Add(heal.Backoff<<min(max(m.attempts-1, 0), maxDoubling))
	if m.heartbeat != nil { // a job that was started again needs its whole deadline to report
		m.nextHeal = max(m.nextHeal, now.Add(m.heartbeat.Deadline))
	}
	switch {
	case m.stopped:
	case !r.OK():
		m.prognosis = fmt.Sprintf("healing attempt %d failed: %s", m.attempts, r.Detail)
		m.record(status.Error, "", "could not be healed: "+r.Detail)
	case m.guard != nil:
		m.guard.backend.Check.Restarted()
	}
}

func act(heal *config.Heal, who patient) healthcheck.Result {
	ctx, cancel := context.WithTimeout(context.Background(), heal.Timeout)
	defer cancel()
	if heal.Webhook != "" {
		return post(ctx, heal.Webhook, heal.Headers, who)
	}
	cmd := healthcheck.Command(ctx, heal.Command, who.Address,
		[]string{"LB_POOL=" + who.Pool, "LB_NAME=" + who.Name, fmt.Sprint("LB_ATTEMPT=", who.Attempt)})
	// A file and not a pipe: a server that the command leaves running must be able to write after lb has gone.
	complaints, err := os.CreateTemp("", "lb-heal")
	if err != nil {
		return healthcheck.CommandResult(ctx, cmd.Run(), nil)
	}
	defer os.Remove(complaints.Name())
	defer complaints.Close()
	cmd.Stderr = complaints
	err = cmd.Run()
	output, _ := io.ReadAll(io.NewSectionReader(complaints, 0, 1024))
	return healthcheck.CommandResult(ctx, err, output)
}
