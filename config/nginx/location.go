package nginx

import (
	"cmp"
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

var modifier = config.LazyRegexp(`^(=|\^~|~\*|~)?`)

func (v *server) newLocation(sc *scope) *location {
	mark := modifier().FindString(sc.args[0])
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
	if v.found[uri] == nil {
		v.found[uri] = v.search(uri)
	}
	return v.found[uri]
}

func (v *server) search(uri string) *location {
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
