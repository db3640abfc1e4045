package haproxy

import (
	"cmp"
	"encoding/binary"
	"net/url"
	"regexp"
	"strings"

	"lb/config"
)

// probeSettings is what a backend says of the question that its checks ask.
type probeSettings struct {
	// Probe holds the HTTP request, and the place and tests that http-check lines give.
	config.Probe
	// kind is the last option that chose one: "httpchk", "tcp-check", "external-check" or a protocol's check.
	kind   string
	script []config.ProbeStep // of tcp-check lines
	canned []config.ProbeStep // of a protocol's check
	// sent is the http-check send line, which wins over option httpchk wherever that stands.
	sent       *line
	command    string
	ssl        bool
	connects   int
	drainOn404 bool
	// ownStatus says that an expect line has replaced the rule that 2xx and 3xx pass.
	ownStatus bool
}

// httpCheck wraps a keyword of HTTP checks. A proxy's first one drops the http-check lines of its defaults.
func httpCheck(apply func(*probeSettings, *line)) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		if probe := &p.probe; p.overrides(l, "http-check") {
			probe.Expectations, probe.ownStatus, probe.connects = config.Defaults[config.Expectations](), false, 0
			if l.keyword != "http-check expect" {
				probe.sent = nil
				probe.resetRequest()
			}
		}
		apply(&p.probe, l)
	}
}

func tcpCheck(apply func(*probeSettings, *line)) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		if p.overrides(l, "tcp-check") {
			p.probe.script, p.probe.connects = nil, 0
		}
		apply(&p.probe, l)
	}
}

// protocolCheck is an option that stands for a fixed dialogue.
func protocolCheck(steps func(l *line) []config.ProbeStep) func(*proxy, *line) {
	return func(p *proxy, l *line) { p.probe.kind, p.probe.canned = l.keyword, steps(l) }
}

func expectRegex(pattern string) []config.Expect {
	return []config.Expect{{Matches: regexp.MustCompile(pattern)}}
}

