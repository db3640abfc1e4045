package config

import (
	"fmt"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/http/httpguts"
)

func (p *Probe) validate(r report) {
	kind := p.Kind()
	if !slices.Contains(kind.Values(), kind) {
		return
	}
	// A key that the probe would ignore is a mistake: the user believes that it is tested.
	only := func(key string, set bool, kinds ...ProbeType) {
		if !set || slices.Contains(kinds, kind) {
			return
		}
		hint := fmt.Sprintf("set type = %q", kinds[0])
		if kinds[0] == ProbeHTTP && kind == ProbeTCP {
			hint = "add a path"
		}
		r.errorf(key, "has no effect on a %s probe; remove it or %s", kind, hint)
	}
	usual := Defaults[Probe]()
	only("path", p.Path != "", ProbeHTTP)
	only("method", p.Method != usual.Method, ProbeHTTP)
	only("body", p.Body != "", ProbeHTTP)
	only("http_version", p.HTTPVersion != "", ProbeHTTP)
	only("expect_status", p.ExpectStatus != usual.ExpectStatus, ProbeHTTP)
	only("host", p.Host != "", ProbeHTTP, ProbeGRPC)
	only("headers", len(p.Headers) > 0, ProbeHTTP, ProbeGRPC)
	only("service", p.Service != "", ProbeGRPC)
	only("send", p.Send != "", ProbeTCP)
	only("steps", len(p.Steps) > 0, ProbeTCP)
	only("command", len(p.Command) > 0, ProbeCommand)
	only("tls", p.TLS != nil, ProbeTCP, ProbeHTTP, ProbeGRPC)
	only("expect_body", p.ExpectBody != "", ProbeHTTP, ProbeTCP, ProbeCommand)
	only("expect", len(p.Expect) > 0, ProbeHTTP, ProbeTCP, ProbeCommand)
	only("expect", slices.ContainsFunc(p.Expect, Expect.readsHeader), ProbeHTTP)

	r.probeHost("address", &p.Address)
	r.probeRequest(&p.Method, p.Headers)
	if p.Path != "" {
		r.probePath("path", &p.Path)
	}
	r.hostHeader(p.Host)
	if kind == ProbeCommand {
		r.command("command", p.Command)
	}
}

func (s *ProbeStep) validate(r report) {
	if slices.ContainsFunc(s.Expect, Expect.readsHeader) {
		r.errorf("expect", "a TCP answer has no headers")
	}
}

func (e Expect) readsHeader() bool { return e.Header != "" }

func (e *Expect) validate(r report) {
	count := func(set ...bool) int { return len(slices.DeleteFunc(set, func(is bool) bool { return !is })) }
	parts := count(e.Header != "", e.JSON != "", e.Selector != "")
	tests := count(e.Equals != "", e.Contains != "", e.ContainsHex != "", e.Matches != nil)
	switch {
	case parts > 1:
		r.errorf("", "takes one of header, json and selector; write a test for each")
	case tests > 1:
		r.errorf("", "takes one of equals, contains, contains_hex and matches; write a test for each")
	case parts+tests == 0:
		r.errorf("", "tests nothing; give it a header, json, selector, equals, contains or matches")
	}
	if _, err := cascadia.ParseGroup(e.Selector); e.Selector != "" && err != nil {
		r.errorf("selector", "%q is not a CSS selector: %v", e.Selector, err)
	}
}

func (a *Agent) validate(r report) {
	if a.Port == 0 {
		r.errorf("port", "the agent's port is needed")
	}
	r.probeHost("host", &a.Host)
}

func (d *DNS) validate(r report) {
	for i, server := range d.Nameservers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			d.Nameservers[i] = net.JoinHostPort(strings.Trim(server, "[]"), "53")
		}
		r.backendAddress(fmt.Sprintf("nameservers.%d", i), &d.Nameservers[i])
	}
}

func (r report) probeHost(key string, host *string) {
	clean, err := cleanHost(strings.ToLower(strings.Trim(*host, "[]")))
	if err != nil {
		r.errorf(key, "%q is not a host name or an IP address; a port goes in port", *host)
		return
	}
	*host = clean
}

func (r report) hostHeader(host string) {
	if !httpguts.ValidHostHeader(host) {
		r.errorf("host", "%q is not a host name", host)
	}
}

func (r report) probePath(key string, path *string) {
	switch {
	case strings.ContainsFunc(*path, func(c rune) bool { return c <= ' ' || c == 0x7f }):
		r.errorf(key, "%q has a space or a control character; write a space as %%20", *path)
	case strings.HasPrefix(*path, "/"), *path == "*":
	case strings.Contains(*path, "://"):
		r.errorf(key, "write only the path, such as /health")
	default:
		*path = "/" + *path
	}
}

// probeRequest checks the method and headers keys of a request that lb makes itself.
func (r report) probeRequest(method *string, headers map[string]string) {
	if *method = strings.ToUpper(*method); !httpguts.ValidHeaderFieldName(*method) {
		r.errorf("method", "%q is not an HTTP method", *method)
	}
	r.probeHeaders(headers)
}

func (r report) probeHeaders(headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			r.errorf("headers", "%q: a header's name is one word, and its value one line", name)
		}
	}
}

// command checks a program and its arguments. A program named by a relative path is found from the config file.
func (r report) command(key string, argv []string) {
	if len(argv) == 0 || argv[0] == "" {
		r.errorf(key, `a program is needed, as in ["systemctl", "restart", "app"]`)
		return
	}
	written := argv[0]
	if strings.ContainsAny(written, `/\`) {
		argv[0] = r.draft.Path(written)
	}
	switch _, err := exec.LookPath(argv[0]); {
	case err == nil, r.syntaxOnly:
	case strings.Contains(written, " "):
		r.errorf(key, `no shell splits the command; write each word as an item, as in ["systemctl", "restart", "app"]`)
	default:
		r.errorf(key, "%v", err)
	}
}
