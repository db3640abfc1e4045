package haproxy

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

// server is a server line, or the default-server that such lines start from.
type server struct {
	at      config.Position
	address address
	backend config.Backend
	transport
	tuning

	checked         bool
	check           config.Check
	checkSSL        string // "check-ssl", "no-check-ssl" or neither
	checkSendsProxy bool
	// track names the server whose check it copies.
	track     string
	usesAgent bool
	agent     config.Agent
}

// transport is how lb talks to a server. All the servers of a backend must agree on it.
type transport struct {
	ssl        bool
	tls        config.BackendTLS
	verify     bool
	verifyHost string
	http2      bool
	proxy      config.ProxyProtocol
}

// tuning is set for each server in HAProxy, and for the pool in lb.
type tuning struct {
	slowStart   time.Duration
	cutWhenDown bool
	resolvers   string
	family      config.Family
	observes    bool
	errorLimit  int
}

// readServer reads the options on a line, over those of default-server.
func (p *proxy) readServer(l *line) *server {
	var s server
	if p.defaultServer != nil {
		s = *p.defaultServer
	} else {
		s = server{backend: config.Defaults[config.Backend](), check: config.Defaults[config.Check](), agent: config.Defaults[config.Agent]()}
		s.verify, s.proxy, s.errorLimit, s.family = !l.loader.skipServerVerify, config.ProxyOff, 10, config.FamilyAny
		serverOptions.applyAll(&s, l.loader.serverOptions...)
	}
	s.at = l.at
	serverOptions.apply(&s, l)
	return &s
}

func (p *proxy) server(l *line) { p.addServer(l, l.word("a name"), 1) }

// serverTemplate is one backend of lb's that stands for up to that many addresses.
func (p *proxy) serverTemplate(l *line) {
	prefix, count := l.word("a prefix"), l.scalar("a number of servers", "1")
	low, high, isRange := strings.Cut(count, "-")
	if !isRange {
		low, high = "1", count
	}
	first, firstErr := strconv.Atoi(low)
	last, lastErr := strconv.Atoi(high)
	if firstErr != nil || lastErr != nil || last < first {
		l.failf("%q is not a number of servers or a range such as 1-5", count)
	}
	p.addServer(l, prefix, last-first+1)
}

func (p *proxy) addServer(l *line, name string, addresses int) {
	a := l.address()
	s := p.readServer(l)
	s.address, s.backend.Name = a, name
	if a.unix == "" && !isIP(a.host) && a.host != "localhost" && a.host != "" {
		s.backend.MaxAddresses = addresses
	}
	if s.resolvers != "" {
		named(l, "resolvers section", l.loader.resolvers, s.resolvers)
	}
	p.servers = append(p.servers, s)
}

func sendsProxy(version config.ProxyProtocol) func(*server, *line) {
	return func(s *server, _ *line) { s.proxy = version }
}

// on reports whether the keyword is not its own negation.
func (l *line) on() bool { return !strings.HasPrefix(l.keyword, "no-") }

