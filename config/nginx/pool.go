package nginx

import (
	"cmp"
	"reflect"
	"regexp"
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

func newLink() config.Pool {
	link := config.Defaults[config.Pool]()
	link.Timeout.Connect = time.Minute
	link.Retry = config.Retry{
		On:      []config.RetryCause{config.RetryConnect, config.RetryClosed, config.RetryTimeout},
		Methods: config.IdempotentMethods, Budget: 100,
	}
	return link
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

// use is a pool made from an upstream, and the settings that it got from its locations.
type use struct {
	name string
	link config.Pool
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

func (u *upstream) poolName() string {
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(u.title, "_"), "_"), "pool")
}

// poolFor returns the pool that reaches a destination in this site's way.
func (s *site) poolFor(d destination) string {
	u := s.upstreamFor(d)
	s.aim(d)
	link := config.Pool{Retry: s.link.Retry, Protocol: s.link.Protocol, ProxyProtocol: s.link.ProxyProtocol, DNS: u.pool.DNS}
	if link.Retry.Attempts >= len(u.servers) { // nginx tries no server twice
		link.Retry.Attempts = 0
	}
	if s.isGRPC() {
		link.Protocol = config.HTTP2
	}
	if d.isSecure() || s.streamTLS {
		link.TLS = s.tlsToBackends()
	}
	if len(link.DNS.Nameservers) == 0 && (u.resolves || u.name != "upstream" && s.isDynamic()) {
		link.DNS = s.resolver
	}
	if s.stream {
		link.Timeout = s.timeouts() // a TCP listener has no route to hold them
	} else {
		link.Response = s.hiddenByDefault()
	}
	if u.hash != nil {
		link.Hash = config.Key("{" + s.client + "|mask(24,128)}")
		if u.hash.name == "hash" {
			link.Hash = s.key(u.hash, u.hash.args[0])
		}
	}
	for _, earlier := range u.uses {
		if reflect.DeepEqual(earlier.link, link) {
			return earlier.name
		}
	}
	return s.addPool(u, link)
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

func (s *site) addPool(u *upstream, link config.Pool) string {
	if len(u.uses) > 0 && len(u.servers) > 1 {
		s.pass.differs("locations reach %s with different settings, so each set of them has its own rotation and failure counts", u.title)
	}
	s.spend(s.pass.at, len(u.servers)+len(u.uses))
	pool := u.pool
	pool.Retry, pool.Protocol, pool.ProxyProtocol, pool.DNS = link.Retry, link.Protocol, link.ProxyProtocol, link.DNS
	pool.TLS, pool.Response, pool.Hash, pool.Timeout = link.TLS, link.Response, link.Hash, s.timeouts()
	name := u.poolName()
	for n := max(len(u.uses)+1, 2); s.Config.Pools[name] != nil; n++ {
		name = u.poolName() + "_" + strconv.Itoa(n)
	}
	s.Config.Pools[name], u.uses = &pool, append(u.uses, use{name, link})
	s.Place(u.at, "pool", name)
	for i, st := range u.servers {
		s.Place(st.at, "pool", name, "backends", i)
	}
	return name
}

// key translates the key of a hash or a limit.
func (s *site) key(st *statement, text string) config.Key {
	t := s.template(st, text)
	if !reference.MatchString(text) || !strings.Contains(string(t), "{") {
		return config.Key("{true}" + t) // without a value in it, a key would be read as a value's name
	}
	return config.Key(t)
}
