package nginx

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"lb/config"
)

type locationKind int

const (
	prefixLocation locationKind = iota
	// firmLocation is "^~": a prefix that keeps patterns from being tried.
	firmLocation
	exactLocation
	regexLocation
	namedLocation
)

type location struct {
	server        *server
	scope         *scope
	kind          locationKind
	name, pattern string
	children      []*location
	// implicit marks the location that stands for a server without "location /".
	implicit bool

	ownSite *site
}

func (loc *location) isPrefix() bool { return loc.kind == prefixLocation || loc.kind == firmLocation }

func (loc *location) site() *site {
	if loc.ownSite == nil {
		loc.ownSite = loc.server.newSite(loc.scope, loc)
	}
	return loc.ownSite
}

func (loc *location) route() route { return loc.site().route(named(loc.scope.block, scriptNames...)) }

// readLocations returns the locations in a block: prefixes longest first, and the others in file order.
func (v *server) readLocations(parent *scope) (locations []*location) {
	seen := map[string]bool{}
	for _, st := range named(parent.block, "location") {
		loc := v.newLocation(newScope(parent, st))
		loc.children = v.readLocations(loc.scope)
		key := loc.name
		if loc.kind == exactLocation {
			key = "=" + key
		}
		switch {
		case loc.kind != regexLocation && seen[key]:
			st.failf("%q is there twice", loc.name)
		case loc.kind == namedLocation:
			v.named[loc.name] = loc
		case loc.kind != regexLocation && !canBePath(loc.name):
			st.ignored("no path can match %q", loc.name)
		default:
			locations = append(locations, loc)
		}
		seen[key] = seen[key] || loc.kind != regexLocation
	}
	length := func(loc *location) int {
		if loc.isPrefix() {
			return len(loc.name)
		}
		return many
	}
	slices.SortStableFunc(locations, func(a, b *location) int { return cmp.Compare(length(b), length(a)) })
	return locations
}

func canBePath(name string) bool {
	return strings.HasPrefix(name, "/") && path.Clean(name+"x") == name+"x"
}

var modifier = regexp.MustCompile(`^(=|\^~|~\*|~)?`)

func (v *server) newLocation(sc *scope) *location {
	mark := modifier.FindString(sc.args[0])
	loc := &location{server: v, scope: sc, name: sc.args[0][len(mark):]}
	if len(sc.args) == 2 {
		if loc.name != "" {
			sc.unknown("modifier", sc.args[0], "=", "^~", "~", "~*")
		}
		loc.name = sc.args[1]
	}
	switch {
	case mark == "=":
		loc.kind = exactLocation
	case mark == "^~":
		loc.kind = firmLocation
	case mark != "":
		pattern := loc.name
		if strings.HasSuffix(pattern, "$") && !strings.HasSuffix(pattern, `\$`) && !strings.HasSuffix(pattern, ".*$") {
			pattern = pattern[:len(pattern)-1] + `\n?$` // PCRE's $ allows a final newline, and a path can have one
		}
		loc.kind, loc.pattern = regexLocation, sc.regex(pattern, mark == "~*")
	case strings.HasPrefix(loc.name, "@"):
		loc.kind = namedLocation
	}
	return loc
}

// find returns the location for a fixed path or a name. It does not look into nested ones.
func (v *server) find(uri string) *location {
	if strings.HasPrefix(uri, "@") {
		return v.named[uri]
	}
	first := func(matches func(*location) bool) *location {
		if i := slices.IndexFunc(v.locations, matches); i >= 0 {
			return v.locations[i]
		}
		return nil
	}
	exact := first(func(loc *location) bool { return loc.kind == exactLocation && loc.name == uri })
	prefix := first(func(loc *location) bool { return loc.isPrefix() && strings.HasPrefix(uri, loc.name) })
	if exact != nil || prefix.kind == firmLocation {
		return cmp.Or(exact, prefix)
	}
	return cmp.Or(first(func(loc *location) bool {
		return loc.kind == regexLocation && regexp.MustCompile(loc.pattern).MatchString(uri)
	}), prefix)
}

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
	plain := map[string]bool{}
	for _, loc := range locations {
		plain[loc.name] = plain[loc.name] || loc.kind != regexLocation
	}
	var nested []route
	for i, loc := range locations {
		switch loc.kind {
		case exactLocation:
			final = append(final, loc.routes(match{loc.name, true, within.when})...)
		case regexLocation:
			m := match{within.path, false, config.All(within.when, config.Test("path", "matches", loc.pattern))}
			inner, rest := v.order(loc.children, m)
			patterns = slices.Concat(patterns, inner, rest, loc.routes(m))
		default:
			longest := config.Condition("")
			if loc.kind == firmLocation || len(loc.children) > 0 {
				longest = v.noLongerPrefix(loc, locations[:i])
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
	for i := range patterns {
		if len(firm) > 0 {
			patterns[i].When = config.All(config.Not(config.Any(firm...)), patterns[i].When)
		}
	}
	return slices.Concat(final, nested, patterns), remaining
}

func (v *server) noLongerPrefix(loc *location, before []*location) config.Condition {
	if !v.spend(loc.scope.at, len(before)/100) {
		return ""
	}
	var longer []string
	for _, other := range before {
		if other.isPrefix() && strings.HasPrefix(other.name, loc.name) {
			longer = append(longer, other.name)
		}
	}
	if longer == nil {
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
