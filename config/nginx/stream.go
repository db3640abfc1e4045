package nginx

import "lb/config"

// relay completes the listener settings of a stream's server, and returns its routes if it has several destinations.
func (v *server) relay() (routes []route) {
	s, l := v.site, &v.site.listener
	if s.pass == nil {
		s.scope.failf("it has no proxy_pass")
		return nil
	}
	sc := s.newScript(s.scope.statement)
	sc.run(named(s.scope.block, "set"), "")
	l.Connection = append(sc.rules, s.limitRules()...)
	if denied := s.firstMatchIs("deny"); denied != "false" {
		l.Connection = append(l.Connection, config.Rule{When: denied, Close: true})
	}
	for _, d := range s.destinations() {
		if d.when == "" {
			l.Pool = d.pool
			continue
		}
		r := route{config.Defaults[config.Route](), s.pass.at}
		r.When, r.Pool, r.AccessLogs = d.when, d.pool, s.accessLogs()
		routes = append(routes, r)
	}
	return routes
}
