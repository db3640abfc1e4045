package config

import (
	"strconv"
	"strings"
)

// indexer finds the line of every key and list item, which the TOML library
// does not tell. It runs before the library, to bound the nesting that it will
// meet, so it must get through any text; the library judges the syntax.
type indexer struct {
	file  string
	lines []string
	rest  string
	line  int
	// tooDeep is where the nesting limit was passed.
	tooDeep *Position
}

func indexTOML(root *place, text string) (tooDeep *Position) {
	x := &indexer{file: root.at.File, lines: strings.Split(text, "\n"), rest: text}
	table := root
	for x.skipBlank(); x.rest != ""; x.skipBlank() {
		switch {
		case x.take("[["):
			list := x.key(root, 0)
			table = list.child(strconv.Itoa(list.tables), x.at())
			list.tables++
		case x.take("["):
			table = x.key(root, 0)
			table.at = x.at()
		default:
			x.pair(table, 0)
		}
	}
	return x.tooDeep
}

func (x *indexer) at() Position { return Position{x.file, x.line + 1, x.lines[x.line]} }

func (x *indexer) advance(n int) {
	x.line += strings.Count(x.rest[:n], "\n")
	x.rest = x.rest[n:]
}

func (x *indexer) take(prefix string) (found bool) {
	x.rest, found = strings.CutPrefix(strings.TrimLeft(x.rest, " \t"), prefix)
	return found
}

func (x *indexer) skipUntil(stops string) {
	n := strings.IndexAny(x.rest, stops)
	if n < 0 {
		n = len(x.rest)
	}
	x.advance(n)
}

func (x *indexer) skipString() bool {
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if !x.take(quote) {
			continue
		}
		n := 0
		for ; n < len(x.rest) && !strings.HasPrefix(x.rest[n:], quote); n++ {
			if x.rest[n] == '\\' && quote[0] == '"' {
				n++
			}
		}
		x.advance(min(n+len(quote), len(x.rest)))
		return true
	}
	return false
}

func (x *indexer) skipBlank() {
	for {
		x.advance(len(x.rest) - len(strings.TrimLeft(x.rest, " \t\n,")))
		if !x.take("#") {
			return
		}
		x.skipUntil("\n")
	}
}

func (x *indexer) within(depth int) bool {
	if depth > MaxNesting && x.tooDeep == nil {
		x.tooDeep, x.rest = new(x.at()), ""
	}
	return x.tooDeep == nil
}

// key reads a dotted key and returns its place under p.
func (x *indexer) key(p *place, depth int) *place {
	for more := true; more && x.within(depth); more = x.take(".") {
		x.take("")
		start := x.rest
		if !x.skipString() {
			x.skipUntil(" \t\n.=,#[]{}\"'")
		}
		name := start[:len(start)-len(x.rest)]
		if p.tables > 0 {
			p = p.child(strconv.Itoa(p.tables-1), x.at())
		}
		p = p.child(strings.Trim(name, `"'`), x.at())
		depth++
	}
	return p
}

func (x *indexer) pair(table *place, depth int) {
	before := len(x.rest)
	p := x.key(table, depth)
	if x.take("=") {
		x.value(p, depth+1)
	} else if len(x.rest) == before {
		x.advance(min(1, before))
	}
}

func (x *indexer) value(p *place, depth int) {
	switch {
	case !x.within(depth):
	case x.take("{"):
		for x.skipBlank(); x.rest != "" && !x.take("}"); x.skipBlank() {
			x.pair(p, depth)
		}
	case x.take("["):
		x.skipBlank()
		for i := 0; x.rest != "" && !x.take("]") && !x.take("}"); i++ {
			x.value(p.child(strconv.Itoa(i), x.at()), depth+1)
			x.skipBlank()
		}
	default:
		x.skipString()
		x.skipUntil(",]}#\n")
	}
}
