package config

import "time"

// Pool is a group of backends that serve the same thing.
type Pool struct {
	// Backends are addresses, or tables with an address and options.
	Backends []Backend `toml:"backends"`
	// Balance chooses among the eligible backends.
	Balance Balance `toml:"balance" default:"least-conn"`
	// Hold is how long after losing its last backend the pool makes requests wait.
	Hold time.Duration `toml:"hold" default:"5s"`
	// Timeout bounds the waits for a backend.
	Timeout PoolTimeouts `toml:"timeout"`
	// Check is the probe that keeps a backend in rotation.
	Check Check `toml:"check"`
	// Breaker ejects a backend whose requests fail.
	Breaker Breaker `toml:"breaker"`
}

// Backend is one server, or one name that stands for several.
type Backend struct {
	// Address is host:port or unix:PATH.
	Address string `toml:"address"`
	// Weight is the backend's share of the traffic.
	Weight int `toml:"weight" default:"1"`
	// Backup keeps the backend out of use while any other is eligible.
	Backup bool `toml:"backup"`
}

// PoolTimeouts bound the waits for a backend. Zero is no limit.
type PoolTimeouts struct {
	// Connect bounds one attempt to connect.
	Connect time.Duration `toml:"connect" default:"2s"`
	// Response runs from the end of the request to the response head.
	Response time.Duration `toml:"response" default:"5m"`
	// Stall is how long a body may make no progress.
	Stall time.Duration `toml:"stall" default:"5m"`
	// Tunnel is how long a WebSocket, event stream or TCP connection may be silent.
	Tunnel time.Duration `toml:"tunnel" default:"1h"`
	// Drain is how long requests may go on once their backend is removed or lb is stopping.
	Drain time.Duration `toml:"drain" default:"30s"`
	// Idle is how long lb keeps an unused connection to a backend that sends no Keep-Alive hint.
	Idle time.Duration `toml:"idle" default:"4s"`
}
