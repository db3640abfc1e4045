package nginx

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lb/config"
	"lb/internal/expr"
)

func mapKeywords() []keyword {
	return []keyword{
		{names: "map split_clients", in: inHTTP | inStream, args: two, block: true, declare: (*namespace).declareMap},
		{names: "geo", in: inHTTP | inStream, args: oneOrTwo, block: true, declare: (*namespace).declareMap,
			note: "without `ranges`, `proxy` and `delete`"},
	}
}

func (n *namespace) declareMap(st *statement) {
	name, isVariable := strings.CutPrefix(strings.ToLower(st.args[len(st.args)-1]), "$")
	if !isVariable || reference().FindString("$"+name) != "$"+name {
		st.failf("the last argument must be the variable to define")
	}
	n.maps[name] = st
}

// buildMap adds a map to the model when it is first used, and returns its name there.
func (s *site) buildMap(name string) string {
	st, key := s.maps[name], name+" "+s.client
	if s.mapsNameServer {
		key += " " + s.server.name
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
	case st.name == "split_clients":
		s.fillSplit(m, st, name)
	default:
		s.fillMap(m, st, name)
	}
	s.built[key] = store(s.loader, &s.Config.Maps, name, m)
	return s.built[key]
}

// source is a map's first argument as a single value, which is what a filter takes.
func (s *site) source(st *statement, name string) config.Template {
	source := s.template(st, st.args[0])
	if oneValue().MatchString(string(source)) {
		return source
	}
	return config.Template("{map." + store(s.loader, &s.Config.Maps, name+"_source", &config.Map{Default: source}) + "}")
}

func (s *site) fillSplit(m *config.Map, st *statement, name string) {
	hash, limit := subject(s.source(st, name))+"|murmur2", uint64(0)
	for _, entry := range st.block {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(entry.name, "%"), 64)
		switch {
		case len(entry.args) == 1 && entry.name == "*":
			m.Default = config.Literal(entry.args[0])
		case len(entry.args) != 1 || err != nil || !(percent > 0 && percent <= 100):
			entry.failf(`an entry is a percentage or "*", and a value`)
		default:
			limit += uint64(math.Round(percent*100)) * math.MaxUint32 / 10_000
			m.Cases = append(m.Cases, config.MapCase{When: config.Condition(fmt.Sprint(hash, " < ", limit)), Value: config.Literal(entry.args[0])})
		}
	}
	if strings.Contains(st.args[0], "binary_remote_addr") {
		st.differs("lb hashes the address as text, so the shares are the same but not who is in each")
	}
}

func (s *site) fillMap(m *config.Map, st *statement, name string) {
	source := s.source(st, name)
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
