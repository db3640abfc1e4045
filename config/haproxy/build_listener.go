package haproxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"lb/config"
)

// build turns the proxies into the model.
func (ld *loader) build() {
	for _, target := range ld.logs {
		if target.syslog != nil {
			ld.Config.Log.Syslog = append(ld.Config.Log.Syslog, *target.syslog)
		}
	}
	for _, p := range ld.proxies {
		if p.back && p.needsPool() {
			p.buildPool()
		}
	}
	for _, p := range ld.proxies {
		if p.front && len(p.binds) == 0 && !p.back {
			ld.Notef(p.at, config.Ignored, "frontend %s: it has no bind line", p.name)
		} else if len(p.binds) > 0 {
			p.buildListeners()
		}
	}
	if ld.maxconn > 0 && slices.ContainsFunc(ld.Config.Listeners, func(l config.Listener) bool { return l.Name != ld.Config.Listeners[0].Name }) {
		ld.Notef(ld.maxconnAt, config.Differs, "maxconn: the limit applies to each frontend, not to their sum")
	}
}

const usualInspectDelay = 5 * time.Second

var everyone = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// route sends the requests that meet a condition to a pool.
type route struct {
	when config.Condition
	pool string
	at   config.Position
}

func (p *proxy) buildListeners() {
	ld := p.loader
	shared := config.Defaults[config.Listener]()
	shared.Name, shared.Mode, shared.ReusePort = p.name, p.mode, !ld.noReusePort
	shared.AccessLogs = p.accessLogs()
	connection := p.sequence(p.connection, p.session)
	var request, response []rule
	choices := p.buildRoutes(&shared)
	if p.mode == config.ModeHTTP {
		shared.Forwarded, shared.ErrorPages, shared.Compress = config.ForwardedPass, p.pages.list(), p.compressed()
		shared.Timeout.Head = cmp.Or(p.timeouts["http-request"], p.timeouts["client"])
		shared.Timeout.Idle = cmp.Or(p.timeouts["http-keep-alive"], shared.Timeout.Head)
		shared.Timeout.Stall = p.timeouts["client"]
		shared.KeepAlive = !p.closesClient && !p.allBackendsClose()
		request = p.sequence(p.monitorRules(), p.captureRules[onRequest], p.idRules(), p.requestRules(), p.redirectRules(), choices)
		response = p.sequence(p.responseRules(), p.afterResponse)
	} else {
		connection = p.sequence(p.connection, p.session, p.content, choices)
		if p.readsHello {
			shared.Timeout.Hello = cmp.Or(p.inspectDelay, usualInspectDelay)
		}
	}
	bound := map[string]bool{}
	for _, b := range p.binds {
		for _, address := range b.addresses {
			if bound[address] {
				continue
			}
			bound[address] = true
			index, listener := len(ld.Config.Listeners), shared
			ld.Place(b.at, "listener", index)
			listener.Address, listener.TLS, listener.ProxyProtocol = address, b.listenerTLS(), b.acceptProxy
			listener.IPv6Only, listener.SocketMode = b.v6only, b.mode
			if b.acceptProxy {
				listener.TrustedProxies, listener.ClientHeader = everyone, "" // the PROXY header alone names the client
				p.checkConnectionRules()
			}
			listener.MaxConnections = leastOf(b.maxconn, p.maxconn, ld.maxconn)
			listener.Connection = ld.placeRules(connection, "listener", index, "connection")
			listener.Request = ld.placeRules(request, "listener", index, "request")
			listener.Response = ld.placeRules(response, "listener", index, "response")
			ld.Config.Listeners = append(ld.Config.Listeners, listener)
		}
	}
}

