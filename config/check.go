package config

import "time"

// Check is a probe and its schedule.
type Check struct {
	// Path makes the probe an HTTP request. Without it the probe is a TCP connect.
	Path string `toml:"path"`
	// Interval is the time between probes.
	Interval time.Duration `toml:"interval" default:"2s"`
	// Timeout bounds one probe.
	Timeout time.Duration `toml:"timeout" default:"2s"`
	// Rise is how many passes in a row bring a backend up.
	Rise int `toml:"rise" default:"2"`
	// Fall is how many failures in a row take a backend down.
	Fall int `toml:"fall" default:"3"`
}
