package rules

import (
	"cmp"
	"net/http"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/urlpath"
)

// scope is what listeners, routes and pools all have.
type scope struct {
	name              string
	request, response []rule
	pages             map[int]errorPage
	meter             *meter
}

func (s *scope) empty() bool { return len(s.request)+len(s.response)+len(s.pages) == 0 }

// Router serves one listener.
type Router struct {
	scope
	// Default is the listener's pool, or nil.
	Default *Pool
	// Plain says that every request goes to Default unchanged and unlogged, so that it needs no Env.
	// No listener is plain beside a cache, which must see the writes on all of them.
	Plain bool

	listener   *config.Listener
	table      *Table
	connection []rule
	routes     *index
	requests   *atomic.Int64
	logs       []*accessLog
}

// Route is a compiled route.
type Route struct {
	scope
	Name   string
	Config *config.Route
	// Index is the route's place in the config.
	Index int

	when          condition
	pool          *Pool
	final         []rule // follows the request rules, even after a stop
	fallbackPool  *Pool
	fallbackReply action
	logs          []*accessLog
}

// Pool is a pool's rules.
type Pool struct {
	scope
	Name   string
	Config *config.Pool
	// Index is the pool's place in Table.Pools.
	Index int

	key getter
}

type stage uint8

const (
	listenerRules stage = iota
	routeChoice
	routeRules
	routeEnd
	poolChoice
	poolRules
)

const maxReroutes = 10

// HasConnectionRules says whether Accept has anything to do.
func (r *Router) HasConnectionRules() bool { return len(r.connection) > 0 }

// Accept runs the connection rules. Unless they refuse the connection, the
// caller keeps the Memo for its requests and closes it at the end.
func (r *Router) Accept(conn Conn, now clock.Instant) (memo *Memo, ok bool) {
	e := &Env{Facts: Facts{Conn: conn, Client: conn.Peer.Addr(), Start: now}, progress: progress{router: r, now: now}}
	if e.run(r.connection) != next {
		release(e.counts)
		return nil, false
	}
	memo = &Memo{vars: e.vars, counts: e.counts}
	if e.chosen != nil {
		memo.pool = e.chosen.Name
	}
	return memo, true
}

// Begin starts a request whose Facts have been filled in. End must follow.
func (e *Env) Begin(r *Router) {
	e.router = r
	e.look()
	if r.table.remembers {
		e.remember(r.table.requestHeaders)
	}
	if r.table.countsRequests {
		r.requests.Add(1)
	}
	if e.Memo != nil {
		e.chosen = r.table.pools[e.Memo.pool]
	}
}

// Decide runs the request rules and chooses a route and a pool.
func (e *Env) Decide(now clock.Instant) Verdict {
	if !e.checking && now < e.Until {
		return Wait
	}
	e.now, e.checking, e.Until = now, false, 0
	for ; e.stage <= poolRules; e.stage++ {
		switch verdict := e.runStage(); verdict {
		case next:
		case reroute:
			if e.reroutes++; e.reroutes > maxReroutes {
				return e.refuse(http.StatusInternalServerError, "the routes send the request round in a circle")
			}
			e.stage = routeChoice - 1
		default:
			if e.checking {
				e.Until = clock.Never
			}
			return verdict
		}
	}
	// Otherwise /private/../public would pass as /public, and reach a backend that sees /private.
	if e.live.ambiguous && !e.router.listener.PassDotSegments {
		e.setTarget(e.push(urlpath.Path.Append(e.scratch, e.live.path)), e.live.query())
	}
	return Forward
}

func (e *Env) runStage() Verdict {
	switch {
	case e.stage == listenerRules:
		return e.run(e.router.request)
	case e.stage == routeChoice:
		if e.Route = e.router.routes.find(e); e.checking {
			return Wait
		}
	case e.stage == poolRules:
		return e.run(e.Pool.request)
	case e.stage == poolChoice:
		if e.Pool = e.chosen; e.Pool == nil && e.Route != nil {
			e.Pool = e.Route.pool
		}
		if e.Pool = cmp.Or(e.Pool, e.router.Default); e.Pool == nil {
			return e.refuse(http.StatusNotFound, "no route matches the request")
		}
	case e.Route == nil:
	case e.stage == routeRules:
		return e.run(e.Route.request)
	default:
		return e.run(e.Route.final)
	}
	return next
}

// Hash returns the hash of the pool's affinity key, which is the same in every process.
func (e *Env) Hash() (hash uint64, ok bool) {
	if e.Pool.key == nil {
		return 0, false
	}
	key := e.Pool.key(e)
	return xxhash.Sum64(key), len(key) > 0
}

func (r *Router) isPlain(routes []*Route) bool {
	return r.Default != nil && r.Default.empty() && r.Default.key == nil && r.empty() &&
		len(r.connection)+len(routes)+len(r.logs) == 0
}
