package healthcheck

import (
	"context"
	"net"
	"slices"

	"lb/config"
	"lb/internal/clock"
)

// historySize is how many results a target remembers.
const historySize = 20

// Dial opens a connection for a probe, with whatever TLS the backend needs.
type Dial func(ctx context.Context, address, serverName string) (net.Conn, error)

// Spec says what to probe and how. The settings it points to must not change afterwards.
type Spec struct {
	// Address is host:port, or anything else that Dial understands.
	Address string
	// Host is the default Host header. Default: Address.
	Host string
	// ServerName is handed to Dial.
	ServerName string
	// Check keeps the target in rotation. Start from config.Defaults.
	Check *config.Check
	// Startup, if set, must pass first.
	Startup *config.Startup
	// Dial opens connections. Default: plain TCP.
	Dial Dial
	// StartupDial opens the startup check's connections. Default: Dial.
	StartupDial Dial
	// HTTP2 makes HTTP/2 the default version of HTTP probes.
	HTTP2 bool
	// Env is added to the environment of a command probe, as KEY=value.
	Env []string
	// Probe, if set, runs in place of the probe that Check describes.
	Probe func(context.Context) Result
	// Patient suits a target that no request waits for: even a new one is down
	// only after fall failures, and no probe comes sooner than its interval says.
	Patient bool
	// Skip, if set, is asked before each probe whether to leave it out.
	Skip func() bool
	// Waiting, if set, says whether requests are waiting for the target. While they are, a closed
	// port or a target that is still starting is tried every 100 ms. It must take no lock.
	Waiting func() bool
	// Notify hears of every probe and change of state. Calls for one target come
	// in order, from a goroutine of the prober that holds no lock, and never from
	// inside a method of Target. One may still be under way when Stop returns.
	Notify func(Event)
}

func (s *Spec) startup() *config.Check {
	if s.Startup == nil || !s.Startup.Enabled {
		return nil
	}
	return &s.Startup.Check
}

// InitialState is the state in which a new target with this spec begins.
func (s *Spec) InitialState() State { return newMachine(s.Check, s.startup(), 0).state }

// Target is one thing that a Prober probes. Its methods are safe for
// concurrent use and do not wait for I/O.
type Target struct {
	prober *Prober

	// The prober's mutex guards the rest.
	spec     *Spec
	machine  machine
	reported State // the last state that Notify heard of
	status   Status
	history  []Result
	paused   bool
	stopped  bool
	schedule
}

// Update changes the settings. The state, the counters and the history stay.
func (t *Target) Update(spec Spec) {
	t.change(func(now clock.Instant) {
		before := t.machine.active()
		t.spec = &spec
		t.machine.configure(spec.Check, spec.startup(), now)
		if t.began == 0 && before.InitialDelay != t.machine.active().InitialDelay {
			t.notBefore = t.machine.since.Add(t.machine.active().InitialDelay)
		}
	})
}

// Stop ends the probing, and a probe under way.
func (t *Target) Stop() {
	t.change(func(clock.Instant) {
		t.stopped = true
		t.abandon()
	})
}

// ProbeNow asks for a probe at once, or 100 ms after the last one began if that is later.
func (t *Target) ProbeNow() { t.change(func(clock.Instant) { t.asked = true }) }

// PortClosed says that traffic found the port closed. The target is probed at
// once and then quickly until the port opens, and owes its startup check again.
func (t *Target) PortClosed() {
	t.change(func(now clock.Instant) {
		t.asked, t.machine.suspect = true, true
		if !t.machine.deep {
			t.restart(now)
		}
	})
}

// Restarted says that the process is a new one, which owes its startup check again.
func (t *Target) Restarted() { t.change(t.restart) }

func (t *Target) restart(now clock.Instant) {
	if t.machine.startup != nil && !t.paused {
		t.machine.restarted(now)
		t.asked = true
		t.abandon()
	}
}

// Pause stops or resumes the probing. The state stays as it is meanwhile.
func (t *Target) Pause(paused bool) {
	t.change(func(clock.Instant) {
		if t.paused = paused; paused {
			t.abandon()
		}
	})
}

// Force sets the state. Later probes go on from there.
func (t *Target) Force(s State) {
	t.change(func(now clock.Instant) {
		t.machine.enter(s, now)
		t.abandon()
	})
}

// Status returns the state and the counters.
func (t *Target) Status() Status {
	t.prober.mu.Lock()
	defer t.prober.mu.Unlock()
	s, m := t.status, &t.machine
	s.State, s.Since, s.Startup, s.Streak, s.Needed = m.state, m.since, m.deep, m.streak, m.needed()
	s.Probed = t.probes()
	return s
}

// History returns the latest results, oldest first.
func (t *Target) History() []Result {
	t.prober.mu.Lock()
	defer t.prober.mu.Unlock()
	return slices.Clone(t.history)
}

// Strip returns a '+' or '-' for each result in the history that counted.
func (t *Target) Strip() string {
	t.prober.mu.Lock()
	defer t.prober.mu.Unlock()
	strip := make([]byte, 0, historySize)
	for i := range t.history {
		if cause := t.history[i].Cause; cause == Passed {
			strip = append(strip, '+')
		} else if cause != Inconclusive {
			strip = append(strip, '-')
		}
	}
	return string(strip)
}

func (t *Target) probes() bool { return t.machine.active().Enabled && !t.paused && !t.stopped }

func (t *Target) change(edit func(now clock.Instant)) {
	t.prober.mu.Lock()
	defer t.prober.mu.Unlock()
	now := clock.Now()
	edit(now)
	t.prober.plan(t, now)
}

func (t *Target) record(r Result, now clock.Instant) {
	t.machine.observe(r, now)
	switch r.Cause {
	case Skipped:
		return
	case Inconclusive: // only the history shows it
	case Passed:
		t.status.Passes++
		t.status.Last = r
	default:
		t.status.Failures++
		t.status.Last = r
	}
	if len(t.history) == historySize {
		t.history = slices.Delete(t.history, 0, 1)
	}
	t.history = append(t.history, r)
}

// event returns what Notify has yet to hear.
func (t *Target) event(r Result) Event {
	e := Event{From: t.reported, To: t.machine.state, Returning: t.machine.returning(), Result: r}
	t.reported = e.To
	if e.To == Down && e.From != Down {
		t.status.Downs++
	}
	return e
}