var checkKeywords = []keyword[*proxy]{
	{names: "option httpchk", where: backOnly, apply: httpCheck((*probeSettings).httpchk)},
	{names: "http-check send", where: backOnly, apply: httpCheck((*probeSettings).send)},
	{names: "http-check expect", where: backOnly, apply: httpCheck((*probeSettings).expectHTTP)},
	{names: "http-check connect", note: "one to a check", where: backOnly, apply: httpCheck((*probeSettings).connect)},
	{names: "http-check disable-on-404", where: backOnly, apply: func(p *proxy, _ *line) { p.probe.drainOn404 = true }},
	{names: "option tcp-check, option external-check", where: backOnly, apply: func(p *proxy, l *line) { p.probe.kind = l.keyword }},
	{names: "tcp-check connect", note: "one to a check", where: backOnly, apply: tcpCheck((*probeSettings).connect)},
	{names: "tcp-check send, tcp-check send-binary", where: backOnly, apply: tcpCheck(func(probe *probeSettings, l *line) {
		step := config.ProbeStep{Send: l.word("what to send")}
		if l.keyword == "tcp-check send-binary" {
			step = config.ProbeStep{SendHex: l.hex(step.Send)}
		}
		probe.script = append(probe.script, step)
		l.skipExpectOptions()
	})},
	{names: "tcp-check expect", where: backOnly, apply: tcpCheck(func(probe *probeSettings, l *line) {
		not, kind := l.expectation("string", "rstring", "binary")
		if len(probe.script) == 0 {
			probe.script = []config.ProbeStep{{}}
		}
		last := &probe.script[len(probe.script)-1]
		last.Expect = append(last.Expect, l.expectText(kind, not))
		l.skipExpectOptions()
	})},
	{names: "external-check command", where: backOnly, class: differs, note: "the command gets the server in HAPROXY_SERVER_ADDR and HAPROXY_SERVER_PORT, not in arguments", apply: func(p *proxy, l *line) {
		if p.probe.command = l.word("a command"); strings.Contains(p.probe.command, "/") {
			p.probe.command = l.path("", p.probe.command)
		}
	}},
	{names: "option redis-check", where: backOnly, apply: protocolCheck(func(*line) []config.ProbeStep {
		return []config.ProbeStep{{Send: "*1\r\n$4\r\nPING\r\n", Expect: []config.Expect{{Contains: "+PONG\r\n"}}}}
	})},
	{names: "option smtpchk", where: backOnly, apply: protocolCheck(func(l *line) []config.ProbeStep {
		hello, accepted := cmp.Or(strings.Join(l.rest(), " "), "HELO localhost"), expectRegex(`(?m)^2\d\d[ \r]`)
		return []config.ProbeStep{{Expect: accepted}, {Send: hello + "\r\n", Expect: accepted}, {Send: "QUIT\r\n"}}
	})},
	{names: "option pgsql-check", where: backOnly, apply: protocolCheck(func(l *line) []config.ProbeStep {
		l.choice("user")
		startup := "\x00\x03\x00\x00user\x00" + l.word("a user") + "\x00\x00"
		packet := string(binary.BigEndian.AppendUint32(nil, uint32(4+len(startup)))) + startup
		return []config.ProbeStep{{SendHex: config.Hex(packet), Expect: expectRegex(`^R\x00\x00\x00`)}}
	})},
	{names: "option mysql-check", where: backOnly, apply: protocolCheck(mysqlCheck)},
	{names: "option ldap-check", where: backOnly, apply: protocolCheck(func(*line) []config.ProbeStep {
		const anonymousBind, success = "\x30\x0c\x02\x01\x01\x60\x07\x02\x01\x03\x04\x00\x80\x00", "\x0a\x01\x00"
		return []config.ProbeStep{{SendHex: anonymousBind, Expect: []config.Expect{{ContainsHex: success}}}}
	})},
	{names: "option ssl-hello-chk", where: backOnly, apply: protocolCheck(func(*line) []config.ProbeStep {
		// A ClientHello with one cipher. Either a ServerHello or an alert shows that TLS is spoken.
		hello := "\x16\x03\x00\x00\x2d\x01\x00\x00\x29\x03\x03" + strings.Repeat("lb", 16) + "\x00\x00\x02\xc0\x2f\x01\x00"
		return []config.ProbeStep{{SendHex: config.Hex(hello), Expect: expectRegex(`^[\x15\x16]`)}}
	})},
	{names: "http-check comment, tcp-check comment", class: noBearing},
	{names: "http-check send-state", class: differs, note: "checks carry no X-Haproxy-Server-State header"},
	{names: "external-check path", class: differs, note: "the command gets lb's own PATH"},
	{
		names: "tcp-check send-lf, tcp-check send-binary-lf, option spop-check",
		class: refused, note: "a check sends fixed text; write it out",
	},
}

// mysqlCheck reads the greeting and, given a user, logs in with no password and quits.
func mysqlCheck(l *line) []config.ProbeStep {
	steps := []config.ProbeStep{{Expect: expectRegex(`^(?s:.{1,3})\x00\x0a`)}}
	if !l.accept("user") {
		return steps
	}
	const capabilities, largestPacket, utf8 = "\x00\x82\x00\x00", "\x00\x00\x00\x01", "\x21"
	login := capabilities + largestPacket + utf8 + strings.Repeat("\x00", 23) + l.word("a user") + "\x00\x00"
	l.accept("post-41", "pre-41")
	const secondPacket = 1 << 24
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(login))|secondPacket)
	return append(steps,
		config.ProbeStep{SendHex: config.Hex(string(header) + login), Expect: []config.Expect{{ContainsHex: "\x00\x00\x02\x00"}}},
		config.ProbeStep{SendHex: "\x01\x00\x00\x00\x01"})
}

