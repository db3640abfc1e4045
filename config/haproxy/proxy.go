package haproxy

import (
	"slices"
	"strings"
	"time"

	"lb/config"
)

// placement says where and how a proxy keyword may be used.
type placement uint8

const (
	frontOnly placement = 1 << iota
	backOnly
	notInDefaults
	// httpOnly keywords are ignored in TCP mode, as in HAProxy.
	httpOnly
	// negatable keywords take a "no" before them, as every option does.
	negatable
	// early keywords are applied before the others, which depend on them wherever they stand.
	early
	// earliest ones are applied before those, in every proxy.
	earliest
)

// rule is a rule and the line that it came from.
type rule struct {
	config.Rule
	at config.Position
}

// proxy is a frontend, a backend or a listen section, which is both.
type proxy struct {
	loader      *loader
	at          config.Position
	name        string
	front, back bool
	isDefaults  bool
	// lines are those of its defaults and then its own.
	lines    []*line
	mode     config.Mode
	disabled bool
	timeouts map[string]time.Duration
	acls     map[string]*acl
	pages    errorPages
	compress *config.Compress
	// closesClient and closesServer end each connection after one response.
	closesClient, closesServer bool
	forwardFor, originalTo     *addressHeader
	forwarded                  bool

	frontend
	backend
	ruleLists
	logging
	stats statsPage
	// own holds the groups of settings in which a line of the proxy's own has replaced the defaults' lines.
	own map[string]bool
}

// overrides reports whether the line is the proxy's first in a group of
// settings that it takes from its defaults either whole or not at all.
func (p *proxy) overrides(l *line, group string) bool {
	first := !l.inherited && !p.own[group]
	p.own[group] = p.own[group] || first
	return first
}

var proxyKeywords = newTable("keyword",
	generalKeywords, frontendKeywords, backendKeywords, checkKeywords, ruleKeywords,
	legacyKeywords, pageKeywords, stickKeywords, statsKeywords, logKeywords)

// applyProxies reads every proxy. A defaults section is read on its own, for
// its errors, and then again as the first lines of each proxy that inherits it.
func (ld *loader) applyProxies() {
	var all []*proxy
	var latest *proxy
	defaults := map[string]*proxy{}
	for _, s := range ld.sections {
		if !slices.Contains([]string{"defaults", "frontend", "backend", "listen"}, s.kind) {
			continue
		}
		p := ld.newProxy(s, latest, defaults)
		if all = append(all, p); p.isDefaults {
			latest, defaults[p.name] = p, p
		} else {
			ld.proxies = append(ld.proxies, p)
		}
	}
	for _, pass := range []placement{earliest, early, 0} {
		for _, p := range all {
			for _, l := range p.lines {
				p.apply(*l, pass)
			}
		}
	}
}

func (ld *loader) newProxy(s *section, parent *proxy, defaults map[string]*proxy) *proxy {
	l := s.header
	p := &proxy{
		loader: ld, at: l.at, mode: config.ModeTCP, backend: newBackend(),
		front: s.kind != "backend", back: s.kind != "frontend", isDefaults: s.kind == "defaults",
		timeouts: map[string]time.Duration{}, acls: map[string]*acl{}, pages: errorPages{}, own: map[string]bool{},
	}
	p.tracked = map[string][]config.Condition{}
	l.keyword = l.word("")
	if p.isDefaults {
		parent = nil
	}
	if !p.isDefaults || l.more() && l.peek() != "from" {
		p.name = l.word("a name")
	}
	if l.accept("from") {
		parent = named(l, "defaults section", defaults, l.word("a name"))
	}
	if parent != nil && ld.afford(l.at, len(parent.lines)*itemCost) {
		p.lines = each(parent.lines, func(l *line) *line {
			inherited := *l
			inherited.inherited = true
			return &inherited
		})
	}
	if p.front && !p.isDefaults && l.more() {
		bind := l.remainder()
		bind.words = append([]string{"bind"}, bind.words...)
		p.lines = append(p.lines, bind)
	}
	p.lines = append(p.lines, s.lines...)
	l.end()
	l.report()
	return p
}

