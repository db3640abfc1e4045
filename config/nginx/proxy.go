package nginx

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"lb/config"
)

func proxyKeywords() []keyword {
	return []keyword{
		{names: "proxy_pass grpc_pass", in: inLocation | inLocationIf | inLimitExcept | inStreamServer, args: one, local: true,
			note:  "variables in its address must come from a `map` or `set` with fixed values",
			apply: func(s *site, st *statement) { s.pass = st }},
		{names: "proxy_method", in: inWeb, args: one, apply: func(s *site, st *statement) { s.method = st }},
		{names: "resolver", in: inProxies, args: oneOrMore, apply: func(s *site, st *statement) { readResolver(&s.resolver, st) }},
		{names: "resolver_timeout", in: inProxies | inUpstream, args: one,
			apply:    func(s *site, st *statement) { s.resolver.Timeout = st.time() },
			upstream: func(u *upstream, st *statement) { u.pool.DNS.Timeout = st.time() }},
	}
}

// destination is one place that a proxy_pass can lead to.
type destination struct {
	when              config.Condition
	scheme, host, uri string
	pool              string
}

// uriStart finds where the address in a proxy_pass ends.
var uriStart = config.LazyRegexp(`[/?]|\$\{?(?:(?:request_uri|uri|document_uri|is_args)\b|[1-9])`)

// splitURL cuts a proxy_pass into its scheme and address, and its URI.
func splitURL(url string) (head, uri string) {
	skip := 0
	if i := strings.Index(url, "://"); i >= 0 {
		skip = i + len("://")
	}
	if strings.HasPrefix(url[skip:], "unix:") {
		socket, uri, _ := strings.Cut(url[skip+len("unix:"):], ":")
		return url[:skip] + "unix:" + socket, uri
	}
	if span := uriStart().FindStringIndex(url[skip:]); span != nil {
		return url[:skip+span[0]], url[skip+span[0]:]
	}
	return url, ""
}

// passesTo is the address or the upstream's name in a proxy_pass.
func (st *statement) passesTo() string {
	head, _ := splitURL(st.args[0])
	if _, address, hasScheme := strings.Cut(head, "://"); hasScheme {
		head = address
	}
	return strings.ToLower(head)
}

func (s *site) isDynamic() bool { return reference().MatchString(s.pass.args[0]) }

func (s *site) isGRPC() bool { return s.pass.name == "grpc_pass" }

// address returns a proxy_pass up to its URI. Once an address is whole, a variable with open values can only start the URI.
func (s *site) address(url string) string {
	head, _ := splitURL(url)
	span := reference().FindStringIndex(head)
	if span == nil {
		return head
	}
	_, host, _ := strings.Cut(head[:span[0]], "://")
	values, _ := s.valuesOf(strings.ToLower(variableName(head[span[0]:span[1]])))
	if endsInPort().MatchString(host) || len(values) == 0 && s.upstreams[strings.ToLower(host)] != nil {
		return head[:span[0]]
	}
	return head
}

var endsInPort = config.LazyRegexp(`:\d+$`)

func (s *site) destinations() (found []destination) {
	for _, o := range s.options(s.pass, s.pass.args[0], s.address) {
		head := s.address(o.text)
		d := destination{when: o.when, host: head, uri: strings.TrimPrefix(o.text[len(head):], ":")}
		scheme, host, hasScheme := strings.Cut(head, "://")
		if hasScheme {
			d.scheme, d.host = strings.ToLower(scheme), host
		}
		schemes := []string{"http", "https"}
		switch {
		case s.stream:
			schemes = []string{""}
		case s.isGRPC():
			schemes = []string{"", "grpc", "grpcs"}
		}
		switch {
		case d.when != "" && d.host == "": // a map's "nowhere"
		case !slices.Contains(schemes, d.scheme) && s.stream:
			s.pass.failf("in a stream, write an upstream's name or host:port")
		case !slices.Contains(schemes, d.scheme):
			s.pass.failf("%q must start with %s:// or %s://", o.text, schemes[len(schemes)-2], schemes[len(schemes)-1])
		default:
			d.pool = s.poolFor(d)
			found = append(found, d)
		}
	}
	return found
}

