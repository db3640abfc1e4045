package haproxy

import (
	"os"
	"strings"

	"lb/config"
)

// bind is a bind line.
type bind struct {
	at          config.Position
	addresses   []string
	ports       []int
	maxconn     int
	acceptProxy bool
	v6only      bool
	mode        int
	ssl         bool
	tls         config.ListenerTLS
	verify      string
}

func (p *proxy) bind(l *line) {
	b := &bind{at: l.at, tls: config.Defaults[config.ListenerTLS](), verify: "none"}
	b.tls.HTTP2 = false
	if strings.HasPrefix(l.peek(), "quic4@") || strings.HasPrefix(l.peek(), "quic6@") {
		l.differs("bind %s: lb does not speak QUIC, so clients stay on TCP", l.rest()[0])
		return
	}
	for text := range strings.SplitSeq(l.word("an address"), ",") {
		a := l.parseAddress(text)
		if !a.hasPort() {
			l.failf("%q has no port; write it as in :80", text)
		}
		if !l.loader.afford(l.at, (a.high-a.low)*itemCost) {
			return
		}
		for ; a.low <= a.high; a.low++ {
			b.addresses, b.ports = append(b.addresses, a.listening()), append(b.ports, a.low)
		}
	}
	bindOptions.applyAll(b, l.loader.bindOptions...)
	bindOptions.apply(b, l)
	switch {
	case b.ssl && len(b.tls.Certs) == 0 && !l.loader.SyntaxOnly:
		l.failf("ssl needs a certificate; add crt FILE")
	case b.ssl && b.verify != "none" && b.tls.ClientCA == "":
		l.failf("verify %s needs a ca-file", b.verify)
	}
	p.binds = append(p.binds, b)
}

// listenerTLS gives the line's TLS settings, or nil.
func (b *bind) listenerTLS() *config.ListenerTLS {
	if !b.ssl {
		return nil
	}
	tls := b.tls
	if tls.Certs = append([]config.KeyPair(nil), tls.Certs...); len(tls.Certs) > 0 && tls.Certs[0].Names == nil {
		tls.Cert, tls.Key, tls.Certs = tls.Certs[0].Cert, tls.Certs[0].Key, tls.Certs[1:]
	}
	if tls.ClientOptional = b.verify == "optional"; b.verify == "none" {
		tls.ClientCA = ""
	}
	return &tls
}

func (l *line) tlsVersion() config.TLSVersion {
	switch version := l.choice("TLSv1.2", "TLSv1.3", "TLSv1.1", "TLSv1.0", "SSLv3"); {
	case version == "TLSv1.3":
		return config.TLS13
	case version == "TLSv1.2":
	case l.keyword == "ssl-max-ver":
		l.failf("%s %s is refused: %s", l.keyword, version, oldTLS)
	default:
		l.differs("%s %s: %s", l.keyword, version, oldTLS)
	}
	return config.TLS12
}

// keyPair names a certificate, with the key beside it if the file has such a companion.
func (l *line) keyPair(name string) config.KeyPair {
	if pair, ok := l.loader.stored["@/"+name]; ok {
		return pair
	}
	if strings.HasPrefix(name, "@") {
		return named(l, "stored certificate", l.loader.stored, name)
	}
	pair := config.KeyPair{Cert: l.path(l.loader.crtBase, name)}
	if _, err := os.Stat(pair.Cert + ".key"); err == nil {
		pair.Key = pair.Cert + ".key"
	}
	return pair
}

