package nginx

import (
	"regexp"
	"strings"

	"lb/config"
)

var (
	groupName = config.LazyRegexp(`\(\?P?<([A-Za-z_]\w*)>`)
	// finalLookahead is "(?!word|word)" with nothing of weight after it.
	finalLookahead = config.LazyRegexp(`\(\?!(?:((?:[\w/|-]|\\[./-])+)|\((?:\?:)?((?:[\w/|-]|\\[./-])+)\))\)(?:\.\*\$?)?$`)
)

// regex turns a PCRE pattern into Go's syntax. The result always compiles.
func (st *statement) regex(pattern string, ignoreCase bool) string {
	if m := finalLookahead().FindStringSubmatch(pattern); m != nil && len(m[0]) < 200 {
		pattern = strings.TrimSuffix(pattern, m[0]) + notFollowedBy(strings.Split(strings.ReplaceAll(m[1]+m[2], `\`, ""), "|"))
	}
	if ignoreCase {
		pattern = "(?i)" + pattern
	}
	if _, err := regexp.Compile(pattern); err != nil {
		st.failf("%v; lb has RE2's syntax, without look-around and back-references", err)
		return "^$"
	}
	return pattern
}

// notFollowedBy spells a negative look-ahead, which RE2 lacks, letter by letter.
func notFollowedBy(words []string) string {
	tails := map[string][]string{}
	for _, word := range words {
		if word == "" {
			return `[^\s\S]`
		}
		tails[word[:1]] = append(tails[word[:1]], word[1:])
	}
	firsts, branches := "", ""
	for _, first := range sortedKeys(tails) {
		firsts += strings.ReplaceAll(first, "-", `\-`)
		if tail := notFollowedBy(tails[first]); tail != `[^\s\S]` {
			branches += "|" + regexp.QuoteMeta(first) + tail
		}
	}
	return "(?:$|[^" + firsts + "]" + branches + ")"
}

// keepGroups stores a pattern's named groups as variables, which outlive the next match as they do in nginx.
func keepGroups(pattern string, when config.Condition) (rules []config.Rule) {
	for _, group := range groupName().FindAllStringSubmatch(pattern, -1) {
		rules = append(rules, setVar(when, userVariable(strings.ToLower(group[1])), config.Template("{match."+group[1]+"}")))
	}
	return rules
}
