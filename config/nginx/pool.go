package nginx

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

func poolKeywords() []keyword {
	return []keyword{
		{names: "proxy_connect_timeout grpc_connect_timeout", in: inProxies, args: one,
			apply: func(s *site, st *statement) { s.link.Timeout.Connect = st.time() }},
		{names: "proxy_read_timeout grpc_read_timeout", in: inWeb, args: one, apply: func(s *site, st *statement) { s.readTimeout = st.time() }},
		{names: "proxy_timeout", in: inStreams, args: one, apply: func(s *site, st *statement) { s.readTimeout = st.time() }},
		{names: "proxy_send_timeout grpc_send_timeout", in: inWeb, args: one, note: "a body may stall for the longer of this and the read timeout",
			apply: func(s *site, st *statement) { s.sendTimeout = st }},
		{names: "proxy_next_upstream grpc_next_upstream", in: inWeb, args: oneOrMore, apply: (*site).nextUpstream},
		{names: "proxy_next_upstream", in: inStreams, args: one, apply: func(s *site, st *statement) {
			if !st.on() {
				s.link.Retry.On = nil
			}
		}},
		{names: "proxy_next_upstream_tries grpc_next_upstream_tries", in: inProxies, args: one,
			apply: func(s *site, st *statement) { s.link.Retry.Attempts = min(st.count(st.args[0]), 1000) }},
		{names: "proxy_next_upstream_timeout grpc_next_upstream_timeout", class: differs, in: inProxies, args: one,
			note: "lb bounds each attempt and their number, not their total time"},
		{names: "proxy_http_version", in: inWeb, args: one, note: "1.0 becomes 1.1", apply: func(s *site, st *statement) {
			switch st.choice("1.1", "1.0", "2") {
			case "1.0":
				st.differs("lb speaks HTTP/1.1 to backends")
			case "2":
				s.link.Protocol = config.HTTP2
			}
		}},
		{names: "proxy_protocol", in: inStreams, args: one, apply: func(s *site, st *statement) {
			if st.on() {
				s.link.ProxyProtocol = config.ProxyV1
			}
		}},
	}
}

// link holds what lb keeps in a pool and nginx in a location.
type link struct {
	Timeout       config.PoolTimeouts
	Retry         config.Retry
	Protocol      config.Protocol
	ProxyProtocol config.ProxyProtocol
}

func newLink() link {
	l := link{Timeout: config.Defaults[config.PoolTimeouts](), Protocol: config.HTTP1, ProxyProtocol: config.ProxyOff}
	l.Timeout.Connect = time.Minute
	l.Retry = config.Retry{
		On:      []config.RetryCause{config.RetryConnect, config.RetryClosed, config.RetryTimeout},
		Methods: config.IdempotentMethods, Budget: 100,
	}
	return l
}

func (s *site) nextUpstream(st *statement) {
	retry := &s.link.Retry
	retry.On = nil
	on := func(causes ...config.RetryCause) func(string) {
		return func(string) { retry.On = append(retry.On, causes...) }
	}
	cases := parameters{
		"error": on(config.RetryConnect, config.RetryClosed), "timeout": on(config.RetryConnect, config.RetryTimeout),
		"invalid_header": on(config.RetryMalformed), "off": nil, "updating": nil,
		"non_idempotent": func(string) { retry.Methods = config.AllMethods },
	}
	for _, status := range []int{403, 404, 429, 500, 502, 503, 504} {
		cases["http_"+strconv.Itoa(status)] = func(string) { retry.Statuses = append(retry.Statuses, status) }
	}
	st.parameters(st.args, cases)
	if slices.Contains(st.args, "off") {
		retry.On, retry.Statuses = nil, nil
	}
	// In one order, equal settings share a pool.
	retry.On = slices.DeleteFunc(config.RetryConnect.Values(), func(c config.RetryCause) bool { return !slices.Contains(retry.On, c) })
	slices.Sort(retry.Statuses)
}

