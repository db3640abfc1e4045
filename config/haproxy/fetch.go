package haproxy

import (
	"strings"

	"lb/config"
)

type fetchFunc = func(*sample, *line)

// value is a fetch that is one of lb's values, or several joined. A final dot takes the argument.
func value(match string, values ...string) fetchFunc {
	return func(s *sample, l *line) {
		s.match = match
		for _, name := range values {
			if strings.HasSuffix(name, ".") {
				name += s.key(l)
			}
			s.values = append(s.values, name)
		}
	}
}

// of limits a fetch to one direction, as HAProxy forgets a request once it is forwarded.
func of(d direction, fetch fetchFunc) fetchFunc {
	return func(s *sample, l *line) {
		fetch(s, l)
		s.absent = s.direction != d && s.direction != inLog
		s.readsHTTP(l)
	}
}

func ofRequest(match string, values ...string) fetchFunc {
	return of(onRequest, value(match, values...))
}

// terminates counts the proxy's bind lines with ssl.
func (p *proxy) terminates() (n int) {
	for _, b := range p.binds {
		if b.ssl {
			n++
		}
	}
	return n
}

// ofHello is a fetch from a handshake that passes through. Once TLS is terminated, HAProxy finds none.
func ofHello(fetch fetchFunc) fetchFunc {
	return func(s *sample, l *line) {
		fetch(s, l)
		p := s.proxy
		if s.absent = p.mode == config.ModeHTTP || p.terminates() > 0; !s.absent {
			p.readsHello = true
		} else if p.mode == config.ModeTCP && p.terminates() < len(p.binds) {
			l.failf("give the bind lines with ssl and those without a frontend each")
		}
	}
}

// ofTLS is a fetch from terminated TLS, which lb must not answer from a handshake that passes through.
func ofTLS(fetch fetchFunc) fetchFunc {
	return func(s *sample, l *line) {
		fetch(s, l)
		s.absent = s.proxy.mode == config.ModeTCP && len(s.proxy.binds) > 0 && s.proxy.terminates() == 0
	}
}

// header is the hdr and fhdr family. The keyword's own prefix and suffix tell which member.
func header(s *sample, l *line) {
	name, side := l.keyword, s.direction
	switch {
	case strings.HasPrefix(name, "res."), strings.HasPrefix(name, "shdr"):
		side = onResponse
	case strings.HasPrefix(name, "req."), side == inLog:
		side = onRequest
	}
	prefix, key, match := "", s.key(l), "str"
	if side == onResponse {
		prefix = "response_"
	}
	v := "header_item." + key
	switch {
	case strings.HasSuffix(name, "_cnt"):
		v, match = "headers."+key+"|items|default(0)", "int"
	case strings.Contains(name, "fhdr"):
		v = "header." + key
		if len(s.args) > 1 {
			l.failf("lb cannot pick one line of a header by number")
		}
	case len(s.args) > 1:
		v = "headers." + key + "|item(" + config.Quote(s.args[1]) + ")"
	}
	switch {
	case strings.HasSuffix(name, "_val"):
		match = "int"
	case strings.HasSuffix(name, "_ip"):
		match = "ip"
	}
	of(side, value(match, prefix+v))(s, l)
}

func constant(match string) fetchFunc {
	return func(s *sample, l *line) { s.text, s.match = s.arg(l, 0), match }
}

// fetches is filled by init, since a counter's key is itself a sample.
var fetches *table[*sample]

func init() { fetches = newTable("sample fetch", fetchKeywords) }

