package nginx

import (
	"net/http"
	"slices"
	"strings"

	"lb/config"
)

// match is the part of a route that says which requests it takes.
type match struct {
	path  string
	exact bool
	when  config.Condition
}

// order lays nginx's search out as a list in which the first match wins. Exact locations
// and patterns end the search, at any depth. A prefix is only what remains if none does.
func (v *server) order(locations []*location, within match) (final, remaining []route) {
	var firm []config.Condition
	var patterns []route
	var prefixes []string
	plain := map[string]bool{}
	for _, loc := range locations {
		if loc.isPrefix() {
			prefixes = append(prefixes, loc.name)
		}
		plain[loc.name] = plain[loc.name] || loc.kind != regexLocation
	}
	slices.Sort(prefixes)
	var nested []route
	for _, loc := range locations {
		switch loc.kind {
		case exactLocation:
			final = append(final, loc.routes(match{loc.name, true, within.when})...)
		case regexLocation:
			m := match{within.path, false, config.All(within.when, config.Test("path", "matches", loc.pattern))}
			inner, rest := v.order(loc.children, m)
			patterns = append(patterns, slices.Concat(inner, rest, loc.routes(m))...)
		default:
			longest := config.Condition("")
			if loc.kind == firmLocation || len(loc.children) > 0 {
				longest = noLongerPrefix(loc.name, prefixes)
			}
			if loc.kind == firmLocation {
				firm = append(firm, config.All(config.Test("path", "starts_with", loc.name), longest))
			}
			inner, rest := v.order(loc.children, match{loc.name, false, config.All(within.when, longest)})
			nested = append(nested, inner...)
			remaining = append(append(remaining, rest...), loc.routes(match{loc.name, false, within.when})...)
		}
		if short, ok := strings.CutSuffix(loc.name, "/"); ok && loc.kind != regexLocation && short != "" && !plain[short] && loc.site().pass != nil {
			plain[short] = true
			final = append(final, loc.slashRedirect().taking(match{short, true, within.when}))
		}
	}
	if notFirm := config.Not(config.Any(firm...)); len(firm) > 0 && v.spend(v.scope.at, len(patterns)*len(firm)) {
		for i := range patterns {
			patterns[i].When = config.All(notFirm, patterns[i].When)
		}
	}
	return slices.Concat(final, nested, patterns), remaining
}

// noLongerPrefix holds for a path under this prefix, unless another of the sorted ones covers more of it.
func noLongerPrefix(prefix string, sorted []string) config.Condition {
	at, _ := slices.BinarySearch(sorted, prefix)
	longer := sorted[at+1:]
	if end := slices.IndexFunc(longer, func(other string) bool { return !strings.HasPrefix(other, prefix) }); end >= 0 {
		longer = longer[:end]
	}
	if len(longer) == 0 {
		return ""
	}
	return config.Not(config.Test("path", "starts_with", longer...))
}

// routes are the location's own, after one for the methods that limit_except restricts.
func (loc *location) routes(m match) (routes []route) {
	for _, st := range named(loc.scope.block, "limit_except") {
		methods := strings.Fields(strings.ToUpper(strings.Join(st.args, " ")))
		if slices.Contains(methods, http.MethodGet) {
			methods = append(methods, http.MethodHead)
		}
		others := match{m.path, m.exact, config.All(config.Not(config.Test("method", "==", methods...)), m.when)}
		routes = append(routes, loc.server.newSite(newScope(loc.scope, st), loc).route(nil).taking(others))
	}
	return append(routes, loc.route().taking(m))
}

// slashRedirect answers /x for a proxied location /x/.
func (loc *location) slashRedirect() route {
	s := loc.site()
	r := s.bareRoute()
	r.Redirect = &config.Redirect{To: s.absolute("/", "{path}/{query_string|prefix('?')}"), Status: http.StatusMovedPermanently}
	return r
}

// A route's path is percent-encoded, and a location's is not.
var pathEscapes = strings.NewReplacer("%", "%25", "?", "%3F", "*", "%2A")

func (r route) taking(m match) route {
	switch r.When = m.when; {
	case m.exact:
		r.ExactPath = pathEscapes.Replace(m.path)
	case m.path != "/":
		r.Path = pathEscapes.Replace(m.path)
	}
	return r
}
