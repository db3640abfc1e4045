package haproxy

import (
	"net/http"
	"strings"

	"lb/config"
)

// The req* and rsp* keywords run a regular expression over every line of a
// head. lb works out from the expression which line it is meant for.

var (
	// namedHeader matches an expression that starts with a header's name.
	namedHeader = config.LazyRegexp(`^\^?\(?([A-Za-z][\w-]*)\)?(:|\$?$|\.\*)`)
	// firstLine matches one that no header line can match.
	firstLine = config.LazyRegexp(`^\^\(*(?:\[\^(?: :|: )\]|GET\b|POST\b|PUT\b|HEAD\b|DELETE\b)`)
)

const oneHeaderOnly = "lb cannot tell which header the expression is for; start it with ^Name: or write an http-request or http-response rule"

func legacy(read func(*action, *line)) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		a, list := &action{proxy: p}, &p.oldRequest
		switch {
		case l.keyword == "reqadd":
			list = &p.addRequest
		case l.keyword == "rspadd":
			a.direction, list = onResponse, &p.addedLast
		case strings.HasPrefix(l.keyword, "rsp"):
			a.direction, list = onResponse, &p.oldResponse
		case l.keyword == "block":
			list = &p.request
		}
		read(a, l)
		a.finish(l, list)
	}
}

var legacyKeywords = []keyword[*proxy]{
	{names: "reqadd, rspadd", where: httpOnly, apply: legacy(func(a *action, l *line) {
		name, value, found := strings.Cut(l.word("a header"), ":")
		if !found {
			l.failf(`write the header as Name:\ value`)
		}
		a.setHeader(l, true, name, config.Literal(strings.TrimSpace(value)))
	})},
	{names: "reqrep, reqirep, rsprep, rspirep", note: "on the request line, or on a header that the expression names", where: httpOnly, apply: legacy((*action).replaceLine)},
	{names: "reqdel, reqidel, rspdel, rspidel", note: "for a header that the expression names", where: httpOnly, apply: legacy(func(a *action, l *line) {
		pattern := l.word("a regular expression")
		match := namedHeader().FindStringSubmatch(pattern)
		if match == nil {
			l.failf(oneHeaderOnly)
			return
		}
		change := config.Rule{RemoveHeader: match[1]}
		if match[2] != ":" {
			change.RemoveHeader += "*"
		}
		if strings.Trim(pattern[len(match[0]):], `.*$ \s`) != "" {
			change.When = a.headerLineTest(l, match[1], pattern)
		}
		a.changeHeader(l, match[1], change)
	})},
	{names: "reqdeny, reqideny", note: "for a header that the expression names", where: httpOnly, apply: legacy(func(a *action, l *line) {
		pattern := l.word("a regular expression")
		if match := namedHeader().FindStringSubmatch(pattern); match != nil && match[2] == ":" && pattern[0] == '^' && !strings.Contains(pattern, "|^") {
			a.add(config.Rule{When: a.headerLineTest(l, match[1], pattern), Deny: http.StatusForbidden})
		} else {
			l.failf(oneHeaderOnly)
		}
	})},
	{names: "block", where: httpOnly, apply: legacy(func(a *action, _ *line) { a.add(config.Rule{Deny: http.StatusForbidden}) })},
	{
		names: "reqallow, reqiallow, reqpass, reqipass, reqtarpit, reqitarpit, reqsetbe, reqisetbe, rspdeny, rspideny",
		class: refused, note: "write it as an http-request or use_backend rule with an ACL",
	},
}

// caseOf gives the flag for the keywords with an i in them.
func caseOf(l *line) string {
	if l.keyword[3] == 'i' {
		return "(?i)"
	}
	return ""
}

func (a *action) headerLineTest(l *line, name, pattern string) config.Condition {
	l.regex(pattern)
	subject := [...]string{"header.", "response_header."}[a.direction] + name + "|prefix(" + config.Quote(name+": ") + ")"
	return config.Test(subject, "matches", caseOf(l)+pattern)
}

func (a *action) replaceLine(l *line) {
	pattern, with := l.word("a regular expression"), l.word("a replacement")
	l.regex(pattern)
	rewrite := "|replace(" + config.Quote(caseOf(l)+"^.*?(?:"+pattern+").*$") + "," + config.Quote(goReplacement(with)) + ")"
	match := namedHeader().FindStringSubmatch(pattern)
	switch {
	case match != nil && match[2] == ":":
		name := match[1]
		if !strings.HasPrefix(with, `\1`) && !strings.HasPrefix(strings.ToLower(with), strings.ToLower(name)+":") {
			l.failf("lb cannot rename a header this way; use set-header and del-header")
		}
		value := "{match.1|prefix(" + config.Quote(name+": ") + ")" + rewrite + "|replace('^[^:]*: *','')}"
		a.changeHeader(l, name, config.Rule{ReplaceHeader: &config.ReplaceHeader{Name: name, Match: "^(.+)$", With: config.Template(value)}})
	case a.direction == onRequest && (firstLine().MatchString(pattern) || strings.Contains(pattern, "/")):
		if !firstLine().MatchString(pattern) {
			l.differs("%s: lb applies the expression to the request line, and not to headers that it may match too", l.keyword)
		}
		const stored = "var.request_line"
		matches := config.Test(stored, "matches", caseOf(l)+pattern)
		a.add(config.Rule{SetVar: &config.Header{Name: "request_line", Value: requestLine}})
		if !strings.HasPrefix(with, `\1`) {
			a.add(config.Rule{When: matches, SetMethod: config.Template("{" + stored + rewrite + "|word(1,' ')}")})
		}
		a.add(config.Rule{When: matches, SetTarget: config.Template("{" + stored + rewrite + "|word(2,' ')}")})
	default:
		l.failf(oneHeaderOnly)
	}
}
