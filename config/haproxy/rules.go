package haproxy

import (
	"strings"

	"lb/config"
)

// ruleLists are a proxy's rules, in lists that HAProxy runs in this order.
type ruleLists struct {
	connection, session, content     []rule
	request, oldRequest, addRequest  []rule
	redirects                        []rule
	response, oldResponse, addedLast []rule
	afterResponse                    []rule
	// metrics are the conditions under which lb's own metrics are served.
	metrics []rule
	// tracked holds the conditions of the track-sc rules so far, by slot.
	tracked map[string][]config.Condition
	// requestCounts count the requests on connections that tcp-request rules track.
	requestCounts []rule
}

// action is a rule line being read.
type action struct {
	*proxy
	direction direction
	// onConnection is set for tcp-request rules.
	onConnection bool
	made         []config.Rule
	// then runs once the condition is known.
	then func(when config.Condition)
}

func (a *action) add(rules ...config.Rule) { a.made = append(a.made, rules...) }

func (a *action) template(l *line, what string) config.Template {
	return a.format(l, l.word(what), a.direction)
}

// addRules reads an action and its condition, and adds the rules to a list.
func addRules(actions *table[*action], d direction, list func(*proxy) *[]rule) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		a := &action{proxy: p, direction: d, onConnection: strings.HasPrefix(l.keyword, "tcp-")}
		actions.apply(a, l)
		a.finish(l, list(p))
	}
}

func (a *action) finish(l *line, list *[]rule) {
	when := a.condition(l, a.direction)
	if a.then != nil {
		a.then(when)
	}
	if when == never {
		l.differs("the condition can never hold here, in HAProxy or in lb")
		return
	}
	for _, made := range a.made {
		// The action's own test comes last, so that its groups are the ones that templates see.
		made.When = config.All(when, made.When)
		*list = append(*list, rule{made, l.at})
	}
}

var ruleKeywords = []keyword[*proxy]{
	{names: "http-request", where: httpOnly, apply: addRules(requestActions, onRequest, func(p *proxy) *[]rule { return &p.request })},
	{names: "http-response", where: httpOnly, apply: addRules(responseActions, onResponse, func(p *proxy) *[]rule { return &p.response })},
	{names: "http-after-response", where: httpOnly, apply: addRules(responseActions, onResponse, func(p *proxy) *[]rule { return &p.afterResponse })},
	{names: "tcp-request connection", where: frontOnly, apply: addRules(tcpActions, onRequest, func(p *proxy) *[]rule { return &p.connection })},
	{names: "tcp-request session", where: frontOnly, apply: addRules(tcpActions, onRequest, func(p *proxy) *[]rule { return &p.session })},
	{names: "tcp-request content", apply: addRules(tcpActions, onRequest, func(p *proxy) *[]rule { return &p.content })},
	{names: "tcp-request inspect-delay", note: "as the wait for a TLS hello", apply: func(p *proxy, l *line) { p.inspectDelay = l.duration() }},
	{names: "redirect", where: httpOnly | notInDefaults, apply: func(p *proxy, l *line) {
		a := &action{proxy: p}
		a.redirect(l, config.Literal)
		a.finish(l, &p.redirects)
	}},
	{names: "tcp-response inspect-delay", class: noBearing},
	{names: "tcp-response content", class: refused, note: "lb does not look into a TCP stream"},
}

// skipArguments passes over an action's words, up to its condition.
func skipArguments(_ *action, l *line) {
	for l.moreArguments() {
		l.word("")
	}
}

var commonActions = []keyword[*action]{
	{names: "set-var(*, set-var-fmt(*, unset-var(*", note: "in the scopes `txn`, `req` and `res`, and `sess` in tcp-request rules", apply: (*action).setVariable},
	{names: "capture", apply: func(a *action, l *line) {
		a.add(config.Rule{SetVar: a.capture(l, a.sample(l, l.word("a sample"), a.direction), a.direction)})
	}},
	{names: "silent-drop", class: differs, note: "the client is told that the connection is closed", apply: closes},
	{names: "sc-inc-gpc0(*, sc-inc-gpc1(*", apply: (*action).increment},
	{names: "set-nice, strict-mode, wait-for-handshake", class: noBearing, apply: skipArguments},
	{names: "set-log-level", class: differs, note: "the request is logged like any other", apply: skipArguments},
	{names: "set-tos, set-mark, set-priority-class, set-priority-offset", class: differs, note: "lb marks no packets, and queues in order of arrival", apply: skipArguments},
	{names: "lua.*, use-service", class: refused, note: noLua},
	{names: "set-src, set-src-port, set-dst, set-dst-port, do-resolve(*", class: refused, note: "lb does not change a connection's addresses; `trusted_proxies` in TOML believes X-Forwarded-For"},
	{names: "add-acl(*, del-acl(*, set-map(*, del-map(*, sc-set-gpt0(*, sc-set-gpt(*, send-spoe-group", class: refused, note: "rules cannot change lists or maps; edit the file and reload"},
}

func closes(a *action, _ *line) { a.add(config.Rule{Close: true}) }
func stops(a *action, _ *line)  { a.add(config.Rule{Stop: true}) }

var tracking = []keyword[*action]{
	{names: "track-sc0, track-sc1, track-sc2", apply: (*action).track},
	{names: "reject", apply: closes},
}

