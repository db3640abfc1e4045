package haproxy

import (
	"slices"

	"lb/config"
)

// link joins each frontend to the backends that it names.
func (ld *loader) link() {
	frontends := map[string]*proxy{}
	for _, p := range ld.proxies {
		for names, has := range map[*map[string]*proxy]bool{&frontends: p.front, &ld.backends: p.back} {
			if other := (*names)[p.name]; has && other != nil && p.name != "" {
				ld.Errorf(p.at, "%s has the name %q too", other.at, p.name)
			} else if has {
				(*names)[p.name] = p
			}
		}
	}
	ld.proxies = slices.DeleteFunc(ld.proxies, func(p *proxy) bool { return p.disabled })
	for _, p := range ld.proxies {
		if p.front {
			p.link()
		}
		p.checkHTTPFetches()
	}
}

func (p *proxy) link() {
	if p.back && p.fallback == nil {
		p.fallback = &backendSwitch{line: line{loader: p.loader, at: p.at}, name: p.name}
	}
	var modes []config.Mode
	for _, s := range append(slices.Clip(p.switches), p.fallback) {
		for _, to := range p.targets(s) {
			if len(p.binds) > 0 && (len(to.users) == 0 || to.users[len(to.users)-1] != p) {
				to.users = append(to.users, p)
			}
			if !slices.Contains(modes, to.mode) && (to != p || len(p.servers) > 0) {
				modes = append(modes, to.mode)
			}
			if p.mode == config.ModeHTTP && to.mode == config.ModeTCP {
				p.loader.Errorf(s.line.at, `an HTTP frontend cannot use the TCP backend %q; add "mode http" to it`, to.name)
			}
		}
	}
	switch {
	case p.mode == config.ModeHTTP || !slices.Contains(modes, config.ModeHTTP):
	case len(modes) > 1:
		p.loader.Errorf(p.at, "a TCP frontend cannot use both TCP and HTTP backends in lb; give each kind a frontend")
	default:
		p.mode = config.ModeHTTP // HAProxy switches when it has chosen the backend
	}
}

// checkHTTPFetches covers HAProxy's reading of a request in TCP mode, if it has happened to arrive or is waited for.
func (p *proxy) checkHTTPFetches() {
	for _, at := range p.httpFetches {
		switch {
		case p.mode == config.ModeHTTP:
		case p.inspectDelay > 0:
			p.loader.Errorf(at, "lb does not read HTTP in TCP mode; use mode http")
		default:
			p.loader.Notef(at, config.Differs, "in TCP mode this never has a value, where HAProxy's depends on timing; use mode http")
		}
	}
}

// targets gives the backends that a switch may choose.
func (p *proxy) targets(s *backendSwitch) []*proxy {
	switch {
	case s == nil:
		return nil
	case s.dynamic != "" && p.loader.afford(s.line.at, len(p.loader.proxies)*itemCost):
		return slices.DeleteFunc(slices.Clone(p.loader.proxies), func(to *proxy) bool { return !to.back || to.mode != p.mode })
	case s.dynamic != "":
		return nil
	}
	s.to = named(&s.line, "backend", p.loader.backends, s.name)
	s.line.report()
	if s.to == nil || s.to.disabled {
		return nil
	}
	return []*proxy{s.to}
}

// sequence joins lists of rules. A stop ends only its own list, so where
// another follows, it becomes a variable that the rest of its list tests.
func (p *proxy) sequence(lists ...[]rule) []rule {
	lists = slices.DeleteFunc(slices.Clone(lists), func(list []rule) bool { return len(list) == 0 })
	var joined []rule
	for i, list := range lists {
		var running config.Condition
		var marker string
		for n, r := range list {
			r.When = config.All(running, r.When)
			switch {
			case r.Stop && n == len(list)-1:
				continue
			case r.Stop && i < len(lists)-1:
				if marker == "" {
					marker = p.loader.newVariable("allowed")
				}
				r.Stop, r.SetVar = false, &config.Header{Name: marker, Value: "1"}
				running = config.Condition("not var." + marker)
			}
			joined = append(joined, r)
		}
	}
	return joined
}

// provided limits rules to a condition.
func provided(when config.Condition, rules []rule) []rule {
	return each(rules, func(r rule) rule {
		r.When = config.All(when, r.When)
		return r
	})
}

// placeRules records where the rules at a path of the model were written, and gives them in the model's form.
func (ld *loader) placeRules(rules []rule, path ...any) []config.Rule {
	placed := make([]config.Rule, len(rules))
	for i, r := range rules {
		if !ld.afford(r.at, itemCost+len(r.When)) {
			return nil
		}
		ld.Place(r.at, append(path, i)...)
		placed[i] = r.Rule
	}
	return placed
}

// requestRules gives a proxy's rules up to its stats page.
func (p *proxy) requestRules() []rule {
	if p.mode == config.ModeTCP {
		return nil
	}
	return p.sequence(p.content, p.requestCounts, p.request, p.oldRequest, p.addRequest)
}

// redirectRules come after the proxy's own pages.
func (p *proxy) redirectRules() []rule {
	var when config.Condition
	if p.stats.enabled {
		when = config.Not(p.statsRequest())
	}
	for _, metrics := range p.metrics {
		when = config.All(when, config.Not(metrics.When))
	}
	return provided(when, p.redirects)
}

// responseRules gives a proxy's rules for the servers' responses.
func (p *proxy) responseRules() []rule {
	return provided("from_backend", p.sequence(p.captureRules[onResponse], p.response, p.oldResponse, p.addedLast))
}
