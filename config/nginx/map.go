package nginx

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/expr"
)

func mapKeywords() []keyword {
	return []keyword{
		{names: "map", in: inHTTP | inStream, args: two, block: true, declare: (*namespace).declareMap},
		{names: "geo", in: inHTTP | inStream, args: oneOrTwo, block: true, declare: (*namespace).declareMap,
			note: "without `ranges`, `proxy` and `delete`"},
	}
}

func (n *namespace) declareMap(st *statement) {
	name, isVariable := strings.CutPrefix(strings.ToLower(st.args[len(st.args)-1]), "$")
	if !isVariable || reference.FindString("$"+name) != "$"+name {
		st.failf("the last argument must be the variable to define")
	}
	n.maps[name] = st
}

// buildMap adds a map to the model when it is first used, and returns its name there.
func (s *site) buildMap(name string) string {
	st, key := s.maps[name], name+" "+s.client
	if s.mapsNameServer {
		key += " " + s.server.name()
	}
	if built, started := s.built[key]; started {
		if built == "" {
			st.failf("$%s depends on itself", name)
		}
		return built
	}
	s.built[key] = ""
	defer s.during(expr.End)()
	m := &config.Map{}
	switch {
	case !s.spend(st.at, len(st.block)):
	case st.name == "geo":
		s.fillGeo(m, st)
	default:
		s.fillMap(m, st, name)
	}
	s.built[key] = store(&s.Config.Maps, name, m)
	return s.built[key]
}

func (s *site) fillMap(m *config.Map, st *statement, name string) {
	source := s.template(st, st.args[0])
	if !oneValue.MatchString(string(source)) { // a filter takes a single value
		source = config.Template("{map." + store(&s.Config.Maps, name+"_source", &config.Map{Default: source}) + "}")
	}
	folded := source[:len(source)-1] + "|lower}"
	exact := map[string]config.Template{}
	var wildcards []hostMatch
	results := map[string]config.Template{}
	hostnames := false
	for _, entry := range st.block {
		switch {
		case len(entry.args) == 0 && (entry.name == "hostnames" || entry.name == "volatile"):
			hostnames = hostnames || entry.name == "hostnames"
		case len(entry.args) != 1:
			entry.failf(`a map's entry is a text and its result; is a ";" missing?`)
		case entry.name == "default":
			m.Default = s.template(entry, entry.args[0])
		case strings.HasPrefix(entry.name, "~"):
			m.Cases = append(m.Cases, s.regexCase(entry, source))
		case hostnames:
			for _, match := range hostMatches(entry, entry.name) {
				if match.rank == exactName {
					exact[match.text] = s.template(entry, entry.args[0])
				} else {
					wildcards, results[match.text] = append(wildcards, match), s.template(entry, entry.args[0])
				}
			}
		default:
			exact[strings.ToLower(strings.TrimPrefix(entry.name, `\`))] = s.template(entry, entry.args[0])
		}
	}
	slices.SortStableFunc(wildcards, hostMatch.compare)
	var cases []config.MapCase
	for _, match := range wildcards {
		cases = append(cases, config.MapCase{When: match.test(subject(folded)), Value: results[match.text]})
	}
	if m.Cases = append(cases, m.Cases...); len(exact) > 0 {
		m.From, m.Values = folded, exact
	}
}

func (s *site) regexCase(entry *statement, source config.Template) config.MapCase {
	text, ignoreCase := strings.CutPrefix(entry.name[1:], "*")
	pattern := entry.regex(text, ignoreCase)
	compiled := regexp.MustCompile(pattern)
	when := config.Test(subject(source), "matches", pattern)
	if compiled.MatchString("") { // nginx tries no pattern on an empty text
		when = config.All(config.Test(subject(source), "!=", ""), when)
	}
	return config.MapCase{When: when, Value: s.translate(entry.args[0], func(name string) config.Template {
		if compiled.SubexpIndex(name) > 0 {
			return config.Template("{match." + name + "}")
		}
		return s.known(entry, name)
	})}
}

func (s *site) fillGeo(m *config.Map, st *statement) {
	source := s.client
	if len(st.args) == 2 {
		source = subject(s.template(st, st.args[0]))
	}
	type group struct {
		bits  int
		value string
	}
	ranges := map[group][]string{}
	var groups []group
	for _, entry := range st.block {
		switch {
		case len(entry.args) != 1 || entry.name == "proxy" || entry.name == "delete":
			entry.failf("lb's geo takes only default and ranges such as 10.0.0.0/8, each with a value")
		case entry.name == "default":
			m.Default = config.Literal(entry.args[0])
		default:
			prefix := entry.prefix(entry.name)
			g := group{prefix.Bits(), entry.args[0]}
			if ranges[g] = append(ranges[g], prefix.String()); len(ranges[g]) == 1 {
				groups = append(groups, g)
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b.bits, a.bits) })
	for _, g := range groups {
		m.Cases = append(m.Cases, config.MapCase{When: config.Test(source, "in", ranges[g]...), Value: config.Literal(g.value)})
	}
}

func (st *statement) prefix(text string) netip.Prefix {
	prefix, err := config.ParsePrefix(text)
	if err != nil {
		st.failf("%q is not an IP address or a range such as 10.0.0.0/8", text)
	}
	return prefix
}

// option is a text that a value with variables can come to, and when it does.
type option struct {
	when config.Condition
	text string
}

const maxOptions = 10_000

// options replaces each variable in head(text) with every constant that `set` or a map can give it.
// lb needs them where it decides at load what nginx decides for each request.
func (s *site) options(st *statement, text string, head func(string) string) []option {
	var done []option
	for queue, steps := []option{{text: text}}, 0; len(queue) > 0; queue, steps = queue[1:], steps+1 {
		o := queue[0]
		span := reference.FindStringIndex(head(o.text))
		if span == nil {
			done = append(done, o)
			continue
		}
		name := strings.ToLower(variableName(o.text[span[0]:span[1]]))
		values, certain := s.valuesOf(name)
		open := len(values) == 0 || !certain && slices.ContainsFunc(values, reference.MatchString)
		if open || steps+len(queue) > maxOptions || len(o.text) > 4096 {
			st.failf("$%s is refused here: lb must know every value at load, so take it from a map or a set with fixed values", name)
			return nil
		}
		for _, value := range values {
			when := o.when
			if !certain {
				when = config.All(when, config.Test(subject(s.known(st, name)), "==", value))
			}
			queue = append(queue, option{when, o.text[:span[0]] + value + o.text[span[1]:]})
		}
	}
	s.spend(st.at, len(done))
	return done
}

// valuesOf lists what a variable can be. It is certain if there is one value and it always holds.
func (s *site) valuesOf(name string) (values []string, certain bool) {
	if st := s.maps[name]; st != nil {
		for _, entry := range st.block {
			values = append(values, entry.args...)
		}
		slices.Sort(values)
		return slices.Compact(values), false
	}
	if name == "scheme" {
		return []string{"http", "https"}, false
	}
	sets := func(st *statement) bool { return st.name == "set" && strings.EqualFold(st.arg(0), "$"+name) }
	script := named(s.server.scope.block, scriptNames...)
	if s.location != nil {
		script = append(script, named(s.location.scope.block, scriptNames...)...)
	}
	for _, st := range script {
		if sets(st) {
			values, certain = []string{st.args[1]}, true
		}
		walk(st.block, func(inner *statement) {
			if sets(inner) && !slices.Contains(values, inner.args[1]) {
				values, certain = append(values, inner.args[1]), false
			}
		})
	}
	return values, certain
}
