package haproxy

import (
	"strings"

	"lb/config"
)

// direction says whether a rule runs on the request or on the response.
type direction int

const (
	onRequest direction = iota
	onResponse
	// inLog sees both.
	inLog
)

// sample is a fetch and its converters, in lb's terms.
type sample struct {
	proxy     *proxy
	direction direction
	// args are those of the fetch or converter being applied.
	args []string

	// values are lb's values, to be joined. With none, the sample is text.
	values []string
	text   string
	// absent marks a sample that HAProxy does not have in this direction.
	absent bool
	// match is the matching method that its type implies.
	match string
	// userlist is set for http_auth_group, whose patterns are groups.
	userlist string
}

func (s *sample) template() config.Template {
	if s.absent {
		return ""
	}
	if s.values == nil {
		return config.Literal(s.text)
	}
	return config.Template("{" + strings.Join(s.values, "}{") + "}")
}

// subject gives the sample as the left side of a test.
func (s *sample) subject() string {
	if len(s.values) == 1 {
		return s.values[0]
	}
	return config.Quote(string(s.template()))
}

// filtered gives the sample after one of lb's filters.
func (s sample) filtered(l *line, filter string) *sample {
	if s.values == nil && filter == "lower" {
		s.text = strings.ToLower(s.text)
		return &s
	}
	values := make([]string, len(s.values))
	for i, value := range s.values {
		values[i] = value + "|" + filter
	}
	if s.values = values; len(values) == 0 || len(values) > 1 && filter != "lower" && filter != "upper" {
		l.failf("lb cannot apply %s to this sample; store it with set-var first", l.keyword)
	}
	return &s
}

// arg gives an argument that must be there.
func (s *sample) arg(l *line, n int) string {
	if n >= len(s.args) {
		l.failf("%s needs %d arguments in parentheses", l.keyword, n+1)
		return ""
	}
	return s.args[n]
}

var plainKey = config.LazyRegexp(`^[\w.-]+$`)

// key gives the first argument, fit to follow the dot in a value's name.
func (s *sample) key(l *line) string {
	key := s.arg(l, 0)
	if !plainKey().MatchString(key) {
		l.failf("lb cannot fetch by the name %q; it takes letters, digits, \"-\", \"_\" and \".\"", key)
	}
	return key
}

// derivedMatch finds the method in an ACL keyword such as path_beg.
var derivedMatch = config.LazyRegexp(`^(.+)_(beg|end|sub|dir|dom|reg|len)$`)

// sample reads an expression such as req.hdr(host),lower.
func (p *proxy) sample(l *line, expression string, d direction) *sample {
	s := &sample{proxy: p, direction: d}
	outer, words := l.keyword, l.words
	for first := true; l.err == nil && (first || expression != ""); first = false {
		var name, derived string
		name, s.args, expression = cutCall(l, expression)
		steps := converters
		if first {
			steps = fetches
			if parts := derivedMatch().FindStringSubmatch(name); parts != nil && !fetches.has(name) && fetches.has(parts[1]) {
				name, derived = parts[1], parts[2]
			}
		}
		l.words = []string{name}
		steps.apply(s, l)
		if derived != "" {
			s.match = derived
		}
	}
	l.keyword, l.words = outer, words
	return s
}

// cutCall takes name(arguments) and a comma from the start of an expression.
func cutCall(l *line, expression string) (name string, args []string, rest string) {
	end := strings.IndexAny(expression+",", "(,")
	name, rest = expression[:end], expression[end:]
	if !strings.HasPrefix(rest, "(") {
		return name, nil, strings.TrimPrefix(rest, ",")
	}
	var arg []byte
	var quote byte
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == quote && quote != 0:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(rest) && rest[i+1] != '#' && escapes[rest[i+1]] != 0:
			i++
			arg = append(arg, escapes[rest[i]])
		case quote != 0:
			arg = append(arg, c)
		case c == '"' || c == '\'':
			quote = c
		case c == ',':
			args, arg = append(args, string(arg)), nil
		case c == ')':
			if len(arg) > 0 || len(args) > 0 {
				args = append(args, string(arg))
			}
			return name, args, strings.TrimPrefix(rest[i+1:], ",")
		default:
			arg = append(arg, c)
		}
	}
	l.failf("%q lacks a \")\"", expression)
	return name, nil, ""
}

// readsHTTP notes a fetch that has no value unless the proxy turns out to be in HTTP mode.
func (s *sample) readsHTTP(l *line) {
	if s.proxy.mode == config.ModeTCP && s.direction == onRequest && !l.inherited {
		s.proxy.httpFetches = append(s.proxy.httpFetches, l.at)
	}
}
