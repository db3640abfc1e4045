package nginx

import (
	"cmp"
	"slices"
	"strings"

	"lb/config"
)

// condition translates the test of an "if", and returns its pattern too if it has one.
func (s *site) condition(st *statement) (test config.Condition, pattern string) {
	words := slices.Clone(st.args)
	last := len(words) - 1
	if !strings.HasPrefix(words[0], "(") || !strings.HasSuffix(words[last], ")") {
		st.failf("the condition must be in parentheses")
		return "false", ""
	}
	if words[last] = strings.TrimSuffix(words[last], ")"); words[last] == "" {
		words = words[:last]
	}
	if words[0] = strings.TrimPrefix(words[0], "("); words[0] == "" {
		words = words[1:]
	}
	operator := ""
	switch {
	case len(words) == 2 && slices.Contains([]string{"-f", "-d", "-e", "-x"}, strings.TrimPrefix(words[0], "!")):
		s.withoutFiles(st, "no file exists for it")
		operator, test = words[0], "false"
	case len(words) == 1 && words[0] != "" && reference().FindString(words[0]) == words[0]:
		test = isSet(s.template(st, words[0]))
	case len(words) != 3 || !strings.HasPrefix(words[0], "$"):
		st.failf("write ($variable), or ($variable OPERATOR text) with spaces between them")
	case words[1] == "=" || words[1] == "!=":
		text := strings.ReplaceAll(words[2], "$server_name", s.server.name)
		if reference().MatchString(text) {
			st.failf("lb compares a variable only with fixed text")
		}
		operator, test = words[1], config.Test(subject(s.template(st, words[0])), "==", text)
	case slices.Contains([]string{"~", "~*", "!~", "!~*"}, words[1]):
		operator, pattern = words[1], st.regex(words[2], strings.HasSuffix(words[1], "*"))
		test = config.Test(subject(s.template(st, words[0])), "matches", pattern)
	default:
		st.unknown("operator", words[1], "=", "!=", "~", "~*", "!~", "!~*")
	}
	if strings.HasPrefix(operator, "!") {
		return config.Not(test), ""
	}
	return cmp.Or(test, "false"), pattern
}