func (probe *probeSettings) resetRequest() {
	probe.Method, probe.Path, probe.HTTPVersion = "OPTIONS", "/", config.ProbeHTTP10
	probe.Host, probe.Headers, probe.Body = "", nil, ""
}

func (probe *probeSettings) httpchk(l *line) {
	if probe.kind = l.keyword; l.off {
		probe.kind = ""
	}
	probe.resetRequest()
	probe.readRequestLine(l)
	if probe.sent != nil {
		again := *probe.sent
		probe.readSend(&again)
	}
}

func (probe *probeSettings) readRequestLine(l *line) {
	if len(l.words) > 1 {
		probe.Method = l.word("")
	}
	if l.more() {
		probe.setTarget(l.word(""))
	}
	if !l.more() {
		return
	}
	// Older files put headers, and even a body, after the version.
	head, body, _ := strings.Cut(strings.ReplaceAll(l.word(""), "\r\n", "\n"), "\n\n")
	lines := strings.Split(head, "\n")
	probe.version(l, lines[0])
	probe.Body = body
	for _, header := range lines[1:] {
		if name, value, _ := strings.Cut(header, ":"); name != "" {
			probe.header(name, strings.TrimSpace(value))
		}
	}
	if l.more() {
		probe.Host = l.word("")
	}
}

// setTarget takes a path, or a whole URL whose host then goes in Host.
func (probe *probeSettings) setTarget(target string) {
	probe.Path = target
	if whole, err := url.Parse(target); err == nil && whole.Host != "" && whole.Scheme != "" {
		probe.Path, probe.Host = whole.RequestURI(), whole.Host
	}
}

func (probe *probeSettings) version(l *line, text string) {
	switch strings.ToUpper(strings.TrimSpace(text)) {
	case "HTTP/1.0":
		probe.HTTPVersion = config.ProbeHTTP10
	case "HTTP/1.1":
		probe.HTTPVersion = config.ProbeHTTP11
	case "HTTP/2", "HTTP/2.0":
		probe.HTTPVersion = ""
	default:
		l.failf("%q is not HTTP/1.0, HTTP/1.1 or HTTP/2", text)
	}
}

func (probe *probeSettings) header(name, value string) {
	switch strings.ToLower(name) {
	case "host":
		probe.Host = value
	case "connection", "content-length": // written by the prober
	default:
		if probe.Headers == nil {
			probe.Headers = map[string]string{}
		}
		probe.Headers[name] = value
	}
}

const oneExchange = "a check is one connection and one request in lb; keep the one that matters most"

func (probe *probeSettings) send(l *line) {
	if probe.sent != nil {
		l.failf(oneExchange)
	}
	probe.sent = new(*l)
	probe.readSend(l)
}

func (probe *probeSettings) readSend(l *line) {
	for l.more() {
		switch option, value := l.choice("meth", "uri", "ver", "hdr", "body", "comment"), l.word("a value"); option {
		case "meth":
			probe.Method = value
		case "uri":
			probe.setTarget(value)
		case "ver":
			probe.version(l, value)
		case "body":
			probe.Body = value
		case "hdr":
			text := l.word("a header's value")
			if formatTag.MatchString(text) {
				l.failf("a check sends fixed text; write %q out", text)
			}
			probe.header(value, text)
		}
	}
}

func (probe *probeSettings) connect(l *line) {
	if probe.connects++; probe.connects > 1 {
		l.failf(oneExchange)
	}
	for l.more() {
		switch option := l.choice("default", "port", "addr", "ssl", "linger", "send-proxy", "comment", "sni", "alpn", "proto"); option {
		case "port":
			probe.Port = l.port()
		case "addr":
			a := l.address()
			probe.Address, probe.Port = a.host, cmp.Or(a.low, probe.Port)
		case "ssl":
			probe.ssl = true
		case "comment":
			l.word("a text")
		case "sni", "alpn", "proto":
			l.differs("%s %s: checks use the server's own sni and protocol", option, l.word("a value"))
		}
	}
}
