package haproxy

import (
	"strings"
	"time"

	"lb/config"
)

// frontend is the half of a proxy that accepts clients.
type frontend struct {
	binds   []*bind
	maxconn int
	// switches are the use_backend lines, and fallback is default_backend.
	switches []*backendSwitch
	fallback *backendSwitch
	// readsHello says that a rule looks into a TLS handshake that passes through.
	readsHello   bool
	inspectDelay time.Duration
	// httpFetches are the lines that read a request in TCP mode.
	httpFetches  []config.Position
	monitorURI   string
	monitorFails []config.Condition
}

// backendSwitch chooses a backend by its name or by a template.
type backendSwitch struct {
	line    line
	name    string
	dynamic config.Template
	when    config.Condition
	to      *proxy
}

var frontendKeywords = []keyword[*proxy]{
	{names: "bind", where: frontOnly | notInDefaults | earliest, apply: (*proxy).bind},
	{names: "maxconn", where: frontOnly, apply: func(p *proxy, l *line) { p.maxconn = l.number() }},
	{names: "default_backend", where: frontOnly, apply: func(p *proxy, l *line) {
		name := l.word("a backend's name")
		p.fallback = &backendSwitch{line: *l, name: name}
	}},
	{names: "use_backend", where: frontOnly | notInDefaults, apply: func(p *proxy, l *line) {
		s := &backendSwitch{name: l.word("a backend's name"), when: p.condition(l, onRequest), line: *l}
		if strings.Contains(s.name, "%") {
			s.dynamic = p.format(l, s.name, onRequest)
		}
		p.switches = append(p.switches, s)
	}},
	{names: "monitor-uri", where: frontOnly | httpOnly, apply: func(p *proxy, l *line) { p.monitorURI = l.word("a path") }},
	{names: "monitor fail", where: frontOnly | httpOnly, apply: func(p *proxy, l *line) {
		p.monitorFails = append(p.monitorFails, p.condition(l, onRequest))
	}},
	{names: "rate-limit sessions", class: differs, note: noPacing},
	{names: "monitor-net", class: refused, note: "use monitor-uri, or http-request return with a condition on src"},
}
