package config

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// DefaultAdminAddress is the one admin address that lb may give up when it is taken.
const DefaultAdminAddress = "127.0.0.1:8088"

// Admin serves the dashboard at /, the JSON API at /api/ and the metrics at /metrics.
type Admin struct {
	// Address is where the admin server listens. If the default is taken, lb says so and uses a free port.
	Address string `toml:"address" default:"127.0.0.1:8088"`
	// Token authorises changes. Off loopback it is required, and every request but health needs it.
	Token string `toml:"token" secret:"true"`
	// TokenFile holds the token, in place of the token key. A reload reads it again.
	TokenFile string `toml:"token_file" path:"true"`
}

// Health is lb's own health endpoint.
type Health struct {
	// Enabled serves the endpoint.
	Enabled bool `toml:"enabled" default:"true"`
	// Address gives the endpoint an address that serves only it and heartbeats. Default: the admin address.
	Address string `toml:"address"`
	// Path is where it is served. With ?ready it answers for readiness.
	Path string `toml:"path" default:"/health"`
	// Readiness says when lb asks for no new traffic.
	Readiness Readiness `toml:"readiness"`
}

// Readiness says when lb asks for no new traffic. It goes on serving what comes.
type Readiness struct {
	// Allowed is how many requests may be shed for overload in one sampling window.
	Allowed int `toml:"allowed" default:"100"`
	// Sampling is the length of a window.
	Sampling time.Duration `toml:"sampling" default:"5s" min:"10ms"`
	// Unready is how long readiness stays down after a window with too many. Default: twice sampling.
	Unready time.Duration `toml:"unready"`
	// StopDelay is how long a stopping lb goes on accepting clients with readiness down, so that whatever probes it can move away first.
	StopDelay time.Duration `toml:"stop_delay"`
}

// ReadToken returns the configured token, or "" if there is none.
func (a *Admin) ReadToken() (string, error) { return readToken(a.Token, a.TokenFile) }

func (a *Admin) validate(r report) {
	host, ok := r.tcpListenAddress("address", &a.Address)
	ip, _ := netip.ParseAddr(host)
	switch {
	case a.Token != "" && a.TokenFile != "":
		r.errorf("token_file", "set token or token_file, not both")
	case ok && a.Token == "" && a.TokenFile == "" && host != "localhost" && !ip.IsLoopback():
		r.errorf("address", "other hosts can reach %s, so it needs a token or a token_file; to offer only health, set the address under [health] instead", a.Address)
	default:
		r.token(a.Token, a.TokenFile)
	}
}

func (h *Health) validate(r report) {
	if h.Address != "" {
		r.tcpListenAddress("address", &h.Address)
	}
	switch {
	case !strings.HasPrefix(h.Path, "/") || strings.ContainsAny(h.Path, "?#% ") || strings.Contains(h.Path, "//"):
		r.errorf("path", `must be a plain path, such as "/health"`)
	case h.Path == "/metrics" || strings.HasPrefix(h.Path, "/api/") || h.Path == "/":
		_, port, _ := net.SplitHostPort(h.Address)
		if h.Address == "" || port != "0" && strings.HasSuffix(r.config.Admin.Address, ":"+port) {
			r.errorf("path", "the admin server uses %s; choose another path, or another port for health", h.Path)
		}
	}
}

func (r report) tcpListenAddress(key string, address *string) (host string, ok bool) {
	r.listenAddress(key, address)
	if _, unix := UnixPath(*address); unix {
		r.errorf(key, "must be host:port")
		return "", false
	}
	host, port, err := net.SplitHostPort(*address)
	listens := func(l Listener) bool { return l.Address == *address }
	if port != "0" && *address != DefaultAdminAddress && slices.ContainsFunc(r.config.Listeners, listens) {
		r.errorf(key, "a listener has %s", *address)
	}
	return host, err == nil
}
