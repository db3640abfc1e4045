package config

import "time"

// Balance is a way to choose among backends.
type Balance string

// The ways to choose among backends.
const (
	LeastConn  Balance = "least-conn"
	RoundRobin Balance = "round-robin"
	ByHash     Balance = "hash"
	First      Balance = "first"
	Random     Balance = "random"
)

// Values lists the valid ways.
func (Balance) Values() []Balance { return []Balance{LeastConn, RoundRobin, ByHash, First, Random} }

// Backups says which backup backends serve when no other backend is eligible.
type Backups string

// The choices of backup backends.
const (
	AllBackups  Backups = "all"
	FirstBackup Backups = "first"
)

// Values lists the valid choices.
func (Backups) Values() []Backups { return []Backups{AllBackups, FirstBackup} }

// Priority orders requests when a pool is full. The zero value means PriorityNormal.
type Priority string

// The priorities, from the first served to the first shed.
const (
	PriorityCritical Priority = "critical"
	PriorityNormal   Priority = "normal"
	PriorityLow      Priority = "low"
)

// Values lists the valid priorities.
func (Priority) Values() []Priority { return []Priority{PriorityCritical, PriorityNormal, PriorityLow} }

// Queue holds requests while a pool or all its backends are at their max_concurrent.
type Queue struct {
	// Size is the most requests that wait. Past it the newest request of the lowest priority gets 503.
	Size int `toml:"size" default:"1000" max:"1000000"`
	// Timeout is how long a request waits before it gets 503; 0 is no limit.
	Timeout time.Duration `toml:"timeout" default:"5s"`
	// Reserve is the percentage of the capacity kept for critical requests, if a critical route leads to the pool. Half may be lent to quick requests.
	Reserve int `toml:"reserve" default:"20" max:"99"`
}
