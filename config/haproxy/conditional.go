package haproxy

import (
	"slices"
	"strconv"
	"strings"

	"lb/config"
)

// Version is the HAProxy release whose behaviour lb follows.
const Version = "2.6"

// block is an open .if.
type block struct {
	opened  *line
	active  bool // the current branch is being read
	settled bool // no later branch may be read
}

func (f *file) skipping() bool {
	return len(f.blocks) > 0 && !f.blocks[len(f.blocks)-1].active
}

// preprocess handles a line that starts with a dot.
func (f *file) preprocess(l *line) {
	name := l.word("a directive")
	text := strings.Join(l.rest(), " ")
	switch name {
	case ".if":
		if len(f.blocks) >= maxNesting {
			l.failf(".if is nested more than %d deep", maxNesting)
		}
		outer := f.skipping()
		active := !outer && l.evaluate(text)
		f.blocks = append(f.blocks, block{l, active, active || outer})
	case ".elif", ".else", ".endif":
		if len(f.blocks) == 0 {
			l.failf("%s has no .if", name)
			return
		}
		top := &f.blocks[len(f.blocks)-1]
		top.active = !top.settled && (name != ".elif" || l.evaluate(text))
		top.settled = top.settled || top.active
		if name == ".endif" {
			f.blocks = f.blocks[:len(f.blocks)-1]
		}
	case ".diag":
	case ".notice", ".warning":
		if !f.skipping() {
			l.differs("%s", text)
		}
	case ".alert":
		if !f.skipping() {
			l.failf("%s", text)
		}
	default:
		l.unknown("directive", name, []string{".if", ".elif", ".else", ".endif", ".diag", ".notice", ".warning", ".alert"})
	}
}

var conditionToken = config.LazyRegexp(`\w+\([^)]*\)|&&|\|\||-?\w+|\S`)

// evaluate gives the value of an .if expression.
func (l *line) evaluate(text string) bool {
	tokens := *l
	tokens.words = conditionToken().FindAllString(text, -1)
	value := tokens.more() && tokens.either(0)
	tokens.end()
	l.err = tokens.err
	return value
}

func (l *line) either(depth int) bool {
	value := l.both(depth)
	for l.accept("||") {
		value = l.both(depth) || value
	}
	return value
}

func (l *line) both(depth int) bool {
	value := l.term(depth)
	for l.accept("&&") {
		value = l.term(depth) && value
	}
	return value
}

func (l *line) term(depth int) bool {
	switch {
	case depth > maxNesting:
		l.failf("the condition is nested more than %d deep", maxNesting)
		return false
	case l.accept("!"):
		return !l.term(depth + 1)
	case l.accept("("):
		value := l.either(depth + 1)
		if !l.accept(")") {
			l.failf(`the condition lacks a ")"`)
		}
		return value
	}
	token := l.word("a condition")
	if number, err := strconv.Atoi(token); err == nil {
		return number != 0
	}
	name, argument, _ := strings.Cut(strings.TrimSuffix(token, ")"), "(")
	left, right, _ := strings.Cut(argument, ",")
	switch name {
	case "defined":
		_, set := l.loader.getenv(argument)
		return set
	case "feature":
		return slices.Contains([]string{"OPENSSL", "THREAD", "ZLIB", "SLZ", "PCRE", "PCRE2", "PROMEX"}, argument)
	case "streq", "strneq":
		return (left == right) == (name == "streq")
	case "version_atleast", "version_before":
		return (slices.Compare(versionParts(Version), versionParts(argument)) >= 0) == (name == "version_atleast")
	}
	l.unknown("predicate", name, []string{"defined", "feature", "streq", "strneq", "version_atleast", "version_before"})
	return false
}

// versionParts gives the major and minor numbers.
func versionParts(version string) []int {
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(strings.ReplaceAll(rest, "-", "."), ".")
	parts := make([]int, 2)
	parts[0], _ = strconv.Atoi(major)
	parts[1], _ = strconv.Atoi(minor)
	return parts
}
