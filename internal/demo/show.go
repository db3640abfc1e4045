package demo

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"lb/internal/daemon"
	"lb/internal/faulty"
	"lb/internal/status"
)

// cue is a fault of the tour. Its times are in beats: seconds, unless the demo is short.
type cue struct {
	at, lasts int
	backend   int
	fault     faulty.Fault
}

var tour = []cue{
	{at: 2, lasts: 3, backend: 1, fault: faulty.Crash},
	{at: 8, lasts: 4, backend: 2, fault: faulty.Freeze},
}

const (
	// buttonFault is how long a fault from the dashboard lasts.
	buttonFault = 10 * time.Second
	// afterglow is how long rows stay on the screen after the last thing happened.
	afterglow = 3 * time.Second
)

// show plays the tour and the dashboard's faults, and tells what lb and the users make of them.
type show struct {
	options  Options
	backends backends
	users    users

	mu        sync.Mutex // a button is pressed on another goroutine
	screen    screen
	started   time.Time
	beat      time.Duration
	cues      []cue
	faults    int
	lastCause time.Time // the latest start or end of a fault
	lastNews  time.Time
	lastEvent uint64
	invited   bool
}

func newShow(options Options, all backends) *show {
	s := &show{options: options, backends: all, screen: newScreen(options.Out), beat: time.Second, cues: tour}
	if options.For > 0 {
		s.beat = min(s.beat, options.For/time.Duration(tour[1].at))
		s.cues = slices.DeleteFunc(slices.Clone(tour), func(c cue) bool { return s.beats(c.at+c.lasts+2) > options.For })
	}
	return s
}

func (s *show) beats(n int) time.Duration { return time.Duration(n) * s.beat }

func (s *show) run(ctx context.Context, lb *daemon.Daemon) {
	for lb.Status().Pools[0].Eligible < len(s.backends) && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	if s.options.For > 0 {
		time.AfterFunc(s.options.For, end)
	}
	first := lb.Status()
	app := "http://" + first.Listeners[0].Address + "/"
	s.mu.Lock()
	s.screen.closed = end
	s.screen.welcome(app, lb.DashboardURL())
	s.started = time.Now()
	for _, event := range first.Events {
		s.lastEvent = event.ID
	}
	s.mu.Unlock()

	var traffic sync.WaitGroup
	traffic.Go(func() { s.users.visit(ctx, app) })
	for rows, steps := time.Tick(time.Second), time.Tick(20*time.Millisecond); ctx.Err() == nil; {
		select {
		case now := <-rows:
			s.step(lb.Status(), now, true)
		case now := <-steps:
			s.step(lb.Status(), now, false)
		}
	}

	// A request that a fault still holds is counted when that fault ends.
	for _, b := range s.backends {
		_ = b.Set(faulty.None)
	}
	traffic.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	_, total := s.users.take()
	s.screen.summary(total, s.faults, lb.Status().Pools[0].Retries)
}

func (s *show) step(lb status.Status, now time.Time, row bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range lb.Events {
		if event.ID > s.lastEvent {
			s.screen.event(event, event.Time.Sub(s.lastCause))
			s.lastEvent, s.lastNews = event.ID, now
		}
	}
	if row {
		s.row(lb.Pools[0].Backends, now)
		s.play(now)
	} else if s.beat < time.Second {
		s.play(now)
	}
}

func (s *show) row(members []status.Backend, now time.Time) {
	var states [len(names)]status.State
	for _, member := range members {
		if i := slices.Index(names[:], member.Name); i >= 0 {
			states[i] = member.State
		}
	}
	recent, _ := s.users.take()
	calm := len(s.cues) == 0 && now.Sub(s.lastNews) > afterglow && recent.failed+recent.slow == 0 &&
		!slices.ContainsFunc(s.backends, func(b *backend) bool { return !b.mendAt.IsZero() })
	if calm && !s.invited && s.options.For == 0 {
		s.invited = true
		s.screen.invite()
	}
	s.screen.row(now.Sub(s.started), states, recent, calm)
}

// play starts and ends the faults that are due. With the row just drawn, the next one shows a whole second of them.
func (s *show) play(now time.Time) {
	due := now.Add(s.beat / 10)
	for _, b := range s.backends {
		if !b.mendAt.IsZero() && due.After(b.mendAt) {
			words := faultWords[b.Fault()].ends
			if s.set(b, faulty.None, words) == nil { // if its port is in use for a moment, the next beat tries again
				b.mendAt = time.Time{}
			}
		}
	}
	if len(s.cues) > 0 && due.Sub(s.started) >= s.beats(s.cues[0].at) {
		c := s.cues[0]
		s.cues = s.cues[1:]
		_ = s.breakFor(s.backends[c.backend], c.fault, s.beats(c.lasts))
	}
}

func (s *show) breakFor(b *backend, fault faulty.Fault, d time.Duration) error {
	s.faults++
	b.mendAt = time.Now().Add(d)
	return s.set(b, fault, faultWords[fault].begins)
}

func (s *show) set(b *backend, fault faulty.Fault, words string) error {
	s.lastCause, s.lastNews = time.Now(), time.Now()
	err := b.Set(fault)
	if err == nil {
		s.screen.cause(b.name + " " + words)
	}
	return err
}

// pressButton carries out one of the dashboard's buttons.
func (s *show) pressButton(action, address string) (message string, err error) {
	fault := faulty.Fault(action)
	i := slices.IndexFunc(s.backends, func(b *backend) bool { return b.Address() == address || b.name == address })
	if _, known := faultWords[fault]; !known {
		return "", fmt.Errorf("the demo can crash, freeze or slow a backend, but not %q one", action)
	} else if i < 0 {
		return "", fmt.Errorf("%q is not one of the demo's backends", address)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cues = nil // the visitor has taken over
	message = fmt.Sprintf("%s %s. It recovers in %v.", names[i], faultWords[fault].begins, buttonFault)
	return message, s.breakFor(s.backends[i], fault, buttonFault)
}
