package haproxy

import (
	"cmp"
	"net/url"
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

// choose makes the line's option the kind of check, or after "no" a bare connect.
func (probe *probeSettings) choose(l *line) {
	if probe.kind = l.keyword; l.off {
		probe.kind = ""
	}
}

func (probe *probeSettings) forgetConnect() {
	probe.connects, probe.Address, probe.Port, probe.ssl = 0, "", 0, false
}

// httpCheck wraps a keyword of HTTP checks. A proxy's first one drops the http-check lines of its defaults.
func httpCheck(apply func(*probeSettings, *line)) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		if probe := &p.probe; p.overrides(l, "http-check") {
			probe.Expectations, probe.ownStatus = config.Defaults[config.Expectations](), false
			probe.forgetConnect()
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
			p.probe.script = nil
			p.probe.forgetConnect()
		}
		apply(&p.probe, l)
	}
}

var checkKeywords = []keyword[*proxy]{
	{names: "option httpchk", where: backOnly, apply: httpCheck((*probeSettings).httpchk)},
	{names: "http-check send", where: backOnly, apply: httpCheck((*probeSettings).send)},
	{names: "http-check expect", where: backOnly, apply: httpCheck((*probeSettings).expectHTTP)},
	{names: "http-check connect", note: "one to a check", where: backOnly, apply: httpCheck((*probeSettings).connect)},
	{names: "http-check disable-on-404", where: backOnly, apply: func(p *proxy, _ *line) { p.probe.drainOn404 = true }},
	{names: "option tcp-check, option external-check", where: backOnly, apply: func(p *proxy, l *line) { p.probe.choose(l) }},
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
	{names: "http-check comment, tcp-check comment", class: noBearing},
	{names: "http-check send-state", class: differs, note: "checks carry no X-Haproxy-Server-State header"},
	{names: "external-check path", class: differs, note: "the command gets lb's own PATH"},
	{
		names: "tcp-check send-lf, tcp-check send-binary-lf, option spop-check",
		class: refused, note: "a check sends fixed text; write it out",
	},
}

func (probe *probeSettings) resetRequest() {
	probe.Method, probe.Path, probe.HTTPVersion = "OPTIONS", "/", config.ProbeHTTP10
	probe.Host, probe.Headers, probe.Body = "", nil, ""
}

func (probe *probeSettings) httpchk(l *line) {
	probe.choose(l)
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
			if formatTag().MatchString(text) {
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
