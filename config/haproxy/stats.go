package haproxy

import (
	"cmp"
	"slices"
	"strings"

	"lb/config"
)

// statsPage is what a proxy says of its stats page.
type statsPage struct {
	enabled    bool
	at         config.Position
	uri, realm string
	passwords  map[string]string
	scope      []string
	admin      []config.Condition
	rules      []rule
}

// stats wraps a stats keyword, any of which turns the page on.
func stats(apply func(*proxy, *line)) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		if p.overrides(l, "stats") {
			p.stats = statsPage{}
		}
		p.stats.enabled, p.stats.at = true, l.at
		apply(p, l)
	}
}

var statsActions = newTable("stats http-request action", []keyword[*action]{
	{names: "allow", apply: stops},
	{names: "deny", apply: (*action).deny},
	{names: "auth", apply: (*action).challenge},
})

var statsKeywords = []keyword[*proxy]{
	{names: "stats enable", where: httpOnly, apply: stats(func(_ *proxy, l *line) { l.rest() })},
	{names: "stats uri", where: httpOnly, apply: stats(func(p *proxy, l *line) { p.stats.uri = l.word("a path") })},
	{names: "stats realm", where: httpOnly, apply: stats(func(p *proxy, l *line) {
		p.stats.realm = l.word("a realm")
		l.rest() // HAProxy drops the words after an unescaped space
	})},
	{names: "stats auth", where: httpOnly, apply: stats(func(p *proxy, l *line) {
		if p.stats.passwords == nil {
			p.stats.passwords = map[string]string{}
		}
		user, password, _ := strings.Cut(l.word("user:password"), ":")
		p.stats.passwords[user] = password
	})},
	{names: "stats scope", where: httpOnly, apply: stats(func(p *proxy, l *line) {
		name := l.word("a proxy's name")
		if name == "." {
			name = p.name
		}
		p.stats.scope = append(p.stats.scope, name)
	})},
	{names: "stats admin", where: httpOnly, apply: stats(func(p *proxy, l *line) {
		if !l.more() {
			l.failf("stats admin needs a condition, such as if TRUE")
		}
		p.stats.admin = append(p.stats.admin, p.condition(l, onRequest))
	})},
	{names: "stats http-request", where: httpOnly, apply: stats(addRules(statsActions, onRequest, func(p *proxy) *[]rule { return &p.stats.rules }))},
	{
		names: "stats refresh, stats hide-version, stats show-version, stats show-node, stats show-desc, stats show-legends, stats show-modules",
		where: httpOnly, class: noBearing, note: "the page is lb's dashboard, which is live and shows no version",
		apply: stats(func(_ *proxy, l *line) { l.rest() }),
	},
}

// statsRequest is the condition that a request is for the proxy's stats page.
func (p *proxy) statsRequest() config.Condition {
	if !p.stats.enabled {
		return never
	}
	return config.Test("target", "starts_with", cmp.Or(p.stats.uri, "/haproxy?stats"))
}

// statsGuard gives the rules that stand before the stats page.
func (p *proxy) statsGuard() []rule {
	if p.stats.passwords == nil {
		return p.stats.rules
	}
	users := p.loader.addUsers("stats", &config.Users{Passwords: p.stats.passwords})
	p.loader.Place(p.stats.at, "users", users)
	auth := &config.BasicAuth{Users: users, Realm: cmp.Or(p.stats.realm, "HAProxy Statistics")}
	return append(slices.Clip(p.stats.rules), rule{config.Rule{BasicAuth: auth}, p.stats.at})
}

// pageRoutes gives the routes to a proxy's own pages, for requests that meet when.
// Their pools run the rules in before, and then the page's guard.
func (p *proxy) pageRoutes(when config.Condition, before []rule) []route {
	var routes []route
	add := func(at config.Position, page string, test config.Condition, guard []rule) {
		pool := config.Defaults[config.Pool]()
		backend := config.Defaults[config.Backend]()
		backend.Address = page
		pool.Backends, pool.ErrorPages = []config.Backend{backend}, p.pages.list()
		rules := p.sequence(before, guard)
		pool.Request = each(rules, func(r rule) config.Rule { return r.Rule })
		name := addUnique(&p.loader.Config.Pools, identifier(p.name)+"-"+strings.TrimPrefix(page, config.BuiltinPrefix), &pool)
		p.loader.Place(at, "pool", name)
		p.loader.placeRules(rules, "pool", name, "request")
		routes = append(routes, route{config.All(when, test), name, at})
	}
	for _, metrics := range p.metrics {
		add(metrics.at, config.BuiltinMetrics, metrics.When, nil)
	}
	if !p.stats.enabled {
		return routes
	}
	admin, guard := config.Any(p.stats.admin...), p.statsGuard()
	if len(p.stats.scope) > 0 {
		scope := &config.Header{Name: config.StatsScopeHeader, Value: config.Literal(strings.Join(p.stats.scope, ","))}
		guard = append([]rule{{config.Rule{SetHeader: scope}, p.stats.at}}, guard...)
	}
	if admin != never {
		add(p.stats.at, config.BuiltinStatsAdmin, config.All(p.statsRequest(), admin), guard)
	}
	if admin != "" {
		add(p.stats.at, config.BuiltinStats, p.statsRequest(), guard)
	}
	return routes
}
