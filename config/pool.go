package config

import "time"

// Pool is a group of backends that serve the same thing.
type Pool struct {
	// Backends are addresses, or tables with an address and options.
	Backends []Backend `toml:"backends"`
	// Balance chooses among the eligible backends.
	Balance Balance `toml:"balance" default:"least-conn"`
	// Hash is the key (client, header.NAME, cookie.NAME, query.NAME, path or a template) that keeps a client on one backend under balance = "hash", and on one side of a rollout. Default for "hash": client.
	Hash Key `toml:"hash"`
	// Cookie keeps a client on the backend that first answered it.
	Cookie *StickyCookie `toml:"cookie"`
	// Backups says how many of the backup backends serve when no other is eligible.
	Backups Backups `toml:"backups" default:"all"`
	// MaxConcurrent limits the requests in the whole pool; the excess queues. 0 is no limit.
	MaxConcurrent int `toml:"max_concurrent"`
	// Queue holds the requests that exceed the pool's or the backends' max_concurrent.
	Queue Queue `toml:"queue"`
	// FailOpen tries the backends anyway when every one of them fails its probes.
	FailOpen bool `toml:"fail_open"`
	// SlowStart is the time in which a recovered or added backend grows to its full share.
	SlowStart time.Duration `toml:"slow_start"`
	// Hold is how long after losing its last backend the pool makes requests wait.
	Hold time.Duration `toml:"hold" default:"5s"`
	// CutWhenDown ends a backend's requests and tunnels as soon as its probes call it down.
	CutWhenDown bool `toml:"cut_when_down"`
	// Protocol is the version of HTTP that the backends speak. gRPC needs "http2".
	Protocol Protocol `toml:"protocol" default:"http1"`
	// TLS makes lb speak TLS to the backends.
	TLS *BackendTLS `toml:"tls"`
	// ProxyProtocol starts each backend connection with a PROXY header. Such a connection serves one request.
	ProxyProtocol ProxyProtocol `toml:"proxy_protocol" default:"off"`
	// KeepAlive reuses HTTP/1 connections to the backends.
	KeepAlive bool `toml:"keep_alive" default:"true"`
	// UnavailableStatus is the answer when no backend is eligible or none accepts a connection. Default: 503 and 502 in that order.
	UnavailableStatus int `toml:"unavailable_status" min:"500" max:"599"`
	// Timeout bounds the waits for a backend.
	Timeout PoolTimeouts `toml:"timeout"`
	// Check is the probe that keeps a backend in rotation.
	Check Check `toml:"check"`
	// Startup is a deep check that must pass first, and again after a restart.
	Startup *Startup `toml:"startup"`
	// Liveness asks whether a backend is alive at all, and can heal it.
	Liveness *Liveness `toml:"liveness"`
	// Heartbeat takes a backend out when it stops reporting to /heartbeat/POOL/BACKEND.
	Heartbeat *Heartbeat `toml:"heartbeat"`
	// Agent asks each backend for its own state and weight.
	Agent *Agent `toml:"agent"`
	// DNS says how names become addresses.
	DNS DNS `toml:"dns"`
	// Breaker ejects a backend whose requests fail.
	Breaker Breaker `toml:"breaker"`
	// Retry says when a failed request goes to another backend.
	Retry Retry `toml:"retry"`
	// Rollout moves the traffic to new backends step by step, and back if they are worse.
	Rollout *Rollout `toml:"rollout"`
	// Request rules run in order, after the listener's and the route's.
	Request []Rule `toml:"request"`
	// Response rules run in order, before the route's and the listener's.
	Response []Rule `toml:"response"`
	// ErrorPages replace error replies that the route has no page for.
	ErrorPages []ErrorPage `toml:"error_page"`
	// Compress compresses the pool's responses. `true` takes the defaults.
	Compress *Compress `toml:"compress"`
}

// Backend is one server, or one name that stands for several.
type Backend struct {
	// Address is host:port or unix:PATH.
	Address string `toml:"address"`
	// Name labels the backend in commands, logs and metrics. Default: the address.
	Name string `toml:"name"`
	// Weight is the backend's share of the traffic. At 0 it serves only the clients that are stuck to it.
	Weight int `toml:"weight" default:"1" max:"65535"`
	// Backup keeps the backend out of use while any other is eligible.
	Backup bool `toml:"backup"`
	// Check replaces the pool's whole check for this backend.
	Check *Check `toml:"check"`
	// Agent replaces the pool's agent for this backend.
	Agent *Agent `toml:"agent"`
	// MaxAddresses is the most addresses that lb takes from a name; 0 is all.
	MaxAddresses int `toml:"max_addresses"`
	// Disabled starts the backend in maintenance, until it is enabled at run time.
	Disabled bool `toml:"disabled"`
	// MaxConcurrent limits the backend's requests; the excess goes elsewhere or queues. 0 is no limit.
	MaxConcurrent int `toml:"max_concurrent"`
	// Cookie is the value that stands for this backend in the pool's cookie. Default: a token that reveals no address.
	Cookie string `toml:"cookie"`
	// MaxFails ejects the backend, as nginx does, after this many failures with no pause of fail_timeout. 0 is off.
	MaxFails int `toml:"max_fails"`
	// FailTimeout is how long max_fails remembers a failure, and how long its ejection lasts.
	FailTimeout time.Duration `toml:"fail_timeout" default:"10s"`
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
