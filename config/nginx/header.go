package nginx

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"lb/config"
	"lb/internal/expr"
)

func headerKeywords() []keyword {
	return []keyword{
		{names: "proxy_set_header grpc_set_header", in: inWeb, args: two, note: "lb writes `Connection` and the framing headers itself",
			apply: func(s *site, st *statement) { s.setHeaders = append(s.setHeaders, st) }},
		{names: "add_header", in: inWebOrIf, args: arity{2, 3}, apply: func(s *site, st *statement) { s.addHeaders = append(s.addHeaders, st) }},
		{names: "proxy_hide_header grpc_hide_header", in: inWeb, args: one,
			apply: func(s *site, st *statement) { s.hideHeaders = append(s.hideHeaders, st.headerName()) }},
		{names: "proxy_pass_header grpc_pass_header", in: inWeb, args: one,
			apply: func(s *site, st *statement) { s.passHeaders = append(s.passHeaders, strings.ToLower(st.args[0])) }},
		{names: "proxy_redirect", in: inWeb, args: oneOrTwo,
			apply: func(s *site, st *statement) { s.redirects = append(s.redirects, st) }},
		{names: "proxy_cookie_path", in: inWeb, args: oneOrTwo, note: "one in a block, without a pattern", apply: (*site).cookieAttribute},
		{names: "proxy_cookie_domain", in: inWeb, args: oneOrTwo, note: "one in a block, without a pattern", apply: (*site).cookieAttribute},
		{names: "expires", in: inWebOrIf, args: one, note: "without `modified` and `@`", apply: func(s *site, st *statement) { s.expires = st }},
		{names: "charset", in: inWebOrIf, args: one, apply: func(s *site, st *statement) { s.charset = st }},
		{names: "charset_types", in: inWeb, args: oneOrMore,
			apply: func(s *site, st *statement) { s.charsetTypes = append([]string{"text/html"}, st.args...) }},
	}
}

var defaultCharsetTypes = []string{"text/html", "text/xml", "text/plain", "text/vnd.wap.wml", "application/javascript", "application/rss+xml"}

func (st *statement) headerName() string {
	if !httpguts.ValidHeaderFieldName(st.args[0]) {
		st.failf("%q is no header name", st.args[0])
	}
	return st.args[0]
}

func (s *site) requestHeaderRules() (rules []config.Rule) {
	seen, upgrades := map[string]bool{}, false
	for _, st := range s.setHeaders {
		name, value := strings.ToLower(st.headerName()), st.args[1]
		switch {
		case name == "upgrade":
			upgrades = value != ""
		case name == "proxy-authorization" && value != "":
			st.failf("lb never sends %s to a backend", st.args[0])
		case name == "connection" && !strings.EqualFold(value, "close"): // the usual lines for keep-alive and WebSockets
		case config.IsOwnHeader(name):
			st.differs("lb writes %s itself", st.args[0])
		case name == "host" && value == "$http_host":
		case seen[name]:
			rules = append(rules, config.Rule{AddHeader: &config.Header{Name: st.args[0], Value: s.template(st, value)}})
		default:
			rules = append(rules, setHeader("", st.args[0], s.template(st, value)))
		}
		seen[name] = true
	}
	if !seen["host"] {
		rules = append(rules, setHeader("", "Host", config.Literal(s.proxyHost)))
	}
	if !upgrades {
		rules = append(rules, config.Rule{RemoveHeader: "Upgrade"})
	}
	return rules
}

// hiddenByDefault lists the backend's headers that nginx keeps from clients unasked.
func (s *site) hiddenByDefault() (names []string) {
	for _, name := range []string{"Server", "X-Accel-*"} {
		prefix := strings.ToLower(strings.TrimSuffix(name, "*"))
		if !slices.ContainsFunc(s.passHeaders, func(passed string) bool { return strings.HasPrefix(passed, prefix) }) {
			names = append(names, name)
		}
	}
	return names
}

// backendHeaderRules change what the backend sent, before lb adds to it.
func (s *site) backendHeaderRules(d destination) (rules []config.Rule) {
	defer s.during(expr.Response)()
	for _, name := range s.hideHeaders {
		if !config.IsOwnHeader(name) {
			rules = append(rules, config.Rule{When: "from_backend", RemoveHeader: name})
		}
	}
	for _, st := range s.cookieRules {
		rules = append(rules, s.cookieRule(st))
	}
	replacements := s.locationReplacements(d)
	for i, replacement := range replacements {
		if len(replacements) == 1 {
			return append(rules, config.Rule{When: "from_backend", ReplaceHeader: &replacement})
		}
		// Only the first that matches applies.
		matches := config.All("from_backend", "not var.redirect", config.Test("response_header.Location", "matches", replacement.Match))
		id := fmt.Sprint(i + 1)
		rules = append(rules, setVar(matches, "redirect", config.Template(id)),
			config.Rule{When: config.Test("var.redirect", "==", id), ReplaceHeader: &replacement})
	}
	return rules
}

