package rules

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/http1"
	"lb/internal/password"
	"lb/internal/status"
	"lb/internal/urlpath"
)

// Options connect the rules to the rest of lb.
type Options struct {
	// BackendsUp counts a pool's backends that take traffic. It must not block.
	BackendsUp func(pool string) int
	// Connections counts a listener's open connections, and all that it has accepted.
	Connections func(listener string) (open, accepted int64)
	// OpenLog returns where an access log's lines go. Writing there must not block.
	OpenLog func(*config.AccessLog) (io.Writer, error)
}

// Table is a compiled config.
type Table struct {
	// Routers has one for each of the config's listeners, in order.
	Routers []*Router
	// Routes are in file order, and Pools in the order of their names.
	Routes []*Route
	Pools  []*Pool
	// ReadsLocal says that Conn.Local is needed. Finding it takes a system call.
	ReadsLocal bool

	pools          map[string]*Pool
	state          map[string]any // limits, counters and verified passwords, by identity
	countsRequests bool
	// What must be copied from a message, since it is read after the message has gone.
	remembers                       bool
	requestHeaders, responseHeaders []string
}

type compiler struct {
	config          *config.Config
	options         Options
	table, previous *Table
	err             error

	// What is being compiled.
	scope *scope
	phase expr.Phase
	alike map[string]int

	maps, templates map[inPhase]getter
	userLists       map[string]*password.List
}

// Compile compiles a valid config. Limits and counters carry on from previous, which may be nil.
func Compile(cfg *config.Config, previous *Table, options Options) (*Table, error) {
	t := &Table{pools: map[string]*Pool{}, state: map[string]any{}}
	c := &compiler{
		config: cfg, options: options, table: t, previous: cmp.Or(previous, &Table{}),
		maps: map[inPhase]getter{}, templates: map[inPhase]getter{}, userLists: map[string]*password.List{},
	}
	for i, name := range slices.Sorted(maps.Keys(cfg.Pools)) {
		t.pools[name] = c.pool(i, name)
		t.Pools = append(t.Pools, t.pools[name])
	}
	for i, name := range routeNames(cfg.Routes) {
		t.Routes = append(t.Routes, c.route(i, name))
	}
	caches := cfg.Caches()
	for i, routes := range cfg.RoutesByListener() {
		t.Routers = append(t.Routers, c.router(&cfg.Listeners[i], routes, caches))
	}
	return t, c.err
}

func (c *compiler) failed(err error) bool {
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("%s: %w", c.scope.name, err)
	}
	return err != nil
}

func (c *compiler) enter(s *scope, name string, request, response []config.Rule, pages []config.ErrorPage) {
	s.name, c.scope, c.alike = name, s, map[string]int{}
	s.response, s.pages = c.rules(expr.Response, response), c.errorPages(pages)
	s.request = c.rules(expr.Request, request)
}

func (c *compiler) pool(i int, name string) *Pool {
	cfg := c.config.Pools[name]
	p := &Pool{Name: name, Config: cfg, Index: i}
	c.enter(&p.scope, "pool "+name, cfg.Request, cfg.Response, cfg.ErrorPages)
	if key := cfg.HashKey(); key != "" {
		p.key = c.key(key)
	}
	return p
}

// routeNames gives each route a name of its own that does not depend on its place in the file.
func routeNames(routes []config.Route) []string {
	names, used := make([]string, len(routes)), map[string]int{}
	for i := range routes {
		used[routes[i].Name]++
	}
	for i := range routes {
		r := &routes[i]
		if names[i] = r.Name; r.Name != "" {
			continue
		}
		names[i] = cmp.Or(strings.Join(r.Host, ",")+r.Path+r.ExactPath, "/")
		if used[names[i]]++; used[names[i]] > 1 {
			names[i] = fmt.Sprintf("%s #%d", names[i], used[names[i]])
		}
	}
	return names
}

