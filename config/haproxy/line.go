package haproxy

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

// line is a directive being read word by word. The first failure sticks and
// later reads give zero values, so that a keyword's code needs no error checks.
type line struct {
	loader *loader
	at     config.Position
	words  []string
	err    error
	// keyword is what the last table look-up matched.
	keyword string
	// off is set by a "no" before the keyword.
	off bool
	// inherited marks a line of a defaults section being applied to a proxy.
	inherited bool
	// unset names the variables that the line uses and the environment lacks.
	unset []string
}

func (l *line) split() {
	if len(l.at.Text) > maxLineBytes {
		l.failf("the line is longer than %d bytes", maxLineBytes)
		return
	}
	l.words, l.err = splitWords(l.at.Text, l.lookup)
	for len(l.words) > 0 && l.words[len(l.words)-1] == "" {
		l.words = l.words[:len(l.words)-1]
	}
	if slices.Contains(l.words, "") {
		l.failf("an argument is empty, and HAProxy would skip the rest of the line; remove it")
	}
}

// lookup gives a variable's value. In a syntax check, one that is not set stands for itself.
func (l *line) lookup(name string, fallback *string) string {
	switch name {
	case ".FILE":
		return l.at.File
	case ".LINE":
		return strconv.Itoa(l.at.Line)
	}
	value, set := l.loader.getenv(name)
	switch {
	case set:
		l.loader.afford(l.at, len(value))
		return value
	case fallback != nil:
		return *fallback
	}
	l.unset = append(slices.Clip(l.unset), name)
	if l.loader.SyntaxOnly {
		return "${" + name + "}"
	}
	return ""
}

// expand expands variables even outside quotes, as HAProxy does in addresses.
func (l *line) expand(word string) string {
	return variable().ReplaceAllStringFunc(word, func(reference string) string {
		value, _ := expandReference(variable().FindStringSubmatch(reference), l.lookup)
		return value
	})
}

func (l *line) failf(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

func (l *line) unknown(what, got string, valid []string) {
	l.failf("%s", config.Unknown(what, got, valid))
}

func (l *line) differs(format string, args ...any) {
	l.loader.Notef(l.at, config.Differs, format, args...)
}

// report hands the line's failure to the loader.
func (l *line) report() {
	unset := ""
	if len(l.unset) > 0 {
		unset = fmt.Sprintf("$%s is not set", strings.Join(slices.Compact(slices.Clone(l.unset)), ", $"))
	}
	switch {
	case l.err != nil && unset != "":
		l.loader.Errorf(l.at, "%v (%s)", l.err, unset)
	case l.err != nil:
		l.loader.Errorf(l.at, "%v", l.err)
	case unset != "" && l.loader.SyntaxOnly:
		l.differs("%s, so a stand-in takes its place", unset)
	case unset != "":
		l.differs("%s, so it is empty", unset)
	}
}

func (l *line) more() bool { return l.err == nil && len(l.words) > 0 }

func (l *line) peek() string {
	if !l.more() {
		return ""
	}
	return l.words[0]
}

// accept takes the next word if it is one of these.
func (l *line) accept(words ...string) bool {
	if !l.more() || !slices.Contains(words, l.words[0]) {
		return false
	}
	l.words = l.words[1:]
	return true
}

func (l *line) word(what string) string {
	if !l.more() {
		l.failf("%s needs %s", l.keyword, what)
		return ""
	}
	word := l.words[0]
	l.words = l.words[1:]
	return word
}

func (l *line) rest() []string {
	words := l.words
	l.words = nil
	return words
}

// remainder takes the rest of the line, to be read later.
func (l *line) remainder() *line {
	later := *l
	later.words = l.rest()
	return &later
}

// end refuses words that nothing has read.
func (l *line) end() {
	if l.more() {
		l.failf("unexpected %q after %s", l.peek(), l.keyword)
	}
}

// scalar reads a word that cannot hold a "$", so that a variable is expanded
// even without quotes; standIn replaces one that is not set in a syntax check.
func (l *line) scalar(what, standIn string) string {
	word := l.word(what)
	if !strings.Contains(word, "$") {
		return word
	}
	if word = l.expand(word); variable().MatchString(word) {
		return standIn
	}
	return word
}

func (l *line) choice(valid ...string) string {
	word := l.scalar("one of "+strings.Join(valid, ", "), valid[0])
	if !slices.Contains(valid, word) {
		l.unknown("value for "+l.keyword, word, valid)
	}
	return word
}

func (l *line) number() int { return l.between(0, math.MaxInt32) }

func (l *line) between(least, most int) int {
	word := l.scalar("a number", strconv.Itoa(min(max(least, 1), most)))
	number, err := strconv.Atoi(word)
	if err != nil || number < least || number > most {
		l.failf("%s needs a number from %d to %d, not %q", l.keyword, least, most, word)
		return least
	}
	return number
}

func (l *line) port() int   { return l.between(1, math.MaxUint16) }
func (l *line) status() int { return l.between(200, 599) }

var timeUnits = map[string]time.Duration{
	"": time.Millisecond, "us": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

func (l *line) duration() time.Duration { return l.parseDuration(l.scalar("a time", "1s")) }

func (l *line) parseDuration(word string) time.Duration {
	const longest = 10 * 365 * 24 * time.Hour
	suffix := strings.TrimLeft(word, "0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(word, suffix), 10, 64)
	unit := timeUnits[suffix]
	if unit == 0 && strings.Trim(suffix, "abcdefghijklmnopqrstuvwxyz") == "" { // HAProxy reads 15min as 15m
		unit = cmp.Or(timeUnits[suffix[:min(2, len(suffix))]], timeUnits[suffix[:1]])
	}
	switch {
	case err != nil || unit == 0:
		l.failf("%q is not a time; write a whole number of milliseconds, or add us, ms, s, m, h or d", word)
	case count > int64(longest/unit):
		l.failf("%s is longer than the limit of ten years", word)
	default:
		return (time.Duration(count)*unit + time.Millisecond - 1).Truncate(time.Millisecond)
	}
	return 0
}

// regex checks that Go can run an expression written for PCRE.
func (l *line) regex(pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		l.failf("%v; lb's regular expressions (RE2) have no look-around or back-references", err)
	}
	return compiled
}
