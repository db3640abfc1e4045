package nginx

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"lb/config"
)

func contentKeywords() []keyword {
	const onlyPages = "for an `error_page`; a location that would serve other files is refused"
	const withCache = "it matters only with proxy_cache, which states its difference"
	status := func(s *site, st *statement) { s.status = st }
	return []keyword{
		{names: "root alias", in: inWebOrIf, args: one, note: onlyPages, apply: func(s *site, st *statement) { s.root = st }},
		{names: "try_files", in: inServer | inLocation, args: twoOrMore, local: true, note: "without a `root`, it goes to its last argument",
			apply: func(s *site, st *statement) { s.tryFiles = st }},
		{names: "error_page", in: inWebOrIf, args: twoOrMore, note: "to a file, a URL, or a location that returns text or names a fallback pool",
			apply: (*site).readErrorPage},
		{names: "proxy_intercept_errors grpc_intercept_errors", in: inWeb, args: one, apply: func(s *site, st *statement) { s.intercept = st.on() }},
		{names: "default_type", in: inWeb, args: one, apply: func(s *site, st *statement) { s.defaultType = st.args[0] }},
		{names: "types", in: inWeb, block: true, apply: func(s *site, st *statement) { s.types = append(s.types, st) }},
		{names: "client_max_body_size", in: inWeb, args: one, apply: func(s *site, st *statement) { s.maxBody = st.size(st.args[0]) }},
		{names: "absolute_redirect", in: inWeb, args: one, apply: func(s *site, st *statement) { s.relativeRedirects = !st.on() }},
		{names: "port_in_redirect", in: inWeb, args: one, apply: func(s *site, st *statement) { s.omitsPort = !st.on() }},
		{names: "server_name_in_redirect", in: inWeb, args: one, apply: func(s *site, st *statement) { s.usesServerName = st.on() }},
		{names: "stub_status", class: differs, in: inLocation, args: arity{0, 1}, local: true, apply: status,
			note: "it counts one listener, and gives every open connection as waiting"},
		{names: "check_status", class: differs, in: inLocation, args: arity{0, 1}, local: true, apply: status,
			note: "the page is plain text with the number of backends up in each pool; lb's dashboard and API have the rest"},

		{names: "gzip", in: inWebOrIf, args: one, apply: func(s *site, st *statement) { s.gzip = st.on() }},
		{names: "gzip_comp_level", in: inWeb, args: one, apply: func(s *site, st *statement) { s.compress.Level = st.number(st.args[0], 1, 9) }},
		{names: "gzip_min_length", in: inWeb, args: one, apply: func(s *site, st *statement) { s.compress.MinSize = config.Size(st.size(st.args[0])) }},
		{names: "gzip_types", in: inWeb, args: oneOrMore, apply: (*site).gzipTypes},
		onlyAs("gzip_vary", "on", differs, "lb always sends Vary with what it may compress"),
		onlyAs("gzip_proxied", "any", differs, "lb compresses whether or not a request has come through a proxy"),
		{names: "gzip_disable gzip_http_version", class: differs, note: "lb compresses for every client that accepts gzip"},

		{names: "proxy_cache", in: inWeb, args: one, note: "lb caches in memory, and only replies that state their own freshness",
			apply: func(s *site, st *statement) { s.cache = st }},
		{names: "proxy_cache_use_stale", in: inWeb, args: oneOrMore,
			apply: func(s *site, st *statement) { s.cacheStale = slices.Contains(st.args, "error") }},
		{names: "proxy_cache_bypass proxy_no_cache proxy_cache_key", in: inWeb, args: oneOrMore, note: "lb caches nothing where one of these holds",
			apply: func(s *site, _ *statement) { s.cacheHasRules = true }},
		{names: "proxy_cache_* proxy_ignore_headers", class: noBearing, note: withCache},
	}
}

// stockPage matches the error pages of nginx's sample file, whose locations often outlive their error_page.
var stockPage = config.LazyRegexp(`^/[45]\d[\dx]\.html$`)

