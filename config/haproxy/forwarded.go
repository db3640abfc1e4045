package haproxy

import (
	"cmp"
	"reflect"
	"slices"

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

// addressRules add X-Forwarded-For and X-Original-To, last, as each frontend and the backend say together.
func (p *proxy) addressRules() []rule {
	users := p.users
	if len(users) == 0 {
		users = []*proxy{p}
	}
	byUser := each(users, func(user *proxy) []rule {
		rules := append(addressRule(user.forwardFor, p.forwardFor), addressRule(user.originalTo, p.originalTo)...)
		return each(rules, func(r config.Rule) rule { return rule{r, p.at} })
	})
	if !slices.ContainsFunc(byUser, func(rules []rule) bool { return !reflect.DeepEqual(rules, byUser[0]) }) {
		return byUser[0]
	}
	var rules []rule
	for i, user := range users {
		rules = append(rules, provided(config.Test("listener", "==", user.name), byUser[i])...)
	}
	return rules
}
