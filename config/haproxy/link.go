package haproxy

import (
	"slices"

	"lb/config"
)

// link joins each frontend to the backends that it names.
func (ld *loader) link() {
	frontends := map[string]*proxy{}
	for _, p := range ld.proxies {
		if p.front {
			p.claimName(frontends)
		}
		if p.back {
			p.claimName(ld.backends)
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

func (p *proxy) claimName(among map[string]*proxy) {
	if other := among[p.name]; other != nil && p.name != "" {
		p.loader.Errorf(p.at, "%s has the name %q too", other.at, p.name)
	} else {
		among[p.name] = p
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
