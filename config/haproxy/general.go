package haproxy

import (
	"strings"

	"lb/config"
)

func timeout(name string) func(*proxy, *line) {
	return func(p *proxy, l *line) { p.timeouts[name] = l.duration() }
}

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
	{names: "email-alert", class: differs, note: noMail},
	{names: "filter spoe, filter fcgi-app, filter opentracing, filter bwlim-in, filter bwlim-out, use-fcgi-app", class: refused, note: noFeature},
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
