package nginx

import (
	"net/http"
	"slices"
	"strings"

	"lb/config"
)

// server is a server block.
type server struct {
	*namespace
	scope   *scope
	site    *site
	listens []listen
	// name is $server_name, the first of the names.
	name   string
	names  []hostMatch
	script []*statement

	locations []*location
	// named are the locations with a name, and found those that find has given for a path.
	named, found map[string]*location
	// pagePaths are the paths that an error_page names.
	pagePaths map[string]bool
	jumpIDs   map[*statement]string
	// hidden are the routes that only a jump leads to.
	hidden []route
}

func (n *namespace) newServer(sc *scope) *server {
	v := &server{
		namespace: n, scope: sc, named: map[string]*location{}, found: map[string]*location{},
		pagePaths: map[string]bool{}, jumpIDs: map[*statement]string{},
	}
	v.site, v.script = v.newSite(sc, nil), named(sc.block, scriptNames...)
	v.readListens()
	for i, st := range named(sc.block, "server_name") {
		if i == 0 {
			v.name = strings.TrimPrefix(st.args[0], ".")
		}
		for _, name := range st.args {
			v.names = append(v.names, hostMatches(st, name)...)
		}
	}
	if !has(sc.block, "server_name") {
		v.names = []hostMatch{{rank: noName}}
	}
	walk([]*statement{sc.statement}, func(st *statement) {
		if st.name == "error_page" && len(st.args) > 0 {
			v.pagePaths[st.args[len(st.args)-1]] = true
		}
	})
	for _, page := range v.site.errorPages {
		v.pagePaths[page.uri] = true
	}
	delete(v.pagePaths, "/")
	return v
}

// routes are all of the server's, in order, for any host.
func (v *server) routes() []route {
	v.locations = v.readLocations(v.scope)
	if !slices.ContainsFunc(v.locations, func(loc *location) bool { return loc.isPrefix() && loc.name == "/" }) {
		block := &statement{loader: v.loader, at: v.scope.at, name: "server", block: named(v.scope.block, "try_files")}
		v.locations = append(v.locations, &location{server: v, scope: newScope(v.scope, block), name: "/", implicit: true})
	}
	entry, answers := v.entry()
	if answers {
		return append(v.hidden, entry...)
	}
	final, remaining := v.order(v.locations, match{})
	return slices.Concat(v.hidden, entry, final, remaining)
}

// entry is the route for what happens before a location is chosen, if anything does.
func (v *server) entry() (routes []route, answers bool) {
	s := v.site
	sc := s.newScript(v.scope.statement)
	for _, name := range v.names {
		sc.add("", keepGroups(name.pattern, "")...)
	}
	sc.run(v.script, "")
	if s.verifyClient == "on" {
		sc.rules = slices.Insert(sc.rules, 0, config.Rule{When: "tls and not tls_client_verified", Deny: http.StatusBadRequest})
	}
	if sc.finish(); len(sc.rules) == 0 {
		return nil, false
	}
	r := s.bareRoute()
	if r.Request = sc.rules; !sc.answers {
		r.When = "not var.entered"
		r.Request = slices.Concat([]config.Rule{setVar("", "entered", "1")}, r.Request, []config.Rule{{Reroute: true}})
	}
	s.addErrorPages(&r.Route)
	r.settle()
	return []route{r}, sc.answers
}
