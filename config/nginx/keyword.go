package nginx

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"lb/config"
	"lb/config/directive"
)

// context is a set of the kinds of block that a directive may be in.
type context int

const (
	inMain context = 1 << iota
	inEvents
	inHTTP
	inServer
	inLocation
	inServerIf
	inLocationIf
	inLimitExcept
	inUpstream
	inStream
	inStreamServer

	inServers  = inHTTP | inServer
	inWeb      = inServers | inLocation
	inWebOrIf  = inWeb | inLocationIf
	inScripts  = inServer | inLocation | inServerIf | inLocationIf
	inStreams  = inStream | inStreamServer
	inProxies  = inWeb | inStreams
	inAnyBlock = ^context(0)
)

// arity is the least and the most arguments of a directive.
type arity struct{ least, most int }

const many = 1 << 30

var (
	one       = arity{1, 1}
	two       = arity{2, 2}
	oneOrTwo  = arity{1, 2}
	oneOrMore = arity{1, many}
	twoOrMore = arity{2, many}
	anyNumber = arity{0, many}
)

const (
	noBearing = directive.NoBearing
	differs   = directive.Differs
	refused   = directive.Refused
)

// keyword is a row of the table of directives.
type keyword struct {
	// names are separated by spaces. A final * matches by prefix, when no other row has the name.
	names string
	class directive.Class
	// note is stated at every use, unless the class is Honoured, when only the docs show it.
	note string
	// unless is the one value with which a directive that differs or is refused asks for what lb does anyway.
	unless string
	in     context
	args   arity
	// block says that the directive has one. Its statements are directives of the context opens, or else data.
	block bool
	opens context

	// apply runs for each site that has the directive or inherits it. A block inherits a
	// directive unless it has one of the same row itself, or the row is local.
	apply func(*site, *statement)
	local bool
	// declare runs once, before any site is made.
	declare func(*namespace, *statement)
	// upstream runs for a directive of an upstream block.
	upstream func(*upstream, *statement)
}

var (
	keywords []keyword
	byName   = map[string][]*keyword{}
	prefixes []string
	indexed  sync.Once
)

// indexKeywords runs at the first load, so that an lb with another syntax holds no memory for the table.
func indexKeywords() {
	keywords = slices.Concat(structureKeywords(), listenerKeywords(), tlsKeywords(), upstreamKeywords(), proxyKeywords(), poolKeywords(),
		headerKeywords(), scriptKeywords(), accessKeywords(), contentKeywords(), mapKeywords(), logKeywords(), otherKeywords())
	for i, row := range keywords {
		for name := range strings.FieldsSeq(row.names) {
			byName[name] = append(byName[name], &keywords[i])
			if prefix, ok := strings.CutSuffix(name, "*"); ok {
				prefixes = append(prefixes, prefix)
			}
		}
	}
}

func rowsFor(name string) []*keyword {
	if rows := byName[name]; rows != nil {
		return rows
	}
	longest := ""
	for _, prefix := range prefixes {
		if strings.HasPrefix(name, prefix) && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	return byName[longest+"*"]
}

// classify gives each statement its row, and returns those that there is more to do about.
func (l *loader) classify(statements []*statement, where context) []*statement {
	return slices.DeleteFunc(statements, func(st *statement) bool {
		rows := rowsFor(st.name)
		i := slices.IndexFunc(rows, func(row *keyword) bool { return cmp.Or(row.in, inAnyBlock)&where != 0 })
		switch {
		case l.Full():
		case strings.Contains(st.name, "lua"):
			l.Errorf(st.at, "%s is refused: %s", st.name, noScripts)
		case rows == nil:
			l.Errorf(st.at, "%s", config.Unknown("directive", st.name, sortedKeys(byName)))
		case i < 0:
			l.Errorf(st.at, "%s is not allowed in this block", st.name)
		default:
			return !l.admit(st, rows[i])
		}
		return true
	})
}

func (l *loader) admit(st *statement, row *keyword) bool {
	if row.isMet(st) {
		return false
	}
	if row.class == refused {
		l.Errorf(st.at, "%s is refused: %s", st.name, row.note)
		return false
	}
	args := row.args
	if row.in == 0 {
		args = anyNumber
	}
	switch {
	case st.lastLine > st.at.Line && (len(st.args) > args.most || row.in == 0 && st.swallowsDirective() || st.hasBlock && !row.block):
		st.failf(`it runs on into the next line; is a ";" missing?`)
	case st.hasBlock && !row.block:
		st.failf("takes no block")
	case row.block && !st.hasBlock:
		st.failf(`needs a block in "{" and "}"`)
	case len(st.args) < args.least:
		st.failf("too few arguments")
	case len(st.args) > args.most:
		st.failf("too many arguments")
	case row.class == noBearing:
		st.ignored("%s", row.note)
	default:
		if st.row = row; row.class == differs {
			st.differs("%s", row.note)
		}
		if row.opens != 0 {
			st.block = l.classify(st.block, row.opens)
		}
		return true
	}
	return false
}

// swallowsDirective keeps a missing ";" after a directive that lb passes over from hiding the next one.
func (st *statement) swallowsDirective() bool {
	return slices.ContainsFunc(st.args, func(arg string) bool { return byName[arg] != nil })
}
