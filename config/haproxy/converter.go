package haproxy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"lb/config"
)

// filter is a converter that is one of lb's filters, taking this many of its arguments.
func filter(name, match string, args int) fetchFunc {
	return func(s *sample, l *line) {
		quoted := make([]string, args)
		for i := range quoted {
			quoted[i] = config.Quote(s.arg(l, i))
		}
		if len(s.args) > args {
			l.failf("lb's %s takes %d arguments", l.keyword, args)
		}
		call := name
		if args > 0 {
			call += "(" + strings.Join(quoted, ",") + ")"
		}
		*s = *s.filtered(l, call)
		s.match = match
	}
}

var converters = newTable("converter", []keyword[*sample]{
	{names: "lower", apply: filter("lower", "str", 0)},
	{names: "upper", apply: filter("upper", "str", 0)},
	{names: "length", apply: filter("length", "int", 0)},
	{names: "field", apply: filter("field", "str", 2)},
	{names: "word", apply: filter("word", "str", 2)},
	{names: "url_dec", apply: filter("url_decode", "str", 0)},
	{names: "url_enc", apply: filter("url_encode", "str", 0)},
	{names: "base64", apply: filter("base64", "str", 0)},
	{names: "hex", apply: filter("hex", "str", 0)},
	{names: "add", apply: filter("add", "int", 1)},
	{names: "http_date", apply: filter("utc_date('Mon, 02 Jan 2006 15:04:05 GMT')", "str", 0)},
	{names: "bool", apply: filter("replace('^-?0*[1-9].*',1)", "bool", 0)},
	{names: "host_only", apply: filter(`lower|replace(':\d*$','')`, "str", 0)},
	{names: "ipmask", apply: func(s *sample, l *line) {
		s.args = append(s.args, "128")[:min(len(s.args)+1, 2)]
		s.args[0] = maskBits(s.args[0])
		filter("mask", "ip", 2)(s, l)
	}},
	{names: "regsub", apply: func(s *sample, l *line) {
		pattern, with, name := s.arg(l, 0), s.arg(l, 1), "replace"
		flags := strings.Join(s.args[min(2, len(s.args)):], "")
		if strings.Contains(flags, "i") {
			pattern = "(?i)" + pattern
		}
		if strings.Contains(flags, "g") {
			name = "replace_all"
		}
		l.regex(pattern)
		s.args = []string{pattern, goReplacement(with)}
		filter(name, "str", 2)(s, l)
	}},
	{names: "table_*", note: "for the counts that `stick-table` can store", apply: func(s *sample, l *line) {
		s.countIn(l, s.arg(l, 0), strings.TrimPrefix(l.keyword, "table_"))
	}},
	{names: "map, map_str, map_beg, map_end, map_sub, map_dir, map_dom, map_reg, map_ip, map_int", apply: (*sample).lookUp},
	{names: "lua.*", class: refused, note: noLua},
})

// lookUp is the map converter.
func (s *sample) lookUp(l *line) {
	method := cmp.Or(strings.TrimPrefix(strings.TrimPrefix(l.keyword, "map"), "_"), "str")
	name := s.arg(l, 0)
	table := &config.Map{Default: config.Literal(strings.Join(s.args[min(1, len(s.args)):], ""))}
	var entries [][2]string
	for _, entry := range l.listFile(name) {
		key := strings.Fields(entry + " -")[0]
		entries = append(entries, [2]string{key, strings.TrimSpace(strings.TrimPrefix(entry, key))})
	}
	// HAProxy keeps prefixes and ranges in trees, where the longest match wins.
	switch method {
	case "beg":
		slices.SortStableFunc(entries, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	case "ip":
		length := func(entry [2]string) int { prefix, _ := config.ParsePrefix(l.network(entry[0])); return prefix.Bits() }
		slices.SortStableFunc(entries, func(a, b [2]string) int { return length(b) - length(a) })
	case "str":
		table.From, table.Values = s.template(), map[string]config.Template{}
		for _, entry := range slices.Backward(entries) {
			table.Values[entry[0]] = config.Literal(entry[1])
		}
		entries = nil
	}
	for _, entry := range entries {
		table.Cases = append(table.Cases, config.MapCase{When: s.matches(l, method, false, entry[:1]), Value: config.Literal(entry[1])})
	}
	name = addUnique(&l.loader.Config.Maps, identifier(filepath.Base(name)), table)
	l.loader.Place(l.at, "map", name)
	s.values, s.match = []string{"map." + name}, "str"
}
