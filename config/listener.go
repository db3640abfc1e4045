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
	// ClientHeader is where a trusted proxy names the client.
	ClientHeader string `toml:"client_header" default:"X-Forwarded-For"`
	// Forwarded says whether lb sets X-Forwarded-For, -Proto, -Host and X-Request-Id, or passes on what the client sent.
	Forwarded Forwarded `toml:"forwarded" default:"set"`
	// ProxyProtocol expects a PROXY header, version 1 or 2, on connections from trusted_proxies and on a Unix socket.
	ProxyProtocol bool `toml:"proxy_protocol"`
	// TLS makes the listener speak TLS.
	TLS *ListenerTLS `toml:"tls"`
	// H2C accepts HTTP/2 without TLS from clients that start with it.
	H2C bool `toml:"h2c" default:"true"`
	// KeepAlive lets an HTTP/1 client send further requests on its connection.
	KeepAlive bool `toml:"keep_alive" default:"true"`
	// MaxConnections stops accepting while this many clients are connected to the listeners of this name; 0 is no limit.
	MaxConnections int `toml:"max_connections"`
	// ReusePort lets another process bind the same address, to take over without a gap.
	ReusePort bool `toml:"reuse_port"`
	// IPv6Only keeps IPv4 clients off a listener on [::].
	IPv6Only bool `toml:"ipv6_only"`
	// SocketMode is the permissions of a Unix socket, such as 0o660. Default: what the umask leaves.
	SocketMode int `toml:"socket_mode" max:"511"`
	// PassDotSegments forwards `.`, `..` and a leading `//` in a path as they came. Otherwise a backend gets the resolved path that routes and rules saw.
	PassDotSegments bool `toml:"pass_dot_segments"`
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
	// Stall is how long a client may hold up a body. Default: the pool's stall timeout.
	Stall time.Duration `toml:"stall"`
	// Hello is how long a TCP listener waits for a TLS hello that it passes through, so that routes can test `tls` and `tls_sni`. Default: it does not look.
	Hello time.Duration `toml:"hello"`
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
