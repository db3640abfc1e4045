package nginx

import (
	"slices"
	"strings"

	"lb/config"
)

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
		span := reference().FindStringIndex(head(o.text))
		if span == nil {
			done = append(done, o)
			continue
		}
		name := strings.ToLower(variableName(o.text[span[0]:span[1]]))
		values, certain := s.valuesOf(name)
		open := len(values) == 0 || !certain && slices.ContainsFunc(values, reference().MatchString)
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
	script := s.server.script
	if s.location != nil {
		script = slices.Concat(script, named(s.location.scope.block, scriptNames...))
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
