package haproxy

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"lb/config"
	"lb/config/directive"
)

const (
	noBearing = directive.NoBearing
	differs   = directive.Differs
	refused   = directive.Refused
)

// The notes that several rows share.
const (
	noLua         = "lb runs no Lua; most scripts can be written as http-request rules"
	noFeature     = "lb has no such feature"
	noMail        = "lb sends no mail; it can call a webhook on state changes"
	noCaching     = "nothing is cached; a TOML route has `cache = true`"
	noPacing      = "lb does not pace new connections; `maxconn` still bounds them"
	noSource      = "lb connects from the address that the routing table gives"
	noTLVs        = "the PROXY header carries only the addresses"
	noRevocation  = "lb checks no revocation lists; issue short-lived certificates or a new CA"
	oldTLS        = "lb speaks only TLS 1.2 and 1.3"
	goCiphers     = "lb offers Go's TLS ciphers and curves, all with forward secrecy, and not this list"
	ticketsStay   = "lb resumes sessions by tickets, whose keys it keeps in memory and rotates"
	stateInMemory = "lb keeps backends' state across reloads by itself, and not across restarts"
	caseKept      = "lb passes header names on in the case in which they came"
	ownHash       = "a key stays on one server, but lb's consistent hash may choose another than HAProxy's did"
)

// keyword is a row of a table: what some keywords do to a T.
type keyword[T any] struct {
	// names are separated by ", ". A name may have several words, or end in * to match by prefix.
	names string
	class directive.Class
	// note is stated at every use unless the class is Honoured, when only the docs show it.
	note  string
	apply func(T, *line)
	// args is how many words a row without apply skips in a table of options.
	args  int
	where placement
}

// table holds the keywords of one context.
type table[T any] struct {
	what   string
	groups [][]keyword[T]
	// options says that several keywords share a line.
	options bool
	// index is made at first use, so that an lb with no HAProxy file does not pay for it.
	index func() *index[T]
}

type index[T any] struct {
	byName          map[string]*keyword[T]
	names, prefixes []string
}

func newTable[T any](what string, groups ...[]keyword[T]) *table[T] {
	return &table[T]{what: what, groups: groups, index: sync.OnceValue(func() *index[T] {
		x, rows := &index[T]{byName: map[string]*keyword[T]{}}, slices.Concat(groups...)
		for i, row := range rows {
			for name := range strings.SplitSeq(row.names, ", ") {
				if prefix, ok := strings.CutSuffix(name, "*"); ok {
					x.prefixes = append(x.prefixes, prefix)
				}
				x.byName[name], x.names = &rows[i], append(x.names, name)
			}
		}
		return x
	})}
}

func (t *table[T]) has(name string) bool { return t.index().byName[name] != nil }

func newOptions[T any](what string, groups ...[]keyword[T]) *table[T] {
	t := newTable(what, groups...)
	t.options = true
	return t
}

// find takes the longest keyword from the start of the line.
func (t *table[T]) find(l *line) *keyword[T] {
	const mostWords = 3
	if !l.more() {
		l.word("a " + t.what)
		return nil
	}
	x := t.index()
	for n := min(mostWords, len(l.words)); n > 0; n-- {
		name := strings.Join(l.words[:n], " ")
		row := x.byName[name]
		for _, prefix := range x.prefixes {
			if row == nil && n == 1 && strings.HasPrefix(name, prefix) {
				row = x.byName[prefix+"*"]
			}
		}
		if row != nil {
			l.keyword, l.words = name, l.words[n:]
			return row
		}
	}
	got := l.words[0]
	startsLongerName := func(name string) bool { return strings.HasPrefix(name, got+" ") }
	if len(l.words) > 1 && slices.ContainsFunc(x.names, startsLongerName) {
		got += " " + l.words[1]
	}
	l.unknown(t.what, got, x.names)
	return nil
}

// run applies a row that find gave.
func (t *table[T]) run(row *keyword[T], target T, l *line) {
	switch row.class {
	case refused:
		l.failf("%s is refused: %s", l.keyword, row.note)
		return
	case noBearing:
		l.loader.Notef(l.at, config.Ignored, "%s: %s", l.keyword, cmp.Or(row.note, "it tunes HAProxy's internals"))
	case differs:
		if !l.off {
			l.differs("%s: %s", l.keyword, row.note)
		}
	case directive.Honoured:
	}
	switch {
	case row.apply != nil:
		row.apply(target, l)
	case t.options:
		for range row.args {
			l.word("a value")
		}
	default:
		l.rest()
	}
}

// apply reads one keyword from the line, or in a table of options all of them.
func (t *table[T]) apply(target T, l *line) {
	for !t.options || l.more() {
		if row := t.find(l); row != nil {
			t.run(row, target, l)
		}
		if !t.options {
			return
		}
	}
}

// applyAll applies whole lines and reports their failures. The lines can be applied again.
func (t *table[T]) applyAll(target T, lines ...*line) {
	for _, l := range lines {
		l = new(*l)
		t.apply(target, l)
		l.end()
		l.report()
	}
}
