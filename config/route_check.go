package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"lb/internal/expr"
	"lb/internal/urlpath"
)

// Serves says whether the route applies to a listener.
func (t *Route) Serves(l *Listener) bool {
	return slices.Contains(t.Listeners, l.Name) || len(t.Listeners) == 0 && l.Mode != ModeTCP
}

// Match is one host and path that a route stands for.
type Match struct {
	Host  string // empty for any
	Path  string // normalised; empty for any
	Exact bool
}

// Matches lists what the route matches, leaving `when` aside.
func (t *Route) Matches() []Match {
	match := Match{Exact: t.ExactPath != ""}
	if path := t.Path + t.ExactPath; match.Exact || len(path) > 1 {
		// A letter after a prefix keeps "/." the start of a name such as /.git.
		if !match.Exact {
			path += "x"
		}
		clean, _ := urlpath.Normalise(nil, []byte(path))
		if match.Path = string(clean); !match.Exact {
			match.Path = strings.TrimSuffix(match.Path, "x")
		}
	}
	if len(t.Host) == 0 {
		return []Match{match}
	}
	matches := make([]Match, len(t.Host))
	for i, host := range t.Host {
		match.Host = host
		matches[i] = match
	}
	return matches
}

var hostPattern = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$|^\[[0-9a-f:.]+\]$`)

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
		if t.Host[i] = routeHost(host); !hostPattern.MatchString(t.Host[i]) {
			r.errorf("host", "%q is not a name such as example.com or *.example.com; leave out any port or path", host)
		}
	}
	for key, path := range map[string]string{"path": t.Path, "exact_path": t.ExactPath} {
		switch {
		case path != "" && path[0] != '/':
			r.errorf(key, "must start with /")
		case strings.Contains(path, "?"):
			r.errorf(key, "cannot hold a query; test one with `when`, such as \"query.page == 2\"")
		case key == "path" && strings.HasSuffix(path, "*"):
			r.errorf(key, "is a prefix already, so leave out the *")
		}
	}
	if t.Path != "" && t.ExactPath != "" {
		r.errorf("exact_path", "a route has a path or an exact_path, not both")
	}
	for _, name := range t.Listeners {
		var names []string
		for i := range r.config.Listeners {
			l := &r.config.Listeners[i]
			names = append(names, l.Name)
			if l.Name == name && l.Mode == ModeTCP && len(t.Host)+len(t.Path)+len(t.ExactPath) > 0 {
				r.errorf("listeners", "%s is a TCP listener, which sees no host or path", name)
			}
		}
		if !slices.Contains(names, name) {
			r.unknown("listeners", "listener", name, names)
		}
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

// validateRouteOrder refuses a route whose every request an earlier route takes.
func (c *Config) validateRouteOrder(r report) {
	type place struct {
		listener string
		Match
	}
	takenBy, names := map[place]int{}, map[string]bool{}
	for i := range c.Routes {
		t, r := &c.Routes[i], r.at("route", strconv.Itoa(i))
		if names[t.Name] && t.Name != "" {
			r.errorf("name", "another route is named %q", t.Name)
		}
		names[t.Name] = true
		alive, earlier, matches := false, 0, t.Matches()
		for j := range c.Listeners {
			if !t.Serves(&c.Listeners[j]) {
				continue
			}
			for _, match := range matches {
				at := place{c.Listeners[j].Name, match}
				if by := takenBy[at]; by != 0 {
					earlier = by
				} else if alive = true; t.When == "" {
					takenBy[at] = i + 1
				}
			}
		}
		switch {
		case alive:
		case earlier != 0:
			r.errorf("", "can never match, since route %d takes the same host and path; move it above that one, or remove it", earlier)
		case len(t.Listeners) == 0 && len(c.Listeners) > 0:
			r.errorf("", "applies to no listener; a route for a TCP listener must name it in `listeners`")
		}
	}
}