var bindOptions = newOptions("bind option", []keyword[*bind]{
	{names: "ssl", apply: func(b *bind, _ *line) { b.ssl = true }},
	{names: "crt", apply: func(b *bind, l *line) { b.tls.Certs = append(b.tls.Certs, l.keyPair(l.word("a file"))) }},
	{names: "crt-list", note: "with names, but no options in brackets", apply: func(b *bind, l *line) {
		name := l.word("a file")
		for _, entry := range l.listFile(name) {
			words := strings.Fields(entry + " #")
			pair := l.keyPair(words[0])
			for _, word := range words[1:] {
				if word[0] == '#' {
					break
				}
				pair.Names = append(pair.Names, word)
			}
			if strings.ContainsAny(strings.Join(pair.Names, ""), "[!") {
				l.failf("%s: lb takes no options or negative names in a crt-list", name)
			}
			b.tls.Certs = append(b.tls.Certs, pair)
		}
		if len(b.tls.Certs) == 0 && l.loader.SyntaxOnly {
			b.tls.Certs = append(b.tls.Certs, l.keyPair(name))
		}
	}},
	{names: "alpn, npn", note: "`h2` and `http/1.1`", apply: func(b *bind, l *line) {
		b.tls.HTTP2 = strings.Contains(","+l.word("protocols")+",", ",h2,")
	}},
	{names: "no-alpn", apply: func(b *bind, _ *line) { b.tls.HTTP2 = false }},
	{names: "proto", note: "a listener takes both HTTP/1 and HTTP/2", apply: func(b *bind, l *line) {
		b.tls.HTTP2 = l.choice("h2", "h1") == "h2" || b.tls.HTTP2
	}},
	{names: "verify", apply: func(b *bind, l *line) { b.verify = l.choice("required", "optional", "none") }},
	{names: "ca-file, ca-verify-file", apply: func(b *bind, l *line) { b.tls.ClientCA = l.path(l.loader.caBase, l.word("a file")) }},
	{names: "ssl-min-ver", apply: func(b *bind, l *line) { b.tls.MinVersion = l.tlsVersion() }},
	{names: "ssl-max-ver", apply: func(b *bind, l *line) { b.tls.MaxVersion = l.tlsVersion() }},
	{names: "force-tlsv13, no-tlsv12", apply: func(b *bind, _ *line) { b.tls.MinVersion = config.TLS13 }},
	{names: "force-tlsv12, no-tlsv13", apply: func(b *bind, _ *line) { b.tls.MaxVersion = config.TLS12 }},
	{names: "no-sslv3, no-tlsv10, no-tlsv11"},
	{names: "accept-proxy", apply: func(b *bind, _ *line) { b.acceptProxy = true }},
	{names: "maxconn", apply: func(b *bind, l *line) { b.maxconn = l.number() }},
	{names: "v4v6, v6only", apply: func(b *bind, l *line) { b.v6only = l.keyword == "v6only" }},
	{names: "mode", apply: func(b *bind, l *line) { b.mode = l.permissions() }},
	{names: "name, id, guid-prefix, backlog, process, thread, shards, nice, mss, tcp-ut", class: noBearing, args: 1},
	{names: "tfo, defer-accept, prefer-client-ciphers, no-ca-names, allow-0rtt", class: noBearing},
	{names: "ciphers, ciphersuites, curves, ecdhe, sigalgs, client-sigalgs", class: differs, note: goCiphers, args: 1},
	{names: "no-tls-tickets", class: differs, note: ticketsStay},
	{names: "tls-ticket-keys", class: differs, note: ticketsStay, args: 1},
	{names: "ca-ignore-err, crt-ignore-err", class: differs, note: "a client certificate that fails always ends the handshake", args: 1},
	{names: "transparent", class: differs, note: "the address must be one of this machine's"},
	{names: "force-sslv3, force-tlsv10, force-tlsv11", class: refused, note: oldTLS},
	{names: "crl-file", class: refused, note: noRevocation},
	{names: "strict-sni", class: refused, note: "write `tcp-request content reject unless { ssl_fc_sni NAME... }`"},
	{names: "interface, namespace", class: refused, note: "bind the interface's address"},
	{names: "user, uid, group, gid", class: refused, note: "guard the socket by the permissions of its directory"},
	{names: "generate-certificates, ca-sign-file, ca-sign-pass, accept-netscaler-cip", class: refused, note: noFeature},
})