var serverOptions = newOptions("server option", []keyword[*server]{
	{names: "weight", apply: func(s *server, l *line) { s.backend.Weight = l.between(0, 256) }},
	{names: "backup, no-backup", apply: func(s *server, l *line) { s.backend.Backup = l.on() }},
	{names: "disabled, enabled", apply: func(s *server, l *line) { s.backend.Disabled = l.keyword == "disabled" }},
	{names: "maxconn", apply: func(s *server, l *line) { s.backend.MaxConcurrent = l.number() }},
	{names: "cookie", apply: func(s *server, l *line) { s.backend.Cookie = l.word("a value") }},
	{names: "slowstart", apply: func(s *server, l *line) { s.slowStart = l.duration() }},
	{names: "on-marked-down", apply: func(s *server, l *line) { s.cutWhenDown = l.choice("shutdown-sessions") != "" }},

	{names: "check, no-check", apply: func(s *server, l *line) { s.checked = l.on() }},
	{names: "inter", apply: func(s *server, l *line) { s.check.Interval = l.duration() }},
	{names: "fastinter", apply: func(s *server, l *line) { s.check.FastInterval = l.duration() }},
	{names: "downinter", apply: func(s *server, l *line) { s.check.DownInterval = l.duration() }},
	{names: "rise", apply: func(s *server, l *line) { s.check.Rise = l.number() }},
	{names: "fall", apply: func(s *server, l *line) { s.check.Fall = l.number() }},
	{names: "port", apply: func(s *server, l *line) { s.check.Port = l.port() }},
	{names: "addr", apply: func(s *server, l *line) { s.check.Address = l.address().host }},
	{names: "check-ssl, no-check-ssl", apply: func(s *server, l *line) { s.checkSSL = l.keyword }},
	{names: "check-send-proxy", apply: func(s *server, _ *line) { s.checkSendsProxy = true }},
	{names: "track", note: "lb probes the tracked server again for this one", apply: func(s *server, l *line) { s.track = l.word("a server's name") }},
	{names: "agent-check, no-agent-check", apply: func(s *server, l *line) { s.usesAgent = l.on() }},
	{names: "agent-port", apply: func(s *server, l *line) { s.agent.Port = l.port() }},
	{names: "agent-addr", apply: func(s *server, l *line) { s.agent.Host = l.address().host }},
	{names: "agent-send", apply: func(s *server, l *line) { s.agent.Send = l.word("a text") }},
	{names: "agent-inter", apply: func(s *server, l *line) {
		s.agent.Interval = l.duration()
		s.agent.Timeout = s.agent.Interval
	}},
	{names: "observe", class: differs, note: "error-limit failures in a row eject the server until a trial request passes, whatever on-error says", apply: func(s *server, l *line) {
		s.observes = l.choice("layer4", "layer7", "none") != "none"
	}},
	{names: "error-limit", apply: func(s *server, l *line) { s.errorLimit = l.number() }},
	{names: "on-error", class: noBearing, note: "see observe", args: 1},

	{names: "resolvers", apply: func(s *server, l *line) { s.resolvers = l.word("a name") }},
	{names: "resolve-prefer", apply: func(s *server, l *line) { s.family = config.Family("prefer-" + l.choice("ipv4", "ipv6")) }},
	{names: "init-addr", class: noBearing, note: "lb starts whether or not a name resolves yet", args: 1},

	{names: "ssl, no-ssl", apply: func(s *server, l *line) { s.ssl = l.on() }},
	{names: "verify", apply: func(s *server, l *line) { s.verify = l.choice("required", "none") == "required" }},
	{names: "verifyhost", apply: func(s *server, l *line) { s.verifyHost = l.word("a name") }},
	{names: "ca-file", apply: func(s *server, l *line) {
		s.tls.CA = ""
		if name := l.word("a file"); name != "@system-ca" {
			s.tls.CA = l.path(l.loader.caBase, name)
		}
	}},
	{names: "crt", apply: func(s *server, l *line) {
		pair := l.keyPair(l.word("a file"))
		s.tls.Cert, s.tls.Key = pair.Cert, pair.Key
	}},
	{names: "sni", note: "with `str(NAME)`", apply: func(s *server, l *line) {
		name, args, rest := cutCall(l, l.word("a sample"))
		if name != "str" || len(args) != 1 || rest != "" {
			l.failf("lb shares connections among requests, so the name must be fixed; write sni str(NAME)")
			return
		}
		s.tls.ServerName = args[0]
	}},
	{names: "alpn, npn", apply: func(s *server, l *line) { s.http2 = l.word("protocols") == "h2" }, note: "HTTP/2 is used if `h2` stands alone"},
	{names: "proto", apply: func(s *server, l *line) { s.http2 = l.choice("h2", "h1") == "h2" }},
	{names: "no-sslv3, no-tlsv10, no-tlsv11"},
	{names: "ssl-min-ver, ssl-max-ver", class: differs, note: "lb offers servers TLS 1.2 and 1.3", args: 1},
	{names: "force-tlsv12, force-tlsv13, no-tlsv12, no-tlsv13", class: differs, note: "lb offers servers TLS 1.2 and 1.3"},
	{names: "send-proxy", apply: sendsProxy(config.ProxyV1)},
	{names: "send-proxy-v2", apply: sendsProxy(config.ProxyV2)},
	{names: "send-proxy-v2-ssl, send-proxy-v2-ssl-cn", class: differs, note: noTLVs, apply: sendsProxy(config.ProxyV2)},
	{names: "proxy-v2-options", class: differs, note: noTLVs, args: 1},
	{names: "no-send-proxy, no-send-proxy-v2, no-send-proxy-v2-ssl, no-send-proxy-v2-ssl-cn", apply: sendsProxy(config.ProxyOff)},

	{names: "id, guid, max-reuse, pool-low-conn, pool-max-conn, pool-purge-delay, tcp-ut, ws, log-proto", class: noBearing, args: 1},
	{names: "tfo, no-tfo, allow-0rtt, ssl-reuse, no-ssl-reuse, tls-tickets, no-tls-tickets, stick, no-check-send-proxy", class: noBearing},
	{names: "minconn", class: differs, note: "the server's limit is always its maxconn", args: 1},
	{names: "maxqueue", class: differs, note: "requests wait in one queue for the whole backend, until timeout queue", args: 1},
	{names: "on-marked-up", class: differs, note: "sessions on backup servers run to their end", args: 1},
	{names: "init-state", class: differs, note: "a server starts up, and its first failed check takes it down", args: 1},
	{names: "resolve-opts, resolve-net", class: differs, note: "lb takes a name's addresses in the order of the answer, each once", args: 1},
	{names: "check-sni, check-alpn, check-proto", class: differs, note: "checks use the server's own sni and protocol", args: 1},
	{names: "ciphers, ciphersuites, curves, sigalgs, client-sigalgs", class: differs, note: goCiphers, args: 1},
	{names: "force-sslv3, force-tlsv10, force-tlsv11", class: refused, note: oldTLS},
	{names: "crl-file", class: refused, note: noRevocation},
	{names: "source, usesrc, namespace, socks4, check-via-socks4", class: refused, note: noSource},
	{names: "redir", class: refused, note: "write it as a redirect rule"},
	{names: "non-stick", class: refused, note: "lb's affinity is a hash over all the servers; make this one a backup"},
})