// apply applies a line if it belongs to this pass.
func (p *proxy) apply(l line, pass placement) {
	if len(l.words) > 1 && l.accept("no") {
		l.off = true
	}
	row := proxyKeywords.find(&l)
	switch {
	case row == nil:
	case row.where&(early|earliest) != pass:
		return
	case l.off && row.where&negatable == 0 && !strings.HasPrefix(l.keyword, "option "):
		l.failf(`%s takes no "no" before it`, l.keyword)
	case row.where&notInDefaults != 0 && (p.isDefaults || l.inherited):
		l.failf("%s cannot stand in a defaults section; move it to a frontend, backend or listen section", l.keyword)
	case row.where&frontOnly != 0 && !p.front:
		l.misplaced("a backend")
	case row.where&backOnly != 0 && !p.back:
		l.misplaced("a frontend")
	case row.where&httpOnly != 0 && p.mode != config.ModeHTTP && !p.isDefaults:
		l.misplaced(`a proxy without "mode http"`)
	case row.class == refused && l.off:
	default:
		proxyKeywords.run(row, p, &l)
		l.end()
	}
	if row != nil || pass == 0 {
		l.report()
	}
}

func (l *line) misplaced(where string) {
	if !l.inherited {
		l.loader.Notef(l.at, config.Ignored, "%s: it has no effect in %s, as in HAProxy", l.keyword, where)
	}
}

func timeout(name string) func(*proxy, *line) {
	return func(p *proxy, l *line) { p.timeouts[name] = l.duration() }
}

const (
	stateInMemory = "lb keeps backends' state across reloads by itself, and not across restarts"
	caseKept      = "lb passes header names on in the case in which they came"
)

