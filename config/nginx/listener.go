package nginx

import (
	"slices"
	"strings"
	"time"

	"lb/config"
)

func listenerKeywords() []keyword {
	const fromDefault = "that of the address's default server holds for all"
	const oneLimit = "lb has one limit for a client that holds up a body, in either direction: the longer of client_body_timeout and send_timeout"
	stall := func(s *site, st *statement) {
		s.listener.Timeout.Stall = max(s.listener.Timeout.Stall, st.time())
		s.wholeListener(st)
	}
	return []keyword{
		{names: "listen", in: inServer | inStreamServer, args: oneOrMore, note: "without `udp`; a line with `quic` is left out"},
		{names: "server_name", in: inServer, args: oneOrMore},
		{names: "http2", in: inServers, args: one, apply: func(s *site, st *statement) { s.http2 = st.on() }},
		{names: "keepalive_timeout", in: inWeb, args: oneOrTwo, note: fromDefault, apply: func(s *site, st *statement) {
			if s.listener.KeepAlive = st.time() > 0; s.listener.KeepAlive {
				s.listener.Timeout.Idle = st.time()
			}
			if len(st.args) == 2 {
				st.differs("lb sends no Keep-Alive header")
			}
			s.wholeListener(st)
		}},
		{names: "client_header_timeout", in: inServers, args: one, note: fromDefault,
			apply: func(s *site, st *statement) { s.listener.Timeout.Head = st.time() }},
		{names: "client_body_timeout", class: differs, in: inWeb, args: one, note: oneLimit, apply: stall},
		{names: "send_timeout", class: differs, in: inWeb, args: one, note: oneLimit, apply: stall},
		{names: "underscores_in_headers", in: inServers, args: one, apply: func(s *site, st *statement) { s.keepsUnderscores = st.on() }},
		{names: "ignore_invalid_headers", in: inServers, args: one, apply: func(s *site, st *statement) { s.keepsInvalid = !st.on() }},
		{names: "set_real_ip_from", in: inProxies, args: one, apply: func(s *site, st *statement) {
			s.realIPFrom = append(s.realIPFrom, st.prefix(strings.Replace(st.args[0], "unix:", "127.0.0.1", 1)))
		}},
		{names: "real_ip_header", in: inWeb, args: one, apply: func(s *site, st *statement) { s.realIPHeader = st.headerName() }},
		{names: "real_ip_recursive", in: inWeb, args: one, apply: func(s *site, st *statement) { s.realIPRecursive = st.on() }},
	}
}

// wholeListener states the difference if a location sets what lb has only for a listener.
func (s *site) wholeListener(st *statement) {
	if s.location != nil && slices.Contains(s.location.scope.block, st) {
		st.differs("lb has this only for a whole listener, so a location's has no effect")
	}
}

func newListener(stream bool) config.Listener {
	l := config.Defaults[config.Listener]()
	if stream {
		l.Mode = config.ModeTCP
		return l
	}
	l.Forwarded, l.PassDotSegments, l.Timeout.Head = config.ForwardedPass, true, time.Minute
	return l
}

func (s *site) readsProxyProtocol() bool { return s.stream || s.realIPHeader == "proxy_protocol" }

// trustsProxies says that the listener finds the client, which it can only do recursively.
func (s *site) trustsProxies() bool {
	return len(s.realIPFrom) > 0 && (s.realIPRecursive || s.readsProxyProtocol())
}

// clientValue returns what stands for $remote_addr.
func (s *site) clientValue() string {
	if s.location != nil && s.trustsProxies() != s.server.site.trustsProxies() {
		s.scope.failf("lb takes real_ip_recursive and proxy_protocol only for a whole server")
	}
	if len(s.realIPFrom) == 0 || s.trustsProxies() {
		return "client"
	}
	var ranges []string
	for _, prefix := range s.realIPFrom {
		ranges = append(ranges, prefix.String())
	}
	last := config.Template("{original.header_item." + s.realIPHeader + "}")
	believed := config.All(config.Test("client", "in", ranges...), config.Test(subject(last), "in", "0.0.0.0/0", "::/0"))
	return "map." + store(s.loader, &s.Config.Maps, "remote_addr", &config.Map{Cases: []config.MapCase{{When: believed, Value: last}}, Default: "{client}"})
}

// listener takes what nginx takes before it knows the host from the default server.
func (k *socket) listener() config.Listener {
	s := k.fallback.site
	l := s.listener
	l.Address, l.IPv6Only = k.address, strings.HasPrefix(k.address, "[::]:") && !k.dualStack
	l.AccessLogs = s.accessLogs()
	if k.tls {
		l.TLS = k.listenerTLS()
	}
	k.trust(&l)
	if s.stream {
		if len(k.servers) > 1 {
			k.servers[1].scope.failf("another server has %s", k.address)
		}
		return l
	}
	if l.H2C = k.http2 && !k.tls; !s.keepsUnderscores && !s.keepsInvalid {
		l.Request = []config.Rule{{RemoveHeader: "*_*"}}
	}
	for _, v := range k.servers {
		if v.site.listener.Timeout != l.Timeout || v.site.listener.KeepAlive != l.KeepAlive || v.site.keepsUnderscores != s.keepsUnderscores {
			v.scope.differs("on %s, the default server's client timeouts and underscores_in_headers hold for this one too", k.address)
		}
	}
	return l
}

func (k *socket) trust(l *config.Listener) {
	s := k.fallback.site
	if s.trustsProxies() && (k.proxy || !s.readsProxyProtocol()) {
		l.TrustedProxies, l.ClientHeader = s.realIPFrom, s.realIPHeader
	}
	if l.ProxyProtocol = k.proxy; k.proxy {
		l.ClientHeader = "" // the PROXY header alone names the client
		if !s.trustsProxies() || !s.readsProxyProtocol() {
			k.failf("lb reads a PROXY header only from proxies that it trusts; add set_real_ip_from and real_ip_header proxy_protocol")
		}
	}
	for _, v := range k.allServers() {
		t := v.site
		same := slices.Equal(t.realIPFrom, s.realIPFrom) && t.realIPHeader == s.realIPHeader && t.trustsProxies() == s.trustsProxies()
		if !same && (t.trustsProxies() || s.trustsProxies()) {
			v.scope.failf("with real_ip_recursive or proxy_protocol, all servers on %s need the same real_ip settings", k.address)
		}
	}
}

func (k *socket) allServers() []*server {
	servers := slices.Concat([]*server{k.fallback}, k.servers)
	for _, single := range k.within {
		servers = append(servers, single.servers...)
	}
	return servers
}
