package config

import (
	"slices"
	"strings"

	"lb/internal/urlpath"
)

// RoutesByListener gives, for each listener, the indexes of the routes that apply to it.
func (c *Config) RoutesByListener() [][]int {
	byName, web := map[string][]int{}, []int{}
	for i := range c.Listeners {
		l := &c.Listeners[i]
		if byName[l.Name] = append(byName[l.Name], i); l.Mode != ModeTCP {
			web = append(web, i)
		}
	}
	lists := make([][]int, len(c.Listeners))
	add := func(route int, listeners []int) {
		for _, i := range listeners {
			lists[i] = append(lists[i], route)
		}
	}
	for route := range c.Routes {
		if len(c.Routes[route].Listeners) == 0 {
			add(route, web)
		}
		for _, name := range distinct(c.Routes[route].Listeners) {
			add(route, byName[name])
		}
	}
	return lists
}

// Caches reports whether any route caches.
func (c *Config) Caches() bool {
	return slices.ContainsFunc(c.Routes, func(r Route) bool { return r.Cache != nil })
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

// covers says that m matches every request that other does.
func (m Match) covers(other Match) bool {
	suffix, wild := strings.CutPrefix(m.Host, "*")
	hosts := m.Host == "" || m.Host == other.Host || wild && strings.HasSuffix(other.Host, suffix)
	if m.Exact {
		return hosts && other.Exact && m.Path == other.Path
	}
	return hosts && strings.HasPrefix(other.Path, m.Path)
}
