package nginx

import (
	"slices"
	"time"

	"lb/config"
)

func tlsKeywords() []keyword {
	const secured = inServers | inStreams
	const sessions = "lb resumes sessions by tickets with keys of its own"
	backendFile := func(field func(*config.BackendTLS) *string) func(*site, *statement) {
		return func(s *site, st *statement) { *field(&s.backendTLS) = st.file() }
	}
	return []keyword{
		{names: "ssl", in: inServers, args: one, apply: func(s *site, st *statement) { s.allTLS = st.on() }},
		{names: "ssl_certificate", in: secured, args: one, apply: func(s *site, st *statement) { s.certs = append(s.certs, st.file()) }},
		{names: "ssl_certificate_key", in: secured, args: one, apply: func(s *site, st *statement) { s.keys = append(s.keys, st.file()) }},
		{names: "ssl_protocols", in: secured, args: oneOrMore, note: "from TLS 1.2", apply: (*site).protocols},
		{names: "ssl_client_certificate", in: secured, args: one, apply: func(s *site, st *statement) { s.tls.ClientCA = st.file() }},
		{names: "ssl_verify_client", in: secured, args: one, note: "`on` and `optional`, with one authority for an address",
			apply: func(s *site, st *statement) { s.verifyClient = st.choice("off", "on", "optional") }},
		{names: "ssl_verify_depth", in: secured, args: one, note: "lb accepts a chain of any length to the authority", class: differs},
		{names: "ssl_ciphers ssl_prefer_server_ciphers ssl_ecdh_curve ssl_conf_command proxy_ssl_ciphers proxy_ssl_protocols proxy_ssl_conf_command",
			class: differs, note: "lb uses Go's choice of ciphers and curves"},
		onlyAs("ssl_stapling", "off", differs, "lb staples no OCSP response"),
		onlyAs("ssl_early_data", "off", differs, "lb takes no early data"),
		onlyAs("ssl_reject_handshake", "off", refused, "lb completes every handshake; use a certificate and `return 444`"),
		onlyAs("ssl_ocsp", "off", refused, "lb checks no revocation"),
		{names: "ssl_session_* proxy_ssl_session_reuse", class: noBearing, note: sessions},
		{names: "ssl_dhparam ssl_stapling_* ssl_trusted_certificate ssl_buffer_size ssl_handshake_timeout proxy_ssl_verify_depth", class: noBearing,
			note: "it serves a part of TLS that lb does not have, or tunes itself"},
		{names: "ssl_crl proxy_ssl_crl", class: refused, note: "lb checks no revocation"},
		{names: "ssl_password_file proxy_ssl_password_file", class: refused, note: "lb reads only keys without a password"},

		{names: "ssl_preread", in: inStreams, args: one, apply: func(s *site, st *statement) {
			if st.on() {
				s.listener.Timeout.Hello = 30 * time.Second
			}
		}},
		{names: "proxy_ssl", in: inStreams, args: one, apply: func(s *site, st *statement) { s.streamTLS = st.on() }},
		{names: "proxy_ssl_verify grpc_ssl_verify", in: inProxies, args: one, apply: func(s *site, st *statement) {
			if st.on() {
				s.backendTLS.Verify = config.VerifyFull
			}
		}},
		{names: "proxy_ssl_server_name grpc_ssl_server_name", in: inProxies, args: one,
			apply: func(s *site, st *statement) { s.sendsServerName = st.on() }},
		{names: "proxy_ssl_name grpc_ssl_name", in: inProxies, args: one, apply: func(s *site, st *statement) { s.backendName = st }},
		{names: "proxy_ssl_trusted_certificate grpc_ssl_trusted_certificate", in: inProxies, args: one,
			apply: backendFile(func(t *config.BackendTLS) *string { return &t.CA })},
		{names: "proxy_ssl_certificate grpc_ssl_certificate", in: inProxies, args: one,
			apply: backendFile(func(t *config.BackendTLS) *string { return &t.Cert })},
		{names: "proxy_ssl_certificate_key grpc_ssl_certificate_key", in: inProxies, args: one,
			apply: backendFile(func(t *config.BackendTLS) *string { return &t.Key })},
	}
}