func (c *compiler) route(i int, name string) *Route {
	cfg := &c.config.Routes[i]
	r := &Route{Name: name, Config: cfg, Index: i, pool: c.table.pools[cfg.Pool]}
	c.enter(&r.scope, "route "+name, cfg.Request, cfg.Response, cfg.ErrorPages)
	r.when = c.condition(cfg.When)
	var first []rule
	add := func(list *[]rule, key string, do action) {
		*list = append(*list, rule{do: do, describe: func() string { return r.name + ": " + key }})
	}
	if cfg.RateLimit != nil {
		add(&first, "rate_limit", c.rateLimit(cfg.RateLimit))
	}
	if cfg.BasicAuth != nil {
		add(&first, "basic_auth", c.basicAuth(cfg.BasicAuth))
	}
	r.request = append(first, r.request...)
	if cfg.Reply != nil {
		add(&r.final, "reply", c.reply(cfg.Reply))
	}
	if cfg.Redirect != nil {
		add(&r.final, "redirect", c.redirect(cfg.Redirect))
	}
	if cfg.MaxBody > 0 {
		add(&r.final, "max_body", maxBody(int64(cfg.MaxBody)))
	}
	if cfg.StripPrefix {
		add(&r.final, "strip_prefix", stripPrefix([]byte(strings.TrimSuffix(cfg.Matches()[0].Path, "/"))))
	}
	if cfg.MaxConcurrent > 0 {
		add(&r.final, "max_concurrent", admit(c.meter(), int64(cfg.MaxConcurrent)))
	} else if r.meter != nil {
		r.final = append(r.final, rule{do: admit(r.meter, 0)})
	}
	if f := cfg.Fallback; f != nil {
		if r.fallbackPool, c.phase = c.table.pools[f.Pool], expr.Response; f.Reply != nil {
			r.fallbackReply = c.reply(f.Reply)
		}
	}
	r.logs = c.accessLogs(cfg.AccessLogs, config.ModeHTTP)
	return r
}

// maxBody refuses a body that declares too great a length. The balancer measures the others.
func maxBody(most int64) action {
	return func(e *Env) Verdict {
		if body := e.Request.Body; body.Framing == http1.Sized && body.Remaining > most {
			return e.refuse(http.StatusRequestEntityTooLarge, "the body is over max_body")
		}
		return next
	}
}

// stripPrefix keeps the client's spelling of the rest of the path, such as a %2F, where it can.
func stripPrefix(prefix []byte) action {
	return func(e *Env) Verdict {
		path := e.path(&e.live)
		if rest, ok := bytes.CutPrefix(e.live.rawPath(), prefix); ok && !e.live.ambiguous {
			e.setTarget(rest, e.live.query())
		} else if rest, ok = bytes.CutPrefix(path, prefix); ok {
			e.setTarget(e.push(urlpath.Path.Append(e.scratch, rest)), e.live.query())
		}
		// What is left of /static../secret is a dot segment.
		e.path(&e.live)
		return next
	}
}

func (c *compiler) router(cfg *config.Listener, indexes []int, caches bool) *Router {
	r := &Router{listener: cfg, table: c.table, Default: c.table.pools[cfg.Pool]}
	c.enter(&r.scope, "listener "+cfg.Name, cfg.Request, cfg.Response, cfg.ErrorPages)
	r.requests = state(c, "requests of "+r.name, func() *atomic.Int64 { return new(atomic.Int64) })
	r.connection = c.rules(expr.Connection, cfg.Connection)
	logs := cfg.AccessLogs
	if logs == nil {
		logs = c.config.AccessLogs
	}
	r.logs = c.accessLogs(logs, cfg.Mode)
	routes := make([]*Route, len(indexes))
	for i, index := range indexes {
		routes[i] = c.table.Routes[index]
	}
	r.routes, r.Plain = newIndex(routes), r.isPlain(routes) && !caches
	return r
}

// Limits reports on each route, listener and pool that has a limit.
func (t *Table) Limits() []status.Route {
	if t == nil {
		return nil
	}
	var list []status.Route
	seen := map[*meter]bool{nil: true}
	add := func(m *meter, s status.Route) {
		if !seen[m] {
			s.Active, s.Shed, s.Limited = int(m.active.Load()), m.shed.Load(), m.limited.Load()
			list, seen[m] = append(list, s), true
		}
	}
	for _, r := range t.Routes {
		add(r.meter, status.Route{Name: r.Name, Pool: r.Config.Pool, MaxConcurrent: r.Config.MaxConcurrent})
	}
	for _, r := range t.Routers {
		add(r.meter, status.Route{Name: r.name})
	}
	for _, p := range t.Pools {
		add(p.meter, status.Route{Name: p.name, Pool: p.Name})
	}
	return list
}
