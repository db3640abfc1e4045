package nginx

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lb/config"
)

// check reads the directive of nginx_upstream_check_module, whose times are milliseconds.
func (u *upstream) check(st *statement) {
	c := &u.pool.Check
	c.Enabled, c.Plain, c.Interval, c.Timeout, c.Rise, c.Fall = true, true, 30*time.Second, time.Second, 2, 5
	milliseconds := func(v string) time.Duration { return time.Duration(st.number(v, 1, many)) * time.Millisecond }
	st.parameters(st.args, parameters{
		"interval":     func(v string) { c.Interval = milliseconds(v) },
		"timeout":      func(v string) { c.Timeout = milliseconds(v) },
		"rise":         func(v string) { c.Rise = st.number(v, 1, many) },
		"fall":         func(v string) { c.Fall = st.number(v, 1, many) },
		"port":         func(v string) { c.Port = st.number(v, 0, 65535) },
		"default_down": func(v string) { c.AssumeUp = strings.EqualFold(v, "false") },
		"type": func(v string) {
			switch v {
			case "http":
				c.Type = config.ProbeHTTP
			case "tcp":
			case "ssl_hello", "mysql", "ajp", "fastcgi":
				st.differs("for type=%s, lb only checks that it can connect", v)
			default:
				st.unknown("type", v, "tcp", "http", "ssl_hello", "mysql", "ajp", "fastcgi")
			}
		},
	})
}

func (u *upstream) checkRequest(st *statement) {
	head, body, _ := strings.Cut(strings.ReplaceAll(st.args[0], "\r\n", "\n"), "\n\n")
	lines := strings.Split(strings.TrimSpace(head), "\n")
	words := strings.Fields(lines[0])
	if len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		st.failf(`write a whole request, such as "GET /health HTTP/1.0\r\n\r\n"`)
		return
	}
	p := &u.probe
	p.Method, p.Path, p.HTTPVersion, p.Body = words[0], words[1], config.HTTPVersion(words[2][len("HTTP/"):]), body
	p.Headers = map[string]string{}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		switch name, value = strings.TrimSpace(name), strings.TrimSpace(value); {
		case strings.EqualFold(name, "Host"):
			p.Host = value
		case !config.IsOwnHeader(name):
			p.Headers[name] = value
		}
	}
}

func (u *upstream) checkStatuses(st *statement) {
	classes := []string{"http_2xx", "http_3xx", "http_4xx", "http_5xx"}
	for _, arg := range st.args {
		if !slices.Contains(classes, arg) {
			st.unknown("value", arg, classes...)
		}
	}
	u.probe.ExpectStatus = config.StatusesWhere(func(status int) bool {
		return slices.Contains(st.args, fmt.Sprintf("http_%dxx", status/100))
	})
}

// healthChecks reads NGINX Plus's directive, which stands beside a proxy_pass and probes its whole upstream.
func (n *namespace) healthChecks(block *statement) {
	for _, st := range named(block.block, "health_check") {
		var u *upstream
		for _, pass := range named(block.block, "proxy_pass") {
			u = n.upstreams[pass.passesTo()]
		}
		if u == nil {
			st.failf("it needs a proxy_pass to an upstream beside it")
			return
		}
		c := &u.pool.Check
		c.Enabled, c.AssumeUp, c.Interval, c.Timeout, c.Rise, c.Fall = true, true, 5*time.Second, 5*time.Second, 1, 1
		if !n.stream {
			c.Path, c.Host = "/", u.title
		}
		st.parameters(st.args, parameters{
			"interval":  func(v string) { c.Interval = st.duration(v) },
			"fails":     func(v string) { c.Fall = st.number(v, 1, many) },
			"passes":    func(v string) { c.Rise = st.number(v, 1, many) },
			"port":      func(v string) { c.Port = st.number(v, 1, 65535) },
			"uri":       func(v string) { c.Path = v },
			"mandatory": func(string) { c.AssumeUp = false },
			"jitter":    nil, "persistent": nil, "keepalive_time": nil,
		})
	}
}