// choose picks the pool, and returns the rules that pick another and that refuse what fits none.
func choose(destinations []destination) (pool string, rules []config.Rule) {
	refusal := config.Rule{Deny: http.StatusInternalServerError}
	if len(destinations) == 0 {
		return "", []config.Rule{refusal}
	}
	var conditions []config.Condition
	for i, d := range destinations {
		if conditions = append(conditions, d.when); i > 0 {
			rules = append(rules, config.Rule{When: d.when, Pool: config.Literal(d.pool)})
		}
	}
	if some := config.Any(conditions...); some != "" {
		rules = append(rules, guarded(config.Not(some), refusal)...)
	}
	return destinations[0].pool, rules
}

// proxy completes a route that has a proxy_pass.
func (s *site) proxy(r *config.Route, sc *script) {
	destinations := s.destinations()
	var rules []config.Rule
	r.Pool, rules = choose(destinations)
	r.Request = append(r.Request, rules...)

	// Headers come first, since they may read $uri.
	var prepared [][]config.Rule
	for _, d := range destinations {
		s.aim(d)
		prepared = append(prepared, append(s.requestHeaderRules(), s.uriRules(d, sc)...))
		if t := s.timeouts(); t != s.Config.Pools[d.pool].Timeout {
			r.Timeout = config.RouteTimeouts{Connect: t.Connect, Response: t.Response, Stall: t.Stall, Tunnel: t.Tunnel}
		}
	}
	for i, d := range destinations {
		if len(destinations) > 1 {
			prepared[i] = guarded(d.when, prepared[i]...)
		}
		r.Request = append(r.Request, prepared[i]...)
	}
	if len(destinations) > 0 {
		r.Response = s.backendHeaderRules(destinations[0])
	}
	if s.method != nil {
		r.Request = append(r.Request, config.Rule{SetMethod: s.template(s.method, s.method.args[0])})
	}
	r.Cache = s.routeCache()
}

// aim sets $proxy_host, which leaves out the scheme's own port.
func (s *site) aim(d destination) {
	s.proxyHost = strings.TrimSuffix(d.host, ":"+d.defaultPort())
	if strings.HasPrefix(d.host, "unix:") {
		s.proxyHost = "localhost"
	}
}

func (d destination) isSecure() bool { return d.scheme == "https" || d.scheme == "grpcs" }

func (d destination) defaultPort() string {
	if d.isSecure() {
		return "443"
	}
	return "80"
}

func (s *site) uriRules(d destination, sc *script) []config.Rule {
	loc := s.location
	switch {
	case d.uri == "":
		return nil
	case s.isGRPC():
		s.pass.failf("takes no URI")
		return nil
	case s.isDynamic():
		return []config.Rule{{SetTarget: s.template(s.pass, d.uri)}}
	case loc.kind == regexLocation || loc.kind == namedLocation || !has(loc.scope.block, s.pass.name) ||
		s.scope != loc.scope && has(s.scope.block, s.pass.name):
		s.pass.failf(`it cannot have a URI in a location given by a pattern or a name, in "if" or in "limit_except"`)
		return nil
	}
	rule := config.Rule{When: sc.notRewritten()}
	replaced := func(with string) config.Template {
		if with == loc.name {
			return "{path}"
		}
		return config.Template("{path|replace_prefix(" + config.Quote(loc.name) + "," + config.Quote(with) + ")}")
	}
	if strings.ContainsAny(d.uri, "?%") {
		rule.SetTarget = config.Literal(d.uri) + replaced("") + "{query_string|prefix('?')}"
	} else {
		rule.SetPath = replaced(d.uri)
	}
	return []config.Rule{rule}
}

// defaultRedirect is what `proxy_redirect default` stands for.
func (s *site) defaultRedirect(d destination) (from, to string) {
	head := d.scheme + "://" + d.host
	if d.uri == "" {
		return head + "/", "/"
	}
	return head + d.uri, cmp.Or(s.location.name, "/")
}
