package nginx

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"lb/config"
)

// The directives of nginx's rewrite module run in file order, as a script.
var scriptNames = []string{"if", "set", "return", "rewrite", "break"}

func scriptKeywords() []keyword {
	return []keyword{
		{names: "if", in: inServer, args: oneOrMore, block: true, opens: inServerIf},
		{names: "if", in: inLocation, args: oneOrMore, block: true, opens: inLocationIf},
		{names: "set", in: inScripts | inStreamServer, args: two},
		{names: "return", in: inScripts, args: oneOrTwo},
		{names: "rewrite", in: inScripts, args: arity{2, 3}},
		{names: "break", in: inScripts},
	}
}

// script turns a block's script into request rules. The variable "rewrite" holds its state for a request:
//
//	(empty)   nothing has happened
//	changed   the URI is new, and the script goes on
//	last      the URI is new, and the script is over; a location must be chosen again
//	break     the URI is new, and the script is over; the location stays
//	stop      the script is over, and the URI is as it was
type script struct {
	*site
	rules []config.Rule
	// firstStop is the order of the first step that can end the script early, or 0.
	firstStop     int
	moves, breaks bool
	// answers says that no request gets past the rules.
	answers bool
}

func (s *site) newScript(block *statement) *script {
	sc := &script{site: s}
	walk(named(block.block, scriptNames...), func(st *statement) {
		flag := st.name
		if st.name == "rewrite" && st.redirectStatus() == 0 {
			flag = cmp.Or(st.arg(2), "changed")
		}
		sc.moves, sc.breaks = sc.moves || flag == "changed" || flag == "last", sc.breaks || flag == "break"
		if flag == "last" || flag == "break" {
			sc.firstStop = cmp.Or(sc.firstStop, st.order)
		}
	})
	return sc
}

func state(states ...string) config.Condition { return config.Test("var.rewrite", "==", states...) }

// notRewritten holds while proxy_pass may still replace the location's prefix.
func (sc *script) notRewritten() config.Condition {
	if !sc.breaks {
		return ""
	}
	return config.Not(state("break"))
}

func (sc *script) add(when config.Condition, rules ...config.Rule) {
	sc.rules = append(sc.rules, guarded(when, rules...)...)
}

// run adds the steps, each under a condition.
func (sc *script) run(steps []*statement, when config.Condition) {
	for i, st := range steps {
		if sc.answers || !sc.spend(st.at, 1) {
			return
		}
		when := when
		if sc.firstStop != 0 && st.order > sc.firstStop {
			when = config.All(config.Not(state("last", "break", "stop")), when)
		}
		switch st.name {
		case "if":
			sc.branch(st, steps[i+1:], when)
		case "set":
			sc.set(st, when)
		case "return":
			sc.add(when, sc.answer(st)...)
			sc.answers = when == ""
		case "rewrite":
			sc.rewrite(st, when)
		case "break":
			sc.add(when, setVar(state("changed"), "rewrite", "break"), setVar("not var.rewrite", "rewrite", "stop"))
		}
	}
}

// finish chooses a location again if the URI calls for it.
func (sc *script) finish() {
	moved := state("changed", "last")
	if sc.location == nil {
		moved = state("changed", "last", "break")
	}
	if sc.hasInternal && (sc.moves || sc.breaks) {
		sc.add(moved, setVar("", "rewritten", "1"))
	}
	if sc.moves && sc.location != nil {
		sc.add(moved, config.Rule{Reroute: true})
	}
}

func (sc *script) set(st *statement, when config.Condition) {
	name, isVariable := strings.CutPrefix(strings.ToLower(st.args[0]), "$")
	_, builtIn := variables[name]
	switch value := sc.template(st, st.args[1]); {
	case name == "args":
		sc.add(when, config.Rule{SetTarget: "{path}?" + value})
	case !isVariable || builtIn || siteVariables[name] != nil || sc.maps[name] != nil || reference().FindString("$"+name) != "$"+name:
		st.failf("%s cannot be set", st.args[0])
	default:
		sc.add(when, setVar("", userVariable(name), value))
	}
}

// userVariable keeps a file's variables apart from those that its translation needs.
func userVariable(name string) string {
	if slices.Contains([]string{"rewrite", "rewritten", "if", "next", "entered", "redirect"}, name) {
		return name + "-set"
	}
	return name
}

// branch adds an "if". One with settings of its own is in effect another location, so it gets
// a route, where the script goes on. From there every "if" that holds leads away again.
func (sc *script) branch(st *statement, rest []*statement, when config.Condition) {
	test, pattern := sc.condition(st)
	test, body := config.All(when, test), named(st.block, scriptNames...)
	sc.add("", keepGroups(pattern, test)...)
	switch {
	case len(body) < len(st.block) || sc.scope.name == "if":
		sc.add("", sc.server.jump(test, st, func() route {
			return sc.server.newSite(newScope(sc.location.scope, st), sc.location).route(append(body, rest...))
		})...)
	case len(body) == 1 && (body[0].name == "set" || body[0].name == "return"):
		sc.run(body, test)
	default:
		sc.add("", setVar("", "if", ""), setVar(test, "if", "1"))
		sc.run(body, "var.if")
	}
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

// redirectStatus is 0 for a rewrite that stays inside the server.
func (st *statement) redirectStatus() int {
	switch {
	case st.arg(2) == "permanent":
		return http.StatusMovedPermanently
	case st.arg(2) == "redirect" || isURL(st.arg(1)):
		return http.StatusFound
	}
	return 0
}

var matchAnyPath = []string{"^", ".*", "^.*$", "(.*)", "^(.*)", "(.*)$", "^(.*)$", "^/", "/(.*)", "^/(.*)", "^/(.*)$", "^(/.*)$"}

func (sc *script) rewrite(st *statement, when config.Condition) {
	st.parameters(st.args[2:], parameters{"last": nil, "break": nil, "redirect": nil, "permanent": nil})
	always := when == "" && slices.Contains(matchAnyPath, st.args[0])
	pattern := st.regex(st.args[0], false)
	when = config.All(when, config.Test("path", "matches", pattern))
	sc.add("", keepGroups(pattern, when)...)

	// The old query follows the new one, unless a final "?" drops it.
	text, dropsQuery := strings.CutSuffix(st.args[1], "?")
	target := sc.template(st, text)
	switch {
	case dropsQuery:
	case strings.Contains(text, "?"):
		target += "{query_string|prefix('&')}"
	default:
		target += "{query_string|prefix('?')}"
	}
	if status := st.redirectStatus(); status != 0 {
		sc.add(when, config.Rule{Redirect: &config.Redirect{To: sc.absolute(text, target), Status: status}})
		sc.answers = always
		return
	}
	flag, change := cmp.Or(st.arg(2), "changed"), config.Rule{SetTarget: target}
	if st.order == sc.firstStop {
		sc.add("", setVar(when, "rewrite", config.Template(flag)))
		sc.add(state(flag), change)
	} else {
		sc.add("", setVar(when, "rewrite", "now"))
		sc.add(state("now"), change, setVar("", "rewrite", config.Template(flag)))
	}
	sc.answers = always && flag == "last" && sc.location != nil
}
