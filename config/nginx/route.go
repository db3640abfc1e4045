package nginx

import (
	"net/http"
	"slices"
	"strconv"

	"lb/config"
)

// route is a route of the model and where it was written.
type route struct {
	config.Route
	at config.Position
}

// bareRoute has what applies to every response of the site.
func (s *site) bareRoute() route {
	r := route{config.Defaults[config.Route](), s.scope.at}
	r.AccessLogs, r.Response = s.accessLogs(), s.addedHeaderRules()
	if s.gzip {
		r.Compress = new(s.compress)
	}
	return r
}

// route follows nginx's phases: the script, limits, access, and then the content.
func (s *site) route(steps []*statement) route {
	r, sc := s.bareRoute(), s.newScript(s.location.scope.statement)
	if s.internal != nil && s.location.kind != namedLocation {
		sc.add("not var.rewritten", config.Rule{Deny: http.StatusNotFound})
	}
	if s.scope.name != "if" {
		if s.reroutes && (sc.moves || sc.breaks) {
			sc.add("", setVar("", "rewrite", ""))
		}
		sc.add("", keepGroups(s.location.pattern, "")...)
	}
	sc.run(steps, "")
	sc.finish()
	r.Request = sc.rules
	if !sc.answers {
		access, closed := s.accessRules()
		r.Request = slices.Concat(r.Request, s.limitRules(), access)
		if added := r.Response; !closed {
			r.Response = nil
			s.content(&r.Route, sc)
			r.Response = append(r.Response, added...)
		}
	}
	r.MaxBody = config.Size(s.maxBody)
	s.addErrorPages(&r.Route)
	r.settle()
	return r
}

// settle moves a final answer out of the rules, where it reads better.
func (r *route) settle() {
	if n := len(r.Request) - 1; n >= 0 && r.Request[n].When == "" && r.Pool == "" && r.Reply == nil {
		if last := r.Request[n]; last.Reply != nil || last.Redirect != nil {
			r.Reply, r.Redirect, r.Request = last.Reply, last.Redirect, r.Request[:n]
		}
	}
}

// jump returns the rules that send a request to the route for a block that no
// path leads to. That route is made once, and is told apart by the variable "next".
func (v *server) jump(when config.Condition, block *statement, build func() route) []config.Rule {
	id, made := v.jumpIDs[block]
	if !made {
		v.jumps++
		id = strconv.Itoa(v.jumps)
		v.jumpIDs[block] = id
	}
	there := config.Test("var.next", "==", id)
	if !made {
		r := build()
		r.When, r.Request = there, slices.Insert(r.Request, 0, setVar("", "next", ""))
		v.hidden = append(v.hidden, r)
	}
	return []config.Rule{setVar(when, "next", config.Template(id)), {When: there, Reroute: true}}
}

// jumpToNamed is jump for "@name".
func (s *site) jumpToNamed(st *statement, name string) []config.Rule {
	loc := s.server.named[name]
	if loc == nil {
		st.unknown("location", name, sortedKeys(s.server.named)...)
		return nil
	}
	return s.server.jump("", loc.scope.statement, loc.route)
}

// answer translates a return.
func (s *site) answer(st *statement) []config.Rule {
	status, text := http.StatusFound, st.args[0]
	if len(st.args) == 2 || !isURL(text) {
		status, text = st.number(st.args[0], 200, 599), st.arg(1)
	}
	const closeConnection = 444
	switch {
	case text != "" && slices.Contains([]int{301, 302, 303, 307, 308}, status):
		return []config.Rule{{Redirect: &config.Redirect{To: s.absolute(text, s.template(st, text)), Status: status}}}
	case text == "" && status == closeConnection:
		return []config.Rule{{Close: true}}
	case text == "" && status >= http.StatusBadRequest:
		if page := s.errorPageFor(status); page != nil && page.leadsToNamed() {
			return s.jumpToNamed(page.statement, page.uri)
		}
		return []config.Rule{{Deny: status}}
	case status == http.StatusNoContent || status == http.StatusNotModified:
		return []config.Rule{{Reply: &config.Reply{Status: status}}}
	}
	if s.location == nil || s.location.kind != exactLocation {
		s.state(st, &returnedType)
	}
	return []config.Rule{{Reply: &config.Reply{Status: status, Body: s.template(st, text), ContentType: s.contentType(s.fixedPath())}}}
}
