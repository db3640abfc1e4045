package config

import (
	"net/netip"
	"time"
)

// Listener is an address on which lb accepts clients.
type Listener struct {
	// Name labels the listener in routes, logs and metrics. Several listeners may share one. Default: the address.
	Name string `toml:"name"`
	// Address is host:port, :port for every interface, or unix:PATH.
	Address string `toml:"address"`
	// Pool takes the requests that no route matches. Without it they get 404.
	Pool string `toml:"pool"`
	// Mode is the protocol that lb speaks here.
	Mode Mode `toml:"mode" default:"http"`
	// Timeout bounds the waits for a client.
	Timeout ListenerTimeouts `toml:"timeout"`
	// TrustedProxies are the addresses and ranges whose forwarding headers lb believes.
	TrustedProxies []netip.Prefix `toml:"trusted_proxies"`
	// Forwarded says whether lb manages the X-Forwarded-For, -Proto and -Host headers or passes on what the client sent.
	Forwarded Forwarded `toml:"forwarded" default:"set"`
	// MaxConnections stops accepting while this many clients are connected; 0 is no limit.
	MaxConnections int `toml:"max_connections"`
	// Connection rules run once for each new connection. They may count, close, stop, set a variable or choose the pool.
	Connection []Rule `toml:"connection"`
	// Request rules run in order, before a route is chosen.
	Request []Rule `toml:"request"`
	// Response rules run in order, last, on backends' responses and on lb's own.
	Response []Rule `toml:"response"`
	// ErrorPages replace error replies that the route and the pool have no page for.
	ErrorPages []ErrorPage `toml:"error_page"`
	// AccessLogs replace the top-level ones for this listener.
	AccessLogs AccessLogs `toml:"access_log"`
	// Compress compresses the listener's responses. `true` takes the defaults.
	Compress *Compress `toml:"compress"`
}

// ListenerTimeouts bound the waits for a client. Zero is no limit.
type ListenerTimeouts struct {
	// Head is the time a client has to send a whole request head.
	Head time.Duration `toml:"head" default:"10s"`
	// Idle is how long a connection stays open between requests.
	Idle time.Duration `toml:"idle" default:"75s"`
}

// Mode is the protocol of a listener.
type Mode string

// The modes of a listener.
const (
	ModeHTTP Mode = "http"
	ModeTCP  Mode = "tcp"
)

// Values lists the valid modes.
func (Mode) Values() []Mode { return []Mode{ModeHTTP, ModeTCP} }

// Forwarded is a listener's policy on forwarding headers.
type Forwarded string

// The policies on forwarding headers.
const (
	ForwardedSet  Forwarded = "set"
	ForwardedPass Forwarded = "pass"
)

// Values lists the valid policies.
func (Forwarded) Values() []Forwarded { return []Forwarded{ForwardedSet, ForwardedPass} }
