package pool

import (
	"slices"
	"time"
)

const (
	hop           = 100 * time.Microsecond
	probeInterval = 2 * time.Second
)

// server is a simulated backend, with the prober that watches it.
type server struct {
	world   *world
	backend *Backend

	dead, frozen bool
	delay        time.Duration
	failEvery    int     // it answers every nth request with 500
	failChance   float64 // or any request, by chance
	received     int
	inside       []*try
	life         int      // grows when it is killed
	backlog      []func() // what it does when it thaws

	health   Health
	misses   int
	hurrying bool
}

func (s *server) receive(t *try) {
	w := s.world
	if s.dead {
		w.after(hop, func() { t.conclude(Outcome{Cause: Refused}) })
		return
	}
	t.call.runs++
	s.received++
	s.inside = append(s.inside, t)
	t.call.work = t.call.takes()
	o, takes := Outcome{Sent: true, Status: 200}, t.call.work
	if !t.call.cached {
		takes += s.delay
	}
	if t.call.broken || s.failEvery > 0 && s.received%s.failEvery == 0 || w.rand.Float64() < s.failChance {
		o.Cause, o.Status, takes = ServerError, 500, ms
	}
	life := s.life
	s.whenRunning(func() {
		w.after(hop+takes, func() {
			s.whenRunning(func() {
				if life == s.life {
					s.inside = slices.DeleteFunc(s.inside, func(other *try) bool { return other == t })
					t.conclude(o)
				}
			})
		})
	})
}

func (s *server) whenRunning(do func()) {
	if s.frozen {
		s.backlog = append(s.backlog, do)
	} else {
		do()
	}
}

func (s *server) kill() {
	s.dead = true
	s.life++
	for _, t := range s.inside {
		t.call.doomed = t.call.write
		s.world.after(hop, func() { t.conclude(Outcome{Cause: Closed, Sent: true, Reused: !t.fresh}) })
	}
	s.inside = nil
}

// mend ends every fault.
func (s *server) mend() {
	s.dead, s.frozen, s.delay, s.failEvery, s.failChance = false, false, 0, 0, 0
	for _, do := range s.backlog {
		s.world.after(0, do)
	}
	s.backlog = nil
}

func (s *server) probeForever() {
	s.probeSoon()
	s.world.after(probeInterval, s.probeForever)
}

// probeSoon retries a closed port quickly until it opens.
func (s *server) probeSoon() {
	if s.hurrying {
		return
	}
	if s.probe(); s.dead {
		s.hurrying = true
		s.world.after(100*ms, func() { s.hurrying = false; s.probeSoon() })
	}
}

func (s *server) probe() {
	switch {
	case !s.dead && !s.frozen:
		s.misses, s.health = 0, Up
	case s.misses < 2:
		s.misses++
	case s.dead:
		s.health = PortClosed
	default:
		s.health = Unresponsive
	}
	s.backend.SetHealth(s.health, s.world.now)
}
