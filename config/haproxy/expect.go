package haproxy

import (
	"regexp"
	"strconv"
	"strings"

	"lb/config"
)

func (l *line) skipExpectOptions() {
	for l.accept("comment", "min-recv", "error-status", "tout-status", "on-success", "on-error", "status-code") {
		l.word("a value")
	}
}

// expectation reads the start of an expect line.
func (l *line) expectation(kinds ...string) (not bool, kind string) {
	l.skipExpectOptions()
	if not = l.accept("!"); strings.HasPrefix(l.peek(), "!") {
		not, l.words = true, append([]string{l.words[0][1:]}, l.words[1:]...)
	}
	return not, l.choice(kinds...)
}

func (l *line) hex(text string) (raw config.Hex) {
	if err := raw.UnmarshalText([]byte(text)); err != nil {
		l.failf("%v", err)
	}
	return raw
}

func (l *line) expectText(kind string, not bool) config.Expect {
	switch pattern := l.word("a pattern"); kind {
	case "rstring":
		return config.Expect{Not: not, Matches: l.regex(pattern)}
	case "binary":
		return config.Expect{Not: not, ContainsHex: l.hex(pattern)}
	default:
		return config.Expect{Not: not, Contains: pattern}
	}
}

func (probe *probeSettings) expectHTTP(l *line) {
	passes := func(int) bool { return true }
	not, kind := l.expectation("status", "rstatus", "string", "rstring", "hdr", "fhdr")
	switch kind {
	case "status":
		var set config.StatusSet
		if err := set.UnmarshalText([]byte(l.scalar("statuses", "200"))); err != nil {
			l.failf("%v", err)
		}
		passes = func(status int) bool { return set.Has(status) != not }
	case "rstatus":
		if pattern := l.regex(l.word("a pattern")); pattern != nil {
			passes = func(status int) bool { return pattern.MatchString(strconv.Itoa(status)) != not }
		}
	case "hdr", "fhdr":
		probe.Expect = append(probe.Expect, l.expectHeader(not))
	default:
		probe.Expect = append(probe.Expect, l.expectText(kind, not))
	}
	earlier, narrows := probe.ExpectStatus, probe.ownStatus
	probe.ExpectStatus = config.StatusesWhere(func(status int) bool { return passes(status) && (!narrows || earlier.Has(status)) })
	if probe.ownStatus = true; probe.ExpectStatus == (config.StatusSet{}) {
		l.failf("no status can pass this check, as every expect line must hold; list them in one, as in 200,301")
	}
	l.skipExpectOptions()
}

func (l *line) expectHeader(not bool) config.Expect {
	if l.choice("name"); l.accept("-m") {
		l.choice("str")
	}
	expect := config.Expect{Not: not, Header: l.word("a header's name")}
	if !l.accept("value") {
		return expect
	}
	method := "str"
	if l.accept("-m") {
		method = l.choice("str", "beg", "end", "sub", "reg")
	}
	pattern := l.word("a pattern")
	quoted := regexp.QuoteMeta(pattern)
	expect.Matches = l.regex(map[string]string{"str": "^" + quoted + "$", "beg": "^" + quoted, "end": quoted + "$", "sub": quoted, "reg": pattern}[method])
	return expect
}