// Server reads the words after "add server BACKEND/NAME" on a stats socket.
// A check takes its probe from the pool's.
func Server(name string, words []string, pool *config.Pool) (config.Backend, error) {
	p := &proxy{loader: newLoader("", config.Options{}), backend: newBackend()}
	l := &line{loader: p.loader, keyword: "add server", words: words}
	if slices.ContainsFunc(words, variable().MatchString) {
		l.failf("variables are not expanded here")
	}
	p.addServer(l, name, 1)
	s := p.servers[0]
	if s.ssl != (pool.TLS != nil) || s.proxy != pool.ProxyProtocol || !s.address.hasPort() {
		l.failf("the server needs a port, and the ssl and send-proxy of the backend's others")
	}
	if l.err != nil {
		return config.Backend{}, l.err
	}
	b := s.backend
	b.Check, b.Disabled = p.checkOf(s), true
	b.Check.Probe, b.Check.Port = pool.Check.Probe, cmp.Or(s.check.Port, pool.Check.Port)
	if b.Check.Interval <= 0 || b.Check.Rise < 1 || b.Check.Fall < 1 {
		return b, errors.New("inter, rise and fall must be above 0")
	}
	var err error
	b.Address, err = config.BackendAddress(s.address.withPort(0))
	return b, err
}
