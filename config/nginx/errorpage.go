package nginx

import (
	"cmp"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/expr"
)

// errorPage is an error_page directive.
type errorPage struct {
	*statement
	statuses []int
	uri      string
	// replaces says that the status becomes status or, if that is 0, the one that the page answers with.
	replaces bool
	status   int
}

func (p *errorPage) leadsToNamed() bool {
	return p.replaces && p.status == 0 && strings.HasPrefix(p.uri, "@")
}

func (s *site) readErrorPage(st *statement) {
	codes := st.args[:len(st.args)-1]
	page := &errorPage{statement: st, uri: st.args[len(codes)]}
	if status, replaces := strings.CutPrefix(codes[len(codes)-1], "="); replaces {
		page.replaces, codes = true, codes[:len(codes)-1]
		if status != "" {
			page.status = st.number(status, 200, 599)
		}
	}
	for _, code := range codes {
		const firstOwn, lastOwn = 494, 499
		switch status := st.number(code, 300, 599); {
		case status >= firstOwn && status <= lastOwn || status < http.StatusBadRequest:
			st.differs("lb shows no page for %d", status)
		case s.errorPageFor(status) == nil:
			page.statuses = append(page.statuses, status)
		}
	}
	s.errorPages = append(s.errorPages, page)
}

func (s *site) errorPageFor(status int) *errorPage {
	for _, page := range s.errorPages {
		if slices.Contains(page.statuses, status) {
			return page
		}
	}
	return nil
}

func (s *site) addErrorPages(r *config.Route) {
	for _, page := range s.errorPages {
		if len(page.statuses) == 0 {
			continue
		}
		if reply := s.errorReply(page, r); reply != nil {
			r.ErrorPages = append(r.ErrorPages, config.ErrorPage{Status: page.statuses, Reply: *reply, Intercept: s.intercept})
		}
	}
}

func redirectReply(status int, to config.Template) *config.Reply {
	return &config.Reply{Status: status, Headers: []config.Header{{Name: "Location", Value: to}}}
}

// errorReply follows the page's URI at load, as nginx does at each error.
func (s *site) errorReply(page *errorPage, r *config.Route) *config.Reply {
	if !strings.HasPrefix(page.uri, "/") && !strings.HasPrefix(page.uri, "@") {
		return redirectReply(cmp.Or(page.status, http.StatusFound), s.template(page.statement, page.uri))
	}
	uri, _, _ := strings.Cut(page.uri, "?")
	loc := s.server.find(uri)
	if loc == nil {
		page.unknown("location", uri, sortedKeys(s.server.named)...)
		return nil
	}
	target := loc.site()
	var reply *config.Reply
	switch steps := named(loc.scope.block, scriptNames...); {
	case len(steps) > 0 && steps[0].name == "return":
		reply = target.returnedPage(steps[0], page)
	case target.pass != nil:
		s.fallBack(page, target, r)
	case len(steps) > 0:
		s.ownPage(page, "lb runs no script for an error page")
	default:
		if reply = target.fileReply(page.statement, uri); reply != nil {
			reply.Status = page.status
			if page.replaces && page.status == 0 {
				reply.Status = http.StatusOK
			}
		}
	}
	if reply != nil {
		reply.Headers = append(reply.Headers, target.pageHeaders(s, reply.Status)...)
	}
	return reply
}

// pageHeaders are the add_header lines that a page's location has beyond those of the location that failed.
func (s *site) pageHeaders(failed *site, status int) (headers []config.Header) {
	defer s.during(expr.Response)()
	for _, st := range s.addHeaders {
		applies := st.arg(2) == "always" || status != 0 && status < http.StatusBadRequest
		if applies && !slices.Contains(failed.addHeaders, st) && !config.IsOwnHeader(st.headerName()) {
			headers = append(headers, config.Header{Name: st.args[0], Value: s.template(st, st.args[1])})
		}
	}
	return headers
}

func (s *site) returnedPage(st *statement, page *errorPage) *config.Reply {
	defer s.during(expr.Response)()
	if len(st.args) == 1 && !isURL(st.args[0]) {
		if status := st.number(st.args[0], 200, 599); status != 444 {
			return &config.Reply{Status: status}
		}
		s.ownPage(page, "lb does not close the connection in place of an error")
		return nil
	}
	rules := s.answer(st)
	switch {
	case len(rules) != 1:
		return nil
	case rules[0].Redirect != nil:
		return redirectReply(rules[0].Redirect.Status, rules[0].Redirect.To)
	case rules[0].Reply != nil && (!page.replaces || page.status != 0):
		rules[0].Reply.Status = page.status
	}
	return rules[0].Reply
}

// fallBack handles a page that is proxied. lb can send the request to a second pool when the first is out, and no more.
func (s *site) fallBack(page *errorPage, target *site, r *config.Route) {
	outage := slices.Contains(page.statuses, http.StatusBadGateway) || slices.Contains(page.statuses, http.StatusGatewayTimeout)
	switch {
	case r.Pool == "" && page.leadsToNamed(): // only a return can raise the error, and that one jumps
	case !page.leadsToNamed() || !outage || len(target.access)+len(target.limits) > len(s.access)+len(s.limits) || target.realm != s.realm:
		s.ownPage(page, "lb fetches no error page from a backend")
	default:
		if destinations := target.destinations(); len(destinations) == 1 {
			r.Fallback = &config.Fallback{Pool: destinations[0].pool}
		}
		page.differs("when the pool cannot serve a request, it goes to that of %s with the headers and URI that the first would have had", page.uri)
	}
}

// ownPage accepts a page that lb cannot show, if only the body is at stake.
func (s *site) ownPage(page *errorPage, why string) {
	raised := slices.ContainsFunc(page.statuses, func(status int) bool {
		return status >= 500 || status == http.StatusForbidden || status == http.StatusUnauthorized
	})
	if page.replaces && (s.intercept || raised) {
		page.failf("%s; point it at a file, a URL or a location that returns text", why)
	} else {
		page.differs("%s, so the error keeps its own page", why)
	}
}

// fileReply serves the one file that an error page names, or returns nil if there is none.
func (s *site) fileReply(st *statement, uri string) *config.Reply {
	if s.root == nil || reference().MatchString(s.root.args[0]+uri) {
		st.differs("%s is under no fixed root, so lb shows its own page", uri)
		return nil
	}
	file := filepath.Join(s.root.args[0], uri)
	if s.root.name == "alias" {
		file = s.root.args[0] + strings.TrimPrefix(uri, s.location.name)
	}
	file = s.Path(file)
	if info, err := os.Stat(file); !s.SyntaxOnly && (err != nil || info.IsDir()) {
		st.differs("%s is absent, so lb shows its own page", file)
		return nil
	}
	reply := &config.Reply{File: file}
	if s.types != nil || path.Ext(uri) == ".html" { // else mime.types may be absent, and lb's own table serves better
		reply.ContentType = s.contentType(uri)
	}
	return reply
}