var generalKeywords = []keyword[*proxy]{
	{names: "mode", where: earliest, apply: func(p *proxy, l *line) {
		if l.peek() == "health" {
			l.failf("mode health is refused: use mode http with monitor-uri")
		}
		p.mode = config.Mode(l.choice("http", "tcp"))
	}},
	{names: "acl", where: early, apply: (*proxy).acl},
	{names: "disabled, enabled", apply: func(p *proxy, l *line) { p.disabled = l.keyword == "disabled" }},
	{names: "timeout client, timeout clitimeout, clitimeout", where: frontOnly, apply: timeout("client")},
	{names: "timeout server, timeout srvtimeout, srvtimeout", where: backOnly, apply: timeout("server")},
	{names: "timeout connect, timeout contimeout, contimeout", where: backOnly, apply: timeout("connect")},
	{names: "timeout http-request", apply: timeout("http-request")},
	{names: "timeout http-keep-alive", apply: timeout("http-keep-alive")},
	{names: "timeout queue", where: backOnly, apply: timeout("queue")},
	{names: "timeout tunnel", where: backOnly, apply: timeout("tunnel")},
	{names: "timeout check", where: backOnly, apply: timeout("check")},
	{names: "timeout client-fin, timeout server-fin", class: differs, note: "a half-closed connection has the same timeout as an open one"},
	{names: "timeout tarpit, timeout client-hs", class: noBearing},
	{names: "option httpclose, option forceclose", apply: func(p *proxy, l *line) {
		if !l.off || p.closesClient {
			p.closesClient, p.closesServer = !l.off, !l.off
		}
	}},
	{names: "option http-server-close", apply: func(p *proxy, l *line) {
		if !l.off || !p.closesClient {
			p.closesClient, p.closesServer = false, !l.off
		}
	}},
	{names: "option http-keep-alive", apply: func(p *proxy, l *line) {
		if !l.off {
			p.closesClient, p.closesServer = false, false
		}
	}},
	{names: "option forwardfor", where: httpOnly, apply: func(p *proxy, l *line) { p.forwardFor = l.addressHeader("X-Forwarded-For", "client") }},
	{names: "option originalto", where: httpOnly, apply: func(p *proxy, l *line) { p.originalTo = l.addressHeader("X-Original-To", "local") }},
	{names: "option forwarded", note: "with no arguments", where: backOnly | httpOnly, apply: func(p *proxy, l *line) { p.forwarded = !l.off }},
	{names: "compression algo, compression algo-res", where: httpOnly, apply: (*proxy).compressionAlgorithms},
	{names: "compression type, compression type-res", where: httpOnly, apply: func(p *proxy, l *line) {
		p.compression().Types = each(strings.Fields(strings.ReplaceAll(strings.Join(l.rest(), " "), ",", " ")), func(prefix string) string {
			if prefix, _, _ = strings.Cut(strings.TrimRight(prefix, "*"), ";"); !strings.Contains(prefix, "/") || strings.HasSuffix(prefix, "/") {
				return prefix + "*"
			}
			return prefix
		})
	}},
	{names: "compression offload", class: differs, note: "backends still get Accept-Encoding, and what they compress is passed on"},
	{
		names: "id, guid, description, bind-process, backlog, fullconn, max-keep-alive-queue, filter compression, filter cache, filter trace, grace, " +
			"option contstats, option socket-stats, option splice-auto, option splice-request, option splice-response, option tcp-smart-accept, " +
			"option tcp-smart-connect, option http-no-delay, option nolinger, option independent-streams, option http-use-htx, " +
			"option http-pretend-keepalive, option idle-close-on-response, option disable-h2-upgrade",
		class: noBearing,
	},
	{
		names: "option tcpka, option clitcpka, option srvtcpka, clitcpka-cnt, clitcpka-idle, clitcpka-intvl, srvtcpka-cnt, srvtcpka-idle, srvtcpka-intvl",
		class: noBearing, note: "lb sets TCP keep-alive by itself",
	},
	{names: "option abortonclose", class: noBearing, note: "lb always drops the request of a client that has left"},
	{names: "option http-buffer-request", class: differs, note: "lb streams a request's body to the backend as it arrives"},
	{names: "option http-tunnel", class: differs, note: "lb reads every request on a connection, not only the first"},
	{
		names: "option accept-invalid-http-request, option accept-invalid-http-response, option accept-unsafe-violations-in-http-request, option accept-unsafe-violations-in-http-response",
		class: differs, note: "lb still refuses malformed messages",
	},
	{names: "option h1-case-adjust-bogus-client, option h1-case-adjust-bogus-server", class: differs, note: caseKept},
	{names: "email-alert", class: differs, note: "lb sends no mail; it can call a webhook on state changes"},
	{names: "filter spoe, filter fcgi-app, filter opentracing, filter bwlim-in, filter bwlim-out, use-fcgi-app", class: refused, note: "lb has no such feature"},
	{
		names: "option http_proxy, option http-use-proxy-header, option transparent, transparent",
		class: refused, note: "lb is no forward or transparent proxy; name the servers",
	},
	{names: "option checkcache, option http-restrict-req-hdr-names", class: refused, note: "write it as http-request or http-response rules"},
}

func (p *proxy) compression() *config.Compress {
	if p.compress == nil {
		compress := config.Defaults[config.Compress]()
		compress.Encodings, compress.Types, compress.MinSize, compress.Level = nil, []string{"*"}, 0, 1
		p.compress = &compress
	}
	return p.compress
}

func (p *proxy) compressionAlgorithms(l *line) {
	compress := p.compression()
	for compress.Encodings = nil; l.more(); {
		switch l.choice("gzip", "deflate", "raw-deflate", "identity") {
		case "gzip":
			compress.Encodings = append(compress.Encodings, config.Gzip)
		case "deflate", "raw-deflate":
			compress.Encodings = append(compress.Encodings, config.Deflate)
		}
	}
}
