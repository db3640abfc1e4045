package haproxy

import (
	"strings"

	"lb/config"
)

func (a *action) setHeader(l *line, adds bool, name string, value config.Template) {
	if header := (&config.Header{Name: name, Value: value}); adds {
		a.changeHeader(l, name, config.Rule{AddHeader: header})
	} else {
		a.changeHeader(l, name, config.Rule{SetHeader: header})
	}
}

func (a *action) changeHeader(l *line, name string, change config.Rule) {
	if config.IsOwnHeader(name) {
		l.differs("%s: lb writes this header by itself, and passes upgrades on", name)
		return
	}
	a.add(change)
}

func (a *action) replaceHeader(l *line) {
	name, pattern := l.word("a header's name"), l.word("a regular expression")
	l.regex(pattern)
	a.changeHeader(l, name, config.Rule{ReplaceHeader: &config.ReplaceHeader{Name: name, Match: pattern, With: withGroups(a.template(l, "a value"))}})
}

var plainNameRegex = config.LazyRegexp(`^(\^?)((?:[\w-]|\.\*)+)(\$?)$`)

// headerPattern reads a name and its matching method, and gives a name in which * stands for any text.
func (l *line) headerPattern() string {
	name := l.word("a header's name")
	if !l.accept("-m") {
		return name
	}
	method := l.choice("str", "beg", "end", "sub", "reg")
	openStart, openEnd := method == "end" || method == "sub", method == "beg" || method == "sub"
	if parts := plainNameRegex().FindStringSubmatch(name); method == "reg" && parts != nil {
		openStart, name, openEnd = parts[1] == "", strings.ReplaceAll(parts[2], ".*", "*"), parts[3] == ""
	} else if method == "reg" {
		l.failf("lb matches header names only by text, .*, ^ and $; write a rule for each form")
	}
	if openStart {
		name = "*" + strings.TrimPrefix(name, "*")
	}
	if openEnd {
		name = strings.TrimSuffix(name, "*") + "*"
	}
	return name
}
