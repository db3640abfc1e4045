// Package status is the one description of a running lb. The JSON API,
// lb status, the metrics and the dashboard all show this value.
//
// Counters only grow and survive reloads; a reader gets a rate from two
// readings. Durations are nanoseconds.
package status

import (
	"time"

	"lb/internal/latency"
)

// Status is lb at one moment.
type Status struct {
	Version string    `json:"version"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	Now     time.Time `json:"now"`
	// Unready says why lb's own readiness check fails; it is empty while lb is ready.
	Unready string `json:"unready,omitempty"`
	// Demo is set by lb demo, whose backends can be made to fail.
	Demo   bool   `json:"demo,omitempty"`
	Config Config `json:"config"`
	Traffic
	Pools    []Pool    `json:"pools,omitempty"`
	Monitors []Monitor `json:"monitors,omitempty"`
	// Events are the latest changes, oldest first.
	Events []Event `json:"events,omitempty"`
	// LatencyBounds are the upper limits of every histogram's buckets but the last.
	LatencyBounds []time.Duration `json:"latency_bounds_ns"`
	// DroppedLogLines counts the lines lost because their output was slow or gone.
	DroppedLogLines uint64 `json:"dropped_log_lines"`
}

// Config is where the running setup came from and how reloads have gone.
type Config struct {
	File          string    `json:"file,omitempty"`
	Loaded        time.Time `json:"loaded"`
	Reloads       uint64    `json:"reloads"`
	FailedReloads uint64    `json:"failed_reloads"`
	// Error is why the latest reload was refused; it is empty after a good one.
	Error string `json:"error,omitempty"`
}

// Traffic is what the balancer counts on the clients' side.
type Traffic struct {
	Listeners []Listener `json:"listeners,omitempty"`
	Routes    []Route    `json:"routes,omitempty"`
	Cache     *Cache     `json:"cache,omitempty"`
	// DroppedAccessLines is the access logs' part of DroppedLogLines.
	DroppedAccessLines uint64 `json:"dropped_access_lines,omitempty"`
}

// Listener is the traffic of one listening address.
type Listener struct {
	Name string `json:"name"`
	// Address is the bound address, with the real port when the config says 0.
	Address string `json:"address"`
	Mode    string `json:"mode"`
	TLS     bool   `json:"tls,omitempty"`
	// Connections are open now; Accepted counts them all.
	Connections int    `json:"connections"`
	Accepted    uint64 `json:"accepted"`
	// Active is the number of requests and tunnels in progress.
	Active    int       `json:"active"`
	Responses Responses `json:"responses"`
	// Shed counts the requests refused for overload, by a route's limit or a pool's queue.
	Shed     uint64            `json:"shed"`
	BytesIn  uint64            `json:"bytes_in"`
	BytesOut uint64            `json:"bytes_out"`
	Latency  latency.Histogram `json:"latency"`
}

// Add counts everything that other has counted.
func (l *Listener) Add(other *Listener) {
	l.Connections += other.Connections
	l.Accepted += other.Accepted
	l.Active += other.Active
	for class, count := range other.Responses {
		l.Responses[class] += count
	}
	l.Shed += other.Shed
	l.BytesIn += other.BytesIn
	l.BytesOut += other.BytesOut
	l.Latency.Add(&other.Latency)
}

// Responses counts by status class: index 2 is 2xx. Index 0 is for exchanges
// without a status, which are TCP connections and requests whose client left.
type Responses [6]uint64

// Total is the count over all classes.
func (r *Responses) Total() (n uint64) {
	for _, count := range r {
		n += count
	}
	return n
}

// Route is what one route's limits have done. Only routes with a limit are listed.
type Route struct {
	// Name is unique among the routes.
	Name          string `json:"name"`
	Pool          string `json:"pool,omitempty"`
	Active        int    `json:"active"`
	MaxConcurrent int    `json:"max_concurrent,omitempty"`
	// Shed counts 503s from max_concurrent, and Limited 429s from rate limits.
	Shed    uint64 `json:"shed"`
	Limited uint64 `json:"limited"`
}

// Cache is the use of the failover cache.
type Cache struct {
	Entries  int    `json:"entries"`
	Bytes    uint64 `json:"bytes"`
	MaxBytes uint64 `json:"max_bytes"`
	Hits     uint64 `json:"hits"`
	Misses   uint64 `json:"misses"`
	// Stale counts the stale copies served because the backends failed.
	Stale uint64 `json:"stale"`
}

// Event is one line of the timeline.
type Event struct {
	// ID rises by one with each event.
	ID      uint64    `json:"id"`
	Time    time.Time `json:"time"`
	Level   Level     `json:"level"`
	Pool    string    `json:"pool,omitempty"`
	Backend string    `json:"backend,omitempty"`
	Monitor string    `json:"monitor,omitempty"`
	// State is the state that the backend or monitor entered, if the event is such a change.
	State State `json:"state,omitempty"`
	// Cut marks the ending of requests at a deadline.
	Cut bool `json:"cut,omitempty"`
	// Message reads on its own: "localhost:3001 is down: connection refused".
	Message string `json:"message"`
}

// Level is how much an event matters.
type Level string

// The levels of events.
const (
	Info  Level = "info"
	Warn  Level = "warn"
	Error Level = "error"
)