func (s *site) timeouts() config.PoolTimeouts {
	t := s.link.Timeout
	t.Response, t.Stall, t.Tunnel = s.readTimeout, s.readTimeout, s.readTimeout
	if st := s.sendTimeout; st != nil && st.time() != s.readTimeout {
		t.Stall = max(t.Stall, st.time())
		st.differs("lb has one limit for a stalled body, in either direction; it is %s here", t.Stall)
	}
	return t
}

var notInName = config.LazyRegexp(`[^\w.-]+`)

func (u *upstream) poolName() string {
	return cmp.Or(strings.Trim(notInName().ReplaceAllString(u.title, "_"), "_"), "pool")
}

// poolFor returns the pool that reaches a destination in this site's way.
func (s *site) poolFor(d destination) string {
	u := s.upstreamFor(d)
	s.aim(d)
	pool := new(u.pool)
	pool.Retry, pool.Protocol, pool.ProxyProtocol, pool.Timeout = s.link.Retry, s.link.Protocol, s.link.ProxyProtocol, s.timeouts()
	if pool.Retry.Attempts >= len(u.servers) { // nginx tries no server twice
		pool.Retry.Attempts = 0
	}
	if s.isGRPC() {
		pool.Protocol = config.HTTP2
	}
	if d.isSecure() || s.streamTLS {
		pool.TLS = s.tlsToBackends()
	}
	if len(pool.DNS.Nameservers) == 0 && (u.resolves || u.name != "upstream" && s.isDynamic()) {
		pool.DNS = s.resolver
	}
	if u.hash != nil {
		pool.Hash = config.Key("{" + s.client + "|mask(24,128)}")
		if u.hash.name == "hash" {
			pool.Hash = s.key(u.hash, u.hash.args[0])
		}
	}
	way := fmt.Sprintf("%v %s %s %v %q %#v", pool.Retry, pool.Protocol, pool.ProxyProtocol, pool.DNS, pool.Hash, pool.TLS)
	if s.stream {
		way += fmt.Sprint(pool.Timeout) // a TCP listener has no route to hold them
	} else {
		for _, name := range s.hiddenByDefault() {
			pool.Response, way = append(pool.Response, config.Rule{RemoveHeader: name}), way+name
		}
	}
	if u.uses[way] == "" {
		u.uses[way] = s.addPool(u, pool)
	}
	return u.uses[way]
}

func (s *site) upstreamFor(d destination) *upstream {
	name := strings.ToLower(d.host)
	if u := s.upstreams[name]; u != nil {
		return u
	}
	if host, _ := splitPort(name, ""); s.upstreams[host] != nil && s.upstreams[host].name == "upstream" {
		if !s.isDynamic() {
			s.pass.failf("%q is an upstream, so it takes no port", host)
		}
		return s.upstreams[host]
	}
	port := d.defaultPort()
	if s.stream {
		port = ""
	}
	backend := s.pass.backend(d.host, port)
	if s.upstreams[backend.Address] == nil {
		u := newUpstream(s.pass, backend.Address, s.stream)
		backend.MaxFails = 1
		u.pool.Backends, u.servers = []config.Backend{backend}, []*statement{s.pass}
		s.upstreams[backend.Address] = u
	}
	return s.upstreams[backend.Address]
}

func (s *site) addPool(u *upstream, pool *config.Pool) string {
	if len(u.uses) > 0 && len(u.servers) > 1 {
		s.pass.differs("locations reach %s with different settings, so each set of them has its own rotation and failure counts", u.title)
	}
	s.spend(s.pass.at, len(u.servers))
	name := freeName(s.loader, s.Config.Pools, u.poolName())
	s.Config.Pools[name] = pool
	s.Place(u.at, "pool", name)
	for i, st := range u.servers {
		s.Place(st.at, "pool", name, "backends", i)
	}
	return name
}

// key translates the key of a hash or a limit.
func (s *site) key(st *statement, text string) config.Key {
	t := s.template(st, text)
	if !reference().MatchString(text) || !strings.Contains(string(t), "{") {
		return config.Key("{true}" + t) // without a value in it, a key would be read as a value's name
	}
	return config.Key(t)
}
