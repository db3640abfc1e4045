package config

import "time"

// Balance is a way to choose among backends.
type Balance string

// The ways to choose among backends.
const (
	LeastConn  Balance = "least-conn"
	RoundRobin Balance = "round-robin"
)

// Values lists the valid ways.
func (Balance) Values() []Balance { return []Balance{LeastConn, RoundRobin} }

// Breaker ejects a backend whose requests fail.
type Breaker struct {
	// Streak is how many failures in a row eject a backend.
	Streak int `toml:"streak" default:"5"`
	// Cooldown is the wait before a trial request. It grows while trials keep failing.
	Cooldown time.Duration `toml:"cooldown" default:"5s"`
}