func (s *site) locationReplacements(d destination) (list []config.ReplaceHeader) {
	add := func(st *statement, match, to string, rest config.Template) {
		list = append(list, config.ReplaceHeader{Name: "Location", Match: match, With: s.absolute(to, s.template(st, to)) + rest})
	}
	addPrefix := func(st *statement, from, to string) { add(st, "^"+regexp.QuoteMeta(from)+"(.*)", to, "{match.1}") }
	defaultFrom, defaultTo := s.defaultRedirect(d)
	if len(s.redirects) == 0 && !s.isDynamic() && !s.isGRPC() {
		addPrefix(s.pass, defaultFrom, defaultTo)
	}
	for _, st := range s.redirects {
		from := s.withNames(st.args[0], s.proxyHost)
		switch {
		case len(st.args) == 1 && st.choice("off", "default") == "off":
			return nil
		case len(st.args) == 1:
			addPrefix(st, defaultFrom, defaultTo)
		case strings.HasPrefix(from, "~"):
			pattern, ignoreCase := strings.CutPrefix(from[1:], "*")
			add(st, st.regex(pattern, ignoreCase), st.args[1], "")
		case reference().MatchString(from):
			st.failf("the text to replace cannot hold a variable; write it as a ~pattern")
		default:
			addPrefix(st, from, st.args[1])
		}
	}
	return list
}

var startsWithPath = config.LazyRegexp(`^/|^\$\{?(?:request_uri|uri|document_uri)\b`)

// absolute puts the scheme, host and port before a Location that is a path, as nginx does.
func (s *site) absolute(text string, location config.Template) config.Template {
	if !startsWithPath().MatchString(text) || s.relativeRedirects {
		return location
	}
	origin := s.scheme() + "://{original.host}"
	if s.usesServerName {
		origin = s.scheme() + "://" + config.Literal(s.server.name)
	}
	if !s.omitsPort {
		origin += s.server.portInURL()
	}
	return origin + location
}

func (s *site) cookieAttribute(st *statement) {
	switch {
	case len(st.args) == 1:
		st.choice("off")
	case has(s.cookieRules, st.name) || strings.HasPrefix(st.args[0], "~") || reference().MatchString(st.args[0]):
		st.failf("lb takes one of these in a block, with plain text to replace")
	default:
		s.cookieRules = append(s.cookieRules, st)
	}
}

func (s *site) cookieRule(st *statement) config.Rule {
	match := `^(.*?;\s*(?i:path)=)` + regexp.QuoteMeta(st.args[0]) + `(.*)`
	if st.name == "proxy_cookie_domain" {
		match = `(?i)^(.*?;\s*domain=\.?)` + regexp.QuoteMeta(strings.TrimPrefix(st.args[0], ".")) + `(;.*|$)`
	}
	with := "{match.1}" + s.template(st, st.args[1]) + "{match.2}"
	return config.Rule{When: "from_backend", ReplaceHeader: &config.ReplaceHeader{Name: "Set-Cookie", Match: match, With: with}}
}

// succeeded holds for the statuses that get add_header without "always", and expires.
const succeeded config.Condition = "status == [200, 201, 204, 206, 301, 302, 303, 304, 307, 308]"

// addedHeaderRules apply to backends' responses and lb's own alike.
func (s *site) addedHeaderRules() (rules []config.Rule) {
	defer s.during(expr.Response)()
	if st := s.charset; st != nil && st.args[0] != "off" {
		types := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(s.charsetTypes, " ")), " ", "|")
		if slices.Contains(s.charsetTypes, "*") {
			types = "[^;]+"
		}
		rules = append(rules, config.Rule{ReplaceHeader: &config.ReplaceHeader{
			Name: "Content-Type", Match: "^(" + types + ")$", With: "{match.1}; charset=" + s.template(st, st.args[0]),
		}})
	}
	if st := s.expires; st != nil {
		for _, o := range s.options(st, st.args[0], func(text string) string { return text }) {
			rules = append(rules, guarded(config.All(succeeded, o.when), st.expiry(o.text)...)...)
		}
	}
	for _, st := range s.addHeaders {
		rule := config.Rule{When: succeeded}
		st.parameters(st.args[2:], parameters{"always": func(string) { rule.When = "" }})
		if config.IsOwnHeader(st.headerName()) {
			st.differs("lb writes %s itself", st.args[0])
			continue
		}
		header := &config.Header{Name: st.args[0], Value: s.template(st, st.args[1])}
		if strings.EqualFold(header.Name, "ETag") || strings.EqualFold(header.Name, "Last-Modified") {
			rule.SetHeader = header
		} else {
			rule.AddHeader = header
		}
		rules = append(rules, rule)
	}
	return rules
}

func (st *statement) expiry(text string) []config.Rule {
	var expires, control string
	switch cmp.Or(text, "off") {
	case "off":
		return nil
	case "epoch":
		expires, control = "Thu, 01 Jan 1970 00:00:01 GMT", "no-cache"
	case "max":
		expires, control = "Thu, 31 Dec 2037 23:55:55 GMT", "max-age=315360000"
	default:
		seconds := int64(st.duration(strings.TrimLeft(text, "+-")) / time.Second)
		if control = fmt.Sprint("max-age=", seconds); text[0] == '-' && seconds > 0 {
			seconds, control = -seconds, "no-cache"
		}
		expires = fmt.Sprintf("{now|field(1,'.')|add(%d)|utc_date('Mon, 02 Jan 2006 15:04:05 GMT')}", seconds)
	}
	return []config.Rule{setHeader("", "Expires", config.Template(expires)), setHeader("", "Cache-Control", config.Template(control))}
}
