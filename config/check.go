package config

import (
	"cmp"
	"time"
)

// Check is a probe and its schedule.
type Check struct {
	// Enabled turns probing on. Without it a backend is always up.
	Enabled bool `toml:"enabled" default:"true"`
	Probe
	// Interval is the time from the start of one probe to the start of the next.
	Interval time.Duration `toml:"interval" default:"2s" min:"1ms"`
	// FastInterval replaces interval while a backend is on its way up or down.
	FastInterval time.Duration `toml:"fast_interval"`
	// DownInterval replaces interval while a backend is down.
	DownInterval time.Duration `toml:"down_interval"`
	// InitialDelay is the wait before a new backend's first probe.
	InitialDelay time.Duration `toml:"initial_delay"`
	// Timeout bounds one probe.
	Timeout time.Duration `toml:"timeout" default:"2s" min:"1ms"`
	// Rise is how many passes in a row bring a backend up.
	Rise int `toml:"rise" default:"2" min:"1"`
	// Fall is how many failures in a row take a backend down.
	Fall int `toml:"fall" default:"3" min:"1"`
	// AssumeUp gives a new backend traffic before its first probe. If that probe fails, the backend is down.
	AssumeUp bool `toml:"assume_up"`
	// DrainOn404 makes a 404 from a backend that is up mean "only my sticky clients, please".
	DrainOn404 bool `toml:"drain_on_404"`
}

// Startup is a deep check that must pass before the check proper begins, and
// again after the backend restarts. It has the keys of a check, but timeout
// defaults to 30s, interval to 1s, rise to 1 and fall to 60.
type Startup struct {
	Check
}

func (s *Startup) setDefaults() {
	s.Timeout, s.Interval, s.Rise, s.Fall = 30*time.Second, time.Second, 1, 60
}

// CheckOf returns the check that applies to one of the pool's backends.
func (p *Pool) CheckOf(b *Backend) *Check {
	if IsBuiltin(b.Address) {
		never := p.Check
		never.Enabled = false
		return &never
	}
	return cmp.Or(b.Check, &p.Check)
}

// Agent is a port on which a backend reports its own state, in HAProxy's agent-check protocol.
type Agent struct {
	// Port is where the agent listens.
	Port int `toml:"port" max:"65535"`
	// Host is where the agent runs. Default: the backend's host.
	Host string `toml:"host"`
	// Send is written to the agent before lb reads its line.
	Send string `toml:"send" secret:"true"`
	// Interval is the time between questions.
	Interval time.Duration `toml:"interval" default:"2s" min:"1ms"`
	// Timeout bounds one question.
	Timeout time.Duration `toml:"timeout" default:"2s" min:"1ms"`
}
