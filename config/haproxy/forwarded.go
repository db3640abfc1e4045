package haproxy

import (
	"cmp"

	"lb/config"
)

// addressHeader is option forwardfor or option originalto.
type addressHeader struct {
	name, value string
	except      config.Condition
	ifNone      bool
}

func (l *line) addressHeader(name, value string) *addressHeader {
	h := &addressHeader{name: name, value: value}
	for l.more() {
		switch l.choice("except", "header", "if-none") {
		case "except":
			h.except = config.Not(config.Test(value, "in", l.network(l.word("a range"))))
		case "header":
			h.name = l.word("a name")
		case "if-none":
			h.ifNone = true
		}
	}
	if l.off {
		return nil
	}
	return h
}

// addressRule merges a frontend's and a backend's option, either of which may be nil.
func addressRule(front, back *addressHeader) []config.Rule {
	front, back = cmp.Or(front, back), cmp.Or(back, front)
	if back == nil {
		return nil
	}
	when := back.except
	if front.except != when {
		when = config.All(front.except, when)
	}
	name := back.name
	if name == "X-Forwarded-For" || name == "X-Original-To" {
		name = front.name
	}
	if front.ifNone && back.ifNone {
		when = config.All(when, config.Condition("not header."+name+" exists"))
	}
	return []config.Rule{{When: when, AddHeader: &config.Header{Name: name, Value: config.Template("{" + back.value + "}")}}}
}

// forwardedRules add RFC 7239's header, in which an IPv6 address is quoted.
func (p *proxy) forwardedRules() []rule {
	if !p.forwarded {
		return nil
	}
	const value = `proto=http{tls|replace(0,'')|replace(1,s)};for={client|replace('^(.*:.*)$','"[${1}]"')}`
	return []rule{{config.Rule{AddHeader: &config.Header{Name: "Forwarded", Value: value}}, p.at}}
}