// content says what becomes of a request that has passed the script, the limits and the access rules.
func (s *site) content(r *config.Route, sc *script) {
	switch {
	case s.tryFiles != nil && s.scope.name != "if":
		s.withoutFiles(s.tryFiles, "every request goes to the last argument")
		r.Request = append(r.Request, s.lastResort(s.tryFiles)...)
	case s.pass != nil:
		s.proxy(r, sc)
	case s.status != nil:
		r.Reply = &config.Reply{Body: s.statusPage(), ContentType: "text/plain"}
	case s.server.pagePaths[s.location.name] || stockPage().MatchString(s.location.name):
		r.Reply = s.fileReply(s.scope.statement, s.location.name)
	case s.internal != nil:
		s.internal.differs("lb serves no files and does not follow X-Accel-Redirect, so this location answers 404")
	default:
		s.withoutFiles(s.scope.statement, "what would be a file here is answered with 404")
	}
	if r.Pool == "" && r.Reply == nil {
		r.Request = append(r.Request, config.Rule{Deny: http.StatusNotFound})
	}
}

// withoutFiles refuses a statement that needs files. With no root, nginx would look only
// among its stock pages, so there it is enough to state what lb does instead.
func (s *site) withoutFiles(st *statement, instead string) {
	switch {
	case s.root != nil:
		st.failf("this would serve files from %s, and lb is not a file server; proxy to one, or remove it", s.root.args[0])
	case s.location != nil && s.location.implicit:
		st.differs("lb serves no files, so a path that no location matches is answered with 404")
	default:
		st.differs("lb serves no files, so %s", instead)
	}
}

func (s *site) lastResort(st *statement) []config.Rule {
	last := st.args[len(st.args)-1]
	switch {
	case strings.HasPrefix(last, "@"):
		return s.jumpToNamed(st, last)
	case strings.HasPrefix(last, "="):
		return []config.Rule{{Deny: st.number(last[1:], 400, 599)}}
	}
	return []config.Rule{{SetTarget: s.template(st, last)}, setVar("", "rewritten", "1"), {Reroute: true}}
}

func (s *site) statusPage() config.Template {
	if s.status.name == "stub_status" {
		return "Active connections: {connections} \nserver accepts handled requests\n {accepted} {accepted} {requests} \n" +
			"Reading: 0 Writing: 0 Waiting: {connections} \n"
	}
	var page strings.Builder
	for _, name := range sortedKeys(s.upstreams) {
		if u := s.upstreams[name]; u.pool.Check.Enabled {
			fmt.Fprintf(&page, "%s: {backends_up.%s} of %d up\n", config.Literal(u.title), u.poolName(), len(u.servers))
		}
	}
	return config.Template(page.String())
}

// fixedPath stands for the request's path where lb must decide at load.
func (s *site) fixedPath() string {
	if s.location == nil || s.location.kind == regexLocation {
		return ""
	}
	return s.location.name
}

func (s *site) contentType(uri string) string {
	extension := strings.TrimPrefix(path.Ext(uri), ".")
	for _, types := range s.types {
		for _, entry := range types.block {
			if slices.Contains(entry.args, extension) {
				return entry.name
			}
		}
	}
	if extension == "html" && s.types == nil {
		return "text/html"
	}
	return s.defaultType
}

func (s *site) gzipTypes(st *statement) {
	for _, name := range st.args {
		// nginx compares whole names, so any other pattern matches nothing.
		if (name == "*" || strings.Contains(name, "/") && !strings.ContainsAny(name, "*;, ")) && !slices.Contains(s.compress.Types, name) {
			s.compress.Types = append(s.compress.Types, name)
		}
	}
}

func (s *site) routeCache() *config.RouteCache {
	switch {
	case s.cache == nil || s.cache.args[0] == "off":
		return nil
	case s.cacheHasRules || reference().MatchString(s.cache.args[0]):
		s.cache.differs("lb cannot follow proxy_cache_bypass, proxy_no_cache or proxy_cache_key, so it caches nothing where they hold")
		return nil
	}
	s.cache.differs("lb caches in memory, and only replies that state their own freshness")
	cache := &config.RouteCache{}
	if s.cacheStale {
		cache.StaleIfError = 10 * time.Minute // how long nginx keeps an unused reply
	}
	return cache
}