// buildRoutes adds the frontend's routes, and returns the rules for the choices that no route can make.
func (p *proxy) buildRoutes(listener *config.Listener) (choices []rule) {
	routes := p.pageRoutes("", nil)
	// undecided holds when no earlier line has chosen; routes need only the part that rules decide.
	var undecided, notByRule []config.Condition
	for _, r := range routes {
		undecided = append(undecided, config.Not(r.when))
	}
	for _, s := range p.switches {
		switch {
		case s.dynamic != "":
			when := config.All(append(slices.Clip(undecided), s.when, p.namesBackend(s))...)
			choices = append(choices, rule{config.Rule{When: when, Pool: s.dynamic}, s.line.at})
			notByRule = append(notByRule, config.Not(s.when))
		case s.to.disabled || s.when == never:
			continue
		default:
			when := config.All(append(slices.Clip(notByRule), s.when)...)
			routes = append(append(routes, p.pagesOf(s.to, when)...), route{when, s.to.name, s.line.at})
		}
		if !p.loader.afford(s.line.at, len(notByRule)*len(undecided)*itemCost) || s.when == "" {
			break
		}
		undecided = append(undecided, config.Not(s.when))
	}
	if s := p.fallback; s != nil && !s.to.disabled && s.to.needsPool() {
		routes = append(append(routes, p.pagesOf(s.to, "")...), route{"", s.to.name, s.line.at})
	}
	for _, r := range routes {
		if r.when == "" {
			listener.Pool = r.pool
			return choices
		}
		p.addRoute(r.at, func(route *config.Route) { route.When, route.Pool = r.when, r.pool })
	}
	if p.mode == config.ModeHTTP {
		p.addRoute(p.at, func(route *config.Route) {
			if len(choices) > 0 {
				route.When = config.Not(config.Any(each(choices, func(r rule) config.Condition { return r.When })...))
			}
			route.Reply = cmp.Or(p.pages[http.StatusServiceUnavailable], statusPage(http.StatusServiceUnavailable, "No backend takes this request."))
		})
	}
	return choices
}

// namesBackend keeps a name that a client can influence from choosing a stats page or a pool of another mode.
func (p *proxy) namesBackend(s *backendSwitch) config.Condition {
	var names []string
	for _, to := range p.targets(s) {
		if names = append(names, to.name); to.stats.enabled && to.statsRequest() != p.statsRequest() && !to.front {
			p.loader.Notef(to.stats.at, config.Differs, "the page is not served where use_backend computes this backend's name")
		}
	}
	if len(names) == 0 {
		return never
	}
	return config.Test(config.Quote(string(s.dynamic)), "==", names...)
}

func (p *proxy) addRoute(at config.Position, fill func(*config.Route)) {
	route := config.Defaults[config.Route]()
	route.Listeners = config.Names{p.name}
	fill(&route)
	p.loader.Place(at, "route", len(p.loader.Config.Routes))
	p.loader.Config.Routes = append(p.loader.Config.Routes, route)
}

// pagesOf gives the routes to a backend's own pages, unless the frontend's have taken the same requests.
func (p *proxy) pagesOf(to *proxy, when config.Condition) []route {
	if to == p || len(to.metrics) == 0 && to.statsRequest() == p.statsRequest() {
		return nil
	}
	return to.pageRoutes(when, to.requestRules())
}

// checkConnectionRules refuses, behind accept-proxy, what HAProxy would judge by the proxy's own address.
func (p *proxy) checkConnectionRules() {
	for _, r := range p.connection {
		if strings.Contains(string(r.When), "client") || r.Count != nil {
			p.loader.Errorf(r.at, "behind accept-proxy, lb's rules see only the address in the PROXY header; use tcp-request session, or a firewall for the proxy's own")
		}
	}
}

func (p *proxy) allBackendsClose() bool {
	switches := slices.DeleteFunc(append(slices.Clone(p.switches), p.fallback), func(s *backendSwitch) bool { return s == nil })
	return len(switches) > 0 && !slices.ContainsFunc(switches, func(s *backendSwitch) bool { return s.to == nil || !s.to.closesClient })
}

func (p *proxy) compressed() *config.Compress {
	if p.compress == nil || len(p.compress.Encodings) == 0 {
		return nil
	}
	return p.compress
}

// leastOf gives the least of some limits, for which 0 is none.
func leastOf[T ~int | ~int64](limits ...T) T {
	if limits = slices.DeleteFunc(limits, func(limit T) bool { return limit == 0 }); len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}