func (st *statement) file() string {
	if reference().MatchString(st.args[0]) {
		st.failf("lb reads this file at load, so its name cannot hold a variable")
	}
	return st.loader.Path(st.args[0])
}

func (s *site) protocols(st *statement) {
	old := func(string) { st.differs("lb speaks no version before TLS 1.2") }
	st.parameters(st.args, parameters{"SSLv2": old, "SSLv3": old, "TLSv1": old, "TLSv1.1": old, "TLSv1.2": nil, "TLSv1.3": nil})
	switch v12, v13 := slices.Contains(st.args, "TLSv1.2"), slices.Contains(st.args, "TLSv1.3"); {
	case !v12 && !v13:
		st.failf("lb needs TLSv1.2 or TLSv1.3 among them")
	case !v12:
		s.tls.MinVersion = config.TLS13
	case !v13:
		s.tls.MaxVersion = config.TLS12
	}
}

// listenerTLS gathers the certificates of a socket's servers, the default's first.
func (k *socket) listenerTLS() *config.ListenerTLS {
	first := k.fallback.site
	tls := first.tls
	tls.HTTP2, tls.ClientCA = k.http2, ""
	if len(first.certs) == 0 && !first.incomplete && (!first.fragment || !first.SyntaxOnly) {
		k.failf("the default server of %s has no ssl_certificate", k.address)
	}
	seen := map[*server]bool{}
	for _, v := range k.allServers() {
		s := v.site
		if seen[v] {
			continue
		}
		seen[v] = true
		if len(s.keys) < len(s.certs) {
			v.scope.failf("each ssl_certificate needs its ssl_certificate_key")
			continue
		}
		for i, cert := range s.certs {
			if names := v.certificateNames(); v == k.fallback && i == 0 {
				tls.Cert, tls.Key = cert, s.keys[i]
			} else if len(names) > 0 && !slices.Equal(s.certs, first.certs) || v == k.fallback {
				tls.Certs = append(tls.Certs, config.KeyPair{Cert: cert, Key: s.keys[i], Names: names})
			} else if !slices.Equal(s.certs, first.certs) {
				tls.Certs = append(tls.Certs, config.KeyPair{Cert: cert, Key: s.keys[i]})
			}
		}
		if s.verifyClient == "" || s.verifyClient == "off" {
			continue
		}
		if s.tls.ClientCA == "" || tls.ClientCA != "" && tls.ClientCA != s.tls.ClientCA {
			v.scope.failf("ssl_verify_client needs an ssl_client_certificate, the same for all servers on %s", k.address)
		}
		// Over HTTP, nginx refuses a client without a certificate by answering 400.
		tls.ClientCA, tls.ClientOptional = s.tls.ClientCA, !s.stream || s.verifyClient == "optional"
	}
	if tls.Cert == "" {
		tls.Cert = "unset.pem"
		k.differs("its certificate must be in a file that is absent here, so %q stands for it", tls.Cert)
	}
	return &tls
}

// certificateNames is empty if a name is one that only the certificate's own names can cover.
func (v *server) certificateNames() (names []string) {
	for _, name := range v.names {
		if name.rank > leadingWildcard {
			return nil
		}
		if name.text != "" {
			names = append(names, name.text)
		}
	}
	return names
}

func (s *site) tlsToBackends() *config.BackendTLS {
	tls := s.backendTLS
	if tls.Verify == config.VerifyNone {
		tls.CA = ""
	}
	if !s.sendsServerName {
		if s.state(s.pass, &serverNameSent); tls.Verify == config.VerifyNone {
			return &tls
		}
	}
	tls.ServerName, _ = splitPort(s.proxyHost, "")
	if st := s.backendName; st != nil {
		tls.ServerName = s.withNames(st.args[0], tls.ServerName)
		if reference().MatchString(tls.ServerName) {
			st.failf("lb shares connections to a backend among requests, so the name cannot depend on the request")
		}
	}
	return &tls
}