var fetchKeywords = []keyword[*sample]{
	{names: "always_true, wait_end", apply: value("bool", "true")},
	{names: "always_false", apply: value("bool", "false")},
	{names: "str", apply: constant("str")},
	{names: "int", apply: constant("int")},
	{names: "ipv4, ipv6", apply: constant("ip")},
	{names: "bool", apply: func(s *sample, l *line) {
		s.text, s.match = "0", "bool"
		if arg := s.arg(l, 0); arg == "true" || arg == "1" {
			s.text = "1"
		}
	}},
	{names: "env", apply: func(s *sample, l *line) {
		text, set := l.loader.getenv(s.arg(l, 0))
		s.text, s.absent, s.match = text, !set, "str"
	}},
	{names: "var", apply: func(s *sample, l *line) {
		value("str", "var."+identifier(s.arg(l, 0)))(s, l)
		if len(s.args) > 1 {
			*s = *s.filtered(l, "default("+config.Quote(s.args[1])+")")
		}
	}},
	{names: "src", apply: value("ip", "client")},
	{names: "src_port", apply: value("int", "client_port")},
	{names: "dst", apply: value("ip", "local")},
	{names: "dst_port", apply: value("int", "local_port")},
	{names: "fe_name", apply: value("str", "listener")},
	{names: "be_name", apply: value("str", "pool")},
	{names: "srv_name", apply: of(onResponse, value("str", "backend_name"))},
	{names: "hostname", apply: value("str", "hostname")},
	{names: "pid", apply: value("int", "pid")},
	{names: "date", apply: func(s *sample, l *line) {
		value("int", "now|field(1,.)")(s, l)
		if len(s.args) > 0 {
			*s = *s.filtered(l, "add("+config.Quote(s.args[0])+")")
		}
	}},
	{names: "rand", apply: func(s *sample, l *line) {
		s.args = append(s.args, "2147483647")
		value("int", "random.")(s, l)
	}},
	{names: "uuid", apply: value("str", "uuid")},
	{names: "unique-id", apply: value("str", uniqueID)},
	{names: "nbsrv", apply: func(s *sample, l *line) {
		s.args = append(s.args, s.proxy.name)
		value("int", "backends_up.")(s, l)
	}},

	{names: "ssl_fc", apply: ofTLS(value("bool", "tls"))},
	{names: "ssl_fc_sni", apply: ofTLS(value("str", "tls_sni"))},
	{names: "ssl_fc_has_sni", apply: ofTLS(value("bool", "tls_sni|length"))},
	{names: "ssl_fc_protocol", apply: value("str", "tls_version")},
	{names: "ssl_fc_alpn", apply: value("str", "tls_alpn")},
	{names: "ssl_fc_cipher", class: differs, note: "ciphers have their IANA names", apply: value("str", "tls_cipher")},
	{names: "ssl_c_used, ssl_fc_has_crt", apply: value("bool", "tls_client_verified")},
	{names: "ssl_c_verify", note: "always 0, as a certificate that fails ends the handshake", apply: value("int", "false")},
	{names: "ssl_c_s_dn", note: "with the argument `CN`", apply: func(s *sample, l *line) {
		if len(s.args) != 1 || !strings.EqualFold(s.args[0], "cn") {
			l.failf("lb gives only ssl_c_s_dn(CN)")
		}
		value("str", "tls_client_name")(s, l)
	}},
	{names: "req.ssl_sni, req_ssl_sni", apply: ofHello(value("str", "tls_sni"))},
	{names: "req.ssl_hello_type, req_ssl_hello_type", apply: ofHello(value("int", "tls"))},

	{names: "req.proto_http, req_proto_http", note: "in HTTP mode", apply: ofRequest("bool", "method|length")},
	{names: "method, capture.req.method", apply: func(s *sample, l *line) {
		s.readsHTTP(l)
		if value("str", "method")(s, l); l.loader.setsMethod {
			s.values[0] = "original.method"
		}
	}},
	{names: "path", apply: ofRequest("str", "raw_path")},
	{names: "url, pathq", apply: ofRequest("str", "target")},
	{names: "capture.req.uri", apply: value("str", "original.target")},
	{names: "capture.req.ver", apply: value("str", "protocol")},
	{names: "query", apply: ofRequest("str", "query_string")},
	{names: "base", apply: ofRequest("str", "header.Host", "raw_path")},
	{names: "baseq", apply: ofRequest("str", "header.Host", "target")},
	{names: "base32, base32+src, url32+src", note: "as keys of a stick table", apply: func(s *sample, l *line) {
		parts := map[string][]string{"base32": {"raw_path"}, "base32+src": {"raw_path", "client|prefix(' ')"}, "url32+src": {"target", "client|prefix(' ')"}}
		ofRequest("str", append([]string{"header.Host"}, parts[l.keyword]...)...)(s, l)
	}},
	{names: "req.ver, req_ver", apply: ofRequest("str", "protocol|field(2,/)")},
	{names: "urlp, url_param", apply: ofRequest("str", "query_item.")},
	{names: "urlp_val", apply: ofRequest("int", "query_item.")},
	{names: "req.cook, cook, cookie", apply: ofRequest("str", "cookie_item.")},
	{names: "req.cook_val, cook_val", apply: ofRequest("int", "cookie_item.")},
	{names: "hdr, hdr_cnt, hdr_val, hdr_ip, req.hdr, req.hdr_cnt, req.hdr_val, req.hdr_ip, req.fhdr", apply: header},
	{names: "shdr, shdr_cnt, shdr_val, shdr_ip, res.hdr, res.hdr_cnt, res.hdr_val, res.hdr_ip, res.fhdr", apply: header},
	{names: "status", apply: of(onResponse, value("int", "status"))},
	{names: "capture.req.hdr", apply: func(s *sample, l *line) { value("str", "var."+captureName(onRequest, s.key(l)))(s, l) }},
	{names: "capture.res.hdr", apply: func(s *sample, l *line) { value("str", "var."+captureName(onResponse, s.key(l)))(s, l) }},
	{names: "http_auth_user", apply: ofRequest("str", "user")},
	{names: "http_auth", apply: func(s *sample, l *line) { ofRequest("bool", "authenticated."+l.useUsers(s.arg(l, 0), ""))(s, l) }},
	{names: "http_auth_group", note: "in ACLs", apply: func(s *sample, l *line) {
		s.userlist = s.arg(l, 0)
		ofRequest("str", "user")(s, l)
	}},
	{names: "sc_*, sc0_*, sc1_*, sc2_*, src_*", note: "for the counts that `stick-table` can store", apply: (*sample).counter},

	{names: "lua.*", class: refused, note: noLua},
	{names: "req.hdrs, res.hdrs", class: refused, note: "name each header"},
	{names: "ssl_c_der, ssl_c_chain_der", class: refused, note: "lb does not pass certificates on; send `ssl_c_s_dn(CN)`"},
	{
		names: "payload, payload_lv, req.payload, req.payload_lv, req.len, req_len, req.body, req.body_param, req.body_len, req.body_size, res.body, req.ssl_ver, req_ssl_ver, req.rdp_cookie, rdp_cookie",
		class: refused, note: "lb streams bodies and does not look into them",
	},
	{
		names: "be_conn, fe_conn, srv_conn, dst_conn, connslots, queue, avg_queue, be_sess_rate, fe_sess_rate, srv_is_up, stopping, table_cnt, table_avl",
		class: refused, note: "rules cannot read lb's load; use `maxconn`, `nbsrv` or a stick-table rate",
	},
}