var tcpActions = newTable("tcp-request action", commonActions, tracking, []keyword[*action]{
	{names: "accept", apply: stops},
	{names: "expect-proxy, expect-netscaler-cip, switch-mode", class: refused, note: "give such clients a bind line of their own"},
})

var httpActions = []keyword[*action]{
	{names: "allow", apply: stops},
	{names: "deny", apply: (*action).deny},
	{names: "return", apply: (*action).reply},
	{names: "redirect", apply: func(a *action, l *line) {
		a.redirect(l, func(text string) config.Template { return a.format(l, text, a.direction) })
	}},
	{names: "set-header, add-header", apply: func(a *action, l *line) {
		a.setHeader(l, l.keyword == "add-header", l.word("a header's name"), a.template(l, "a value"))
	}},
	{names: "del-header", note: "with `-m reg`, an expression of text, `.*`, `^` and `$`", apply: func(a *action, l *line) {
		name := l.headerPattern()
		a.changeHeader(l, name, config.Rule{RemoveHeader: name})
	}},
	{names: "replace-header", apply: (*action).replaceHeader},
	{names: "replace-value", class: differs, note: "a line with several comma-separated values is matched as one", apply: (*action).replaceHeader},
	{names: "cache-use, cache-store", class: differs, note: noCaching, apply: skipArguments},
	{names: "wait-for-body", class: differs, note: "lb streams a body as it arrives", apply: skipArguments},
}

var requestActions = newTable("http-request action", commonActions, tracking, httpActions, []keyword[*action]{
	{names: "tarpit", class: differs, note: "the refusal comes at once", apply: (*action).deny},
	{names: "auth", apply: (*action).challenge},
	{names: "set-path", apply: func(a *action, l *line) { a.add(config.Rule{SetPath: a.template(l, "a path")}) }},
	{names: "set-pathq, set-uri", apply: func(a *action, l *line) { a.add(config.Rule{SetTarget: l.originForm(a.template(l, "a path"))}) }},
	{names: "set-query", apply: func(a *action, l *line) { a.add(config.Rule{SetTarget: "{raw_path}?" + a.template(l, "a query")}) }},
	{names: "set-method", apply: func(a *action, l *line) { a.add(config.Rule{SetMethod: a.template(l, "a method")}) }},
	{names: "replace-path", apply: func(a *action, l *line) {
		a.add(config.Rule{When: l.regexTest("raw_path"), SetPath: withGroups(a.template(l, "a path"))})
	}},
	{names: "replace-pathq, replace-uri", apply: func(a *action, l *line) {
		a.add(config.Rule{When: l.regexTest("target"), SetTarget: l.originForm(withGroups(a.template(l, "a path")))})
	}},
	{names: "disable-l7-retry", class: differs, note: "lb then repeats at most GET, HEAD and OPTIONS", apply: func(a *action, _ *line) { a.then = a.disableRetry }},
	{names: "use-service prometheus-exporter", class: differs, note: "it serves lb's metrics, whose names start with lb_", apply: func(a *action, l *line) {
		// A backend's rules run after the route is chosen, so its route repeats their condition.
		a.then = func(when config.Condition) {
			if a.front {
				marker := l.loader.newVariable("metrics")
				a.add(config.Rule{SetVar: &config.Header{Name: marker, Value: "1"}})
				when = config.Condition("var." + marker)
			}
			a.add(config.Rule{Stop: true})
			a.metrics = append(a.metrics, rule{config.Rule{When: when}, l.at})
		}
	}},
	{names: "early-hint", class: differs, note: "no 103 response is sent", apply: skipArguments},
	{names: "set-timeout", class: refused, note: "give these requests a backend with its own timeouts"},
	{names: "normalize-uri", class: refused, note: "use TOML rules, whose `path` is normalised"},
})

var responseActions = newTable("http-response action", commonActions, httpActions, []keyword[*action]{
	{names: "set-status", apply: func(a *action, l *line) {
		if a.add(config.Rule{SetStatus: l.status()}); l.accept("reason") {
			l.differs("reason %q: lb writes the status's usual reason", l.word("a text"))
		}
	}},
})

func (l *line) regexTest(subject string) config.Condition {
	pattern := l.word("a regular expression")
	l.regex(pattern)
	return config.Test(subject, "matches", pattern)
}

func (l *line) originForm(target config.Template) config.Template {
	if strings.HasPrefix(string(target), "http") {
		l.failf("lb sends a path, not a whole URL; set the path and the Host header apart")
	}
	return target
}

func (a *action) setVariable(l *line) {
	verb, args, _ := cutCall(l, l.keyword)
	name := strings.Join(args, ",")
	scope, _, _ := strings.Cut(name, ".")
	switch {
	case len(args) != 1:
		l.failf("lb's %s takes one name and no conditions", verb)
	case scope == "proc" || scope == "sess" && !a.onConnection:
		l.failf("a variable that a request sets lasts for that request; name it txn.%s", strings.TrimPrefix(name, scope+"."))
	}
	variable := &config.Header{Name: identifier(name)}
	switch verb {
	case "set-var":
		variable.Value = a.sample(l, l.word("a sample"), a.direction).template()
	case "set-var-fmt":
		variable.Value = a.template(l, "a value")
	}
	a.add(config.Rule{SetVar: variable})
}

func (a *action) challenge(l *line) {
	realm := a.name
	if l.accept("realm") {
		realm = l.word("a realm")
	}
	a.add(config.Rule{Reply: unauthorized(realm)})
}
