package haproxy

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lb/config"
)

const never config.Condition = "false"

// acl is a test's lines, as conditions on the request and on the response.
type acl [2][]config.Condition

var predefinedACLs = map[string]string{
	"TRUE": "always_true", "FALSE": "always_false", "WAIT_END": "wait_end", "LOCALHOST": "src 127.0.0.1/8 ::1",
	"HTTP": "req.proto_http", "HTTP_1.0": "req.ver 1.0", "HTTP_1.1": "req.ver 1.1", "HTTP_2.0": "req.ver 2.0",
	"HTTP_CONTENT": "req.hdr_val(content-length) gt 0", "REQ_CONTENT": "req.len gt 0",
	"HTTP_URL_ABS": "url_reg ^[^/:]*://", "HTTP_URL_SLASH": "url_beg /", "HTTP_URL_STAR": "url *",
	"METH_GET": "method GET HEAD", "METH_HEAD": "method HEAD", "METH_POST": "method POST", "METH_PUT": "method PUT",
	"METH_DELETE": "method DELETE", "METH_OPTIONS": "method OPTIONS", "METH_TRACE": "method TRACE", "METH_CONNECT": "method CONNECT",
}

func (p *proxy) acl(l *line) {
	name := l.word("a name")
	if p.acls[name] == nil {
		p.acls[name] = &acl{}
	}
	words := l.rest()
	for d, tests := range p.acls[name] {
		p.acls[name][d] = append(tests, p.test(l, words, direction(d)))
	}
}

// moreArguments reports whether a word is left before the line's condition.
func (l *line) moreArguments() bool { return l.more() && l.peek() != "if" && l.peek() != "unless" }

// condition reads an optional "if" or "unless" and the rest of the line.
func (p *proxy) condition(l *line, d direction) config.Condition {
	unless := l.peek() == "unless"
	if !l.accept("if", "unless") {
		return ""
	}
	var alternatives, terms []config.Condition
	for negate := false; l.more() || len(terms) == 0 && l.err == nil; {
		word := l.word("a condition")
		name := strings.TrimLeft(word, "!")
		negate = negate != ((len(word)-len(name))%2 == 1)
		switch {
		case name == "":
			continue
		case strings.EqualFold(name, "or") || name == "||":
			if len(terms) == 0 {
				l.failf("%q has no condition before it", name)
			}
			alternatives, terms = append(alternatives, config.All(terms...)), nil
			continue
		}
		term := p.term(l, name, d)
		if negate {
			term = config.Not(term)
		}
		if !l.loader.afford(l.at, len(term)) {
			term = never
		}
		terms, negate = append(terms, term), false
	}
	condition := config.Any(append(alternatives, config.All(terms...))...)
	if unless {
		return config.Not(condition)
	}
	if condition == "true" {
		return ""
	}
	return condition
}

func (p *proxy) term(l *line, name string, d direction) config.Condition {
	switch {
	case name == "{":
		end := slices.Index(l.words, "}")
		if end < 0 {
			l.failf(`the "{" has no "}"; each needs a space on both sides`)
			return never
		}
		words := l.words[:end]
		l.words = l.words[end+1:]
		return p.test(l, words, d)
	case p.acls[name] == nil && predefinedACLs[name] != "":
		return p.test(l, strings.Fields(predefinedACLs[name]), d)
	}
	if found := named(l, "ACL", p.acls, name); found != nil {
		return config.Any(found[d]...)
	}
	return never
}

// test reads a criterion, its flags and its patterns.
func (p *proxy) test(l *line, words []string, d direction) config.Condition {
	after := l.words
	defer func() { l.words = after }()
	l.words = words
	s := p.sample(l, l.word("a criterion"), d)
	method, fold := s.match, false
	var tests []config.Condition
	for strings.HasPrefix(l.peek(), "-") && !l.accept("--") {
		switch l.choice("-i", "-m", "-f", "-n", "-u") {
		case "-i":
			fold = true
		case "-m":
			method = l.choice("str", "beg", "end", "sub", "dir", "dom", "reg", "found", "bool", "int", "ip", "len")
		case "-f":
			tests = append(tests, s.matches(l, method, fold, l.listFile(l.word("a file"))))
		case "-u":
			l.word("an id")
		}
	}
	if patterns := l.rest(); len(patterns) > 0 || len(tests) == 0 {
		tests = append(tests, s.matches(l, method, fold, patterns))
	}
	if s.absent || l.err != nil {
		return never
	}
	return config.Any(tests...)
}

var stringOperators = map[string]string{"str": "==", "beg": "starts_with", "end": "ends_with", "sub": "contains"}

// matches gives the condition that the sample matches any of the patterns.
func (s *sample) matches(l *line, method string, fold bool, patterns []string) config.Condition {
	switch {
	case l.err != nil:
		return never
	case method == "bool":
		return config.Condition(s.subject())
	case method == "found":
		return config.Condition(s.subject() + " exists")
	case s.userlist != "" && len(patterns) == 0:
		return config.Condition("authenticated." + l.useUsers(s.userlist, ""))
	case len(patterns) == 0:
		return never
	case s.userlist != "":
		return config.Any(each(patterns, func(group string) config.Condition {
			return config.Condition("authenticated." + l.useUsers(s.userlist, group))
		})...)
	}
	flags := ""
	if fold {
		flags = "(?i)"
	}
	switch method {
	case "len":
		return compareNumbers(l, s.filtered(l, "length").subject(), patterns)
	case "int":
		return compareNumbers(l, s.subject(), patterns)
	case "ip":
		return config.Test(s.subject(), "in", each(patterns, l.network)...)
	case "reg":
		return config.Test(s.subject(), "matches", each(patterns, func(pattern string) string {
			l.regex(pattern)
			return flags + pattern
		})...)
	case "dir", "dom":
		delimiters := map[string]string{"dir": "/?", "dom": "/?.:"}[method]
		parts := each(patterns, func(pattern string) string { return regexp.QuoteMeta(strings.Trim(pattern, delimiters)) })
		if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) == 0 {
			return never
		}
		return config.Test(s.subject(), "matches", flags+"(?:^|["+delimiters+"])(?:"+strings.Join(parts, "|")+")(?:["+delimiters+"]|$)")
	}
	if fold {
		s, patterns = s.filtered(l, "lower"), each(patterns, strings.ToLower)
	}
	return config.Test(s.subject(), stringOperators[method], patterns...)
}

var numberOperators = map[string]string{"eq": "==", "ge": ">=", "gt": ">", "le": "<=", "lt": "<"}

func compareNumbers(l *line, subject string, patterns []string) config.Condition {
	compare := func(operator, number string) config.Condition {
		if variable().MatchString(number) && l.loader.SyntaxOnly {
			number = "1"
		}
		if _, err := strconv.ParseInt(number, 10, 64); err != nil {
			l.failf("%q is not a whole number, a range, or one of eq, ge, gt, le and lt", number)
		}
		return config.Condition(subject + " " + operator + " " + number)
	}
	var tests []config.Condition
	operator := "=="
	for _, pattern := range patterns {
		low, high, isRange := strings.Cut(pattern, ":")
		if !isRange && strings.Index(pattern, "-") > 0 {
			low, high, isRange = strings.Cut(pattern, "-")
		}
		switch {
		case numberOperators[pattern] != "":
			operator = numberOperators[pattern]
		case !isRange:
			tests = append(tests, compare(operator, pattern))
		case high == "":
			tests = append(tests, compare(">=", low))
		default:
			tests = append(tests, config.All(compare(">=", cmp.Or(low, "0")), compare("<=", high)))
		}
	}
	return config.Any(tests...)
}
