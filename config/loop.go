package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"lb/internal/expr"
)

// refuseLoops catches a listener that is its own backend: one request would go round until it had used every descriptor.
// It is a common way to reach another host or path, so only a request that surely comes back to the same route is refused.
func (c *Config) refuseLoops(r report, byListener [][]int) {
	type member struct {
		pool  string
		index int
	}
	byAddress := map[string][]member{}
	for name, pool := range c.Pools {
		for i, b := range pool.Backends {
			if b.Address != "" && !b.Disabled {
				byAddress[b.Address] = append(byAddress[b.Address], member{name, i})
			}
		}
	}
	for i := range c.Listeners {
		l, own := &c.Listeners[i], map[string]int{}
		for _, address := range spellings(l.Address) {
			for _, m := range byAddress[address] {
				own[m.pool] = m.index
			}
		}
		if len(own) == 0 {
			continue
		}
		ways := c.waysOf(byListener[i])
		for _, w := range ways {
			name := cmp.Or(w.route.Pool, l.Pool)
			if index, ok := own[name]; ok && w.comesBack(ways, l, c.Pools[name]) {
				r.at("pool", name, "backends", strconv.Itoa(index)).errorf("",
					"lb itself listens on %s, so requests would go round in a loop; listen on another port", c.Pools[name].Backends[index].Address)
				delete(own, name)
			}
		}
	}
}

// spellings lists the backend addresses that surely reach a listener.
func spellings(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	v4, v6 := []string{"127.0.0.1", "localhost", "0.0.0.0"}, []string{"[::1]"}
	all := []string{address}
	for _, host := range map[string][]string{"": slices.Concat(v4, v6), "0.0.0.0": v4, "127.0.0.1": v4, "localhost": v4, "::": v6}[host] {
		all = append(all, host+":"+port)
	}
	return all
}

// way is one host and path of a route.
type way struct {
	Match
	route *Route
}

// waysOf ends with the way of the requests that no route matches.
func (c *Config) waysOf(routes []int) (ways []way) {
	for _, i := range routes {
		for _, match := range c.Routes[i].Matches() {
			ways = append(ways, way{match, &c.Routes[i]})
		}
	}
	return append(ways, way{route: &Route{}})
}

// comesBack says that a request which takes this way to its own listener takes it again.
func (w way) comesBack(ways []way, l *Listener, pool *Pool) bool {
	if w.route.Reply != nil || w.route.Redirect != nil || w.route.StripPrefix || !sameEachRound(w.route.When) {
		return false
	}
	request := w.Match
	for _, rule := range slices.Concat(w.route.Request, pool.Request, l.Connection, l.Request) {
		if !request.follow(&rule) {
			return false
		}
	}
	var chosen *way
	for i, next := range ways {
		goesAhead := next.covers(request) && (chosen == nil || chosen.covers(next.Match) && chosen.Match != next.Match)
		switch {
		case !goesAhead:
		case next.route == w.route || next.route.When == "":
			chosen = &ways[i]
		case !sameEachRound(next.route.When):
			return false
		}
	}
	return chosen.route == w.route
}

// follow applies a rule to a request. It reports false if the rule may end the round, or lead who knows where.
func (m *Match) follow(rule *Rule) bool {
	header := cmp.Or(rule.SetHeader, rule.AddHeader)
	switch {
	case header == nil:
		return rule.RemoveHeader != "" || rule.SetVar != nil || rule.SetPath == "{path}"
	case !strings.EqualFold(header.Name, "Host"), header.Value == "{host}", header.Value == "{original.host}":
		return true
	}
	host, _, err := net.SplitHostPort(string(header.Value))
	if err != nil {
		host = string(header.Value)
	}
	m.Host = routeHost(host)
	return rule.When == "" && hostPattern().MatchString(m.Host)
}

// sameEachRound says that a condition reads only the request line, which lb passes on as it came.
func sameEachRound(when Condition) bool {
	parsed, err := expr.ParseCondition(string(when))
	return when == "" || err == nil && !slices.ContainsFunc(parsed.Values(), func(v *expr.Value) bool {
		return !slices.Contains([]string{"method", "path", "raw_path", "target", "query", "query_string"}, v.Name)
	})
}
