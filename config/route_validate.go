package config

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"lb/internal/expr"
)

var hostPattern = LazyRegexp(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$|^\[[0-9a-f:.]+\]$`)

func (t *Route) validate(r report) {
	t.validateMatch(r)
	r.condition("when", t.When, expr.Request)
	r.rules(routeRequestList, t.Request)
	r.rules(responseList, t.Response)
	r.pool("pool", t.Pool)
	r.reply("reply", t.Reply, expr.Request)
	if t.Redirect != nil {
		r.template("redirect", t.Redirect.To, expr.Request)
	}
	if t.Reply != nil && t.Redirect != nil || t.Pool != "" && (t.Reply != nil || t.Redirect != nil) {
		r.errorf("", "has more than one of pool, reply and redirect")
	}
	if t.StripPrefix && t.Path == "" {
		r.errorf("strip_prefix", "needs a `path` to strip")
	}
}

func (t *Route) validateMatch(r report) {
	for i, host := range t.Host {
		if t.Host[i] = routeHost(host); !hostPattern().MatchString(t.Host[i]) {
			r.errorf("host", "%q is not a name such as example.com or *.example.com; leave out any port or path", host)
		}
	}
	r.routePath("path", t.Path)
	r.routePath("exact_path", t.ExactPath)
	if t.Path != "" && t.ExactPath != "" {
		r.errorf("exact_path", "a route has a path or an exact_path, not both")
	}
}

func (r report) routePath(key, path string) {
	switch {
	case path != "" && path[0] != '/':
		r.errorf(key, "must start with /")
	case strings.Contains(path, "?"):
		r.errorf(key, "cannot hold a query; test one with `when`, such as \"query.page == 2\"")
	case key == "path" && strings.HasSuffix(path, "*"):
		r.errorf(key, "is a prefix already, so leave out the *")
	}
}

// routeHost spells a host as clients send it.
func routeHost(host string) string {
	host = strings.ToLower(strings.TrimSpace(host))
	host = strings.TrimPrefix(strings.TrimPrefix(host, "http://"), "https://")
	host = strings.TrimRight(host, "./")
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
		return "[" + host + "]"
	}
	if ascii, err := idna.ToASCII(host); err == nil {
		return ascii
	}
	return host
}

func (f *Fallback) validate(r report) {
	if f.Pool == "" && f.Reply == nil {
		r.errorf("", "needs a pool or a reply")
	}
	r.pool("pool", f.Pool)
	r.reply("reply", f.Reply, expr.Response)
}

// validateRoutes checks the routes against the listeners and each other.
func (c *Config) validateRoutes(r report, byListener [][]int) {
	modes := map[string]Mode{}
	for i := range c.Listeners {
		if l := &c.Listeners[i]; modes[l.Name] != ModeTCP {
			modes[l.Name] = l.Mode
		}
	}
	names := map[string]bool{}
	alive, shadowedBy := c.liveRoutes(byListener)
	for i := range c.Routes {
		t, r := &c.Routes[i], r.at("route", strconv.Itoa(i))
		if names[t.Name] && t.Name != "" {
			r.errorf("name", "another route is named %q", t.Name)
		}
		names[t.Name] = true
		for _, name := range t.Listeners {
			named(r, "listeners", "listener", name, modes)
			if modes[name] == ModeTCP && len(t.Host)+len(t.Path)+len(t.ExactPath) > 0 {
				r.errorf("listeners", "%s is a TCP listener, which sees no host or path", name)
			}
		}
		switch {
		case alive[i]:
		case shadowedBy[i] != 0:
			r.errorf("", "can never match, since route %d takes the same host and path; move it above that one, or remove it", shadowedBy[i])
		case len(t.Listeners) == 0 && len(c.Listeners) > 0:
			r.errorf("", "applies to no listener; a route for a TCP listener must name it in `listeners`")
		}
	}
}

// liveRoutes says which routes can get a request and, counting from 1, which earlier route takes some of each one's.
func (c *Config) liveRoutes(byListener [][]int) (alive []bool, shadowedBy []int) {
	alive, shadowedBy = make([]bool, len(c.Routes)), make([]int, len(c.Routes))
	for _, routes := range byListener {
		takenBy := map[Match]int{}
		for _, i := range routes {
			for _, match := range c.Routes[i].Matches() {
				if by := takenBy[match]; by != 0 {
					shadowedBy[i] = by
				} else if alive[i] = true; c.Routes[i].When == "" {
					takenBy[match] = i + 1
				}
			}
		}
	}
	return alive, shadowedBy
}
