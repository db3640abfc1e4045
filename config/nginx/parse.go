package nginx

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"lb/config"
)

// parser cuts one file into statements by nginx's rules: a word ends at a
// space, ";" or "{"; quotes and "#" count only at the start of a word.
type parser struct {
	*loader
	file  string
	lines []string
	rest  string
	line  int
}

// parse returns a file's statements with its includes in place. After a
// mistake in the syntax, what follows means nothing, so it stops the load.
func (l *loader) parse(file, text string, depth int) []*statement {
	p := &parser{loader: l, file: file, lines: strings.Split(text, "\n"), rest: text}
	return p.block(nil, depth)
}

func (p *parser) at() config.Position {
	return config.Position{File: p.file, Line: p.line + 1, Text: p.lines[p.line]}
}

func (p *parser) stop(at config.Position, format string, args ...any) {
	if !p.broken {
		p.Errorf(at, format, args...)
	}
	p.broken = true
}

func (p *parser) block(opener *statement, depth int) (statements []*statement) {
	if depth > config.MaxNesting {
		p.stop(p.at(), "blocks and includes are nested more than %d levels deep", config.MaxNesting)
	}
	for !p.broken {
		st, end := p.statement()
		switch {
		case st != nil && (end == '}' || end == 0):
			p.stop(st.at, `%q does not end with ";"`, st.name)
		case end == '}' && opener == nil:
			p.stop(p.at(), `this "}" closes no block`)
		case end == 0 && opener != nil:
			p.stop(opener.at, `this %q block has no closing "}"`, opener.name)
		case end == '}' || end == 0:
			return statements
		case st == nil:
			p.stop(p.at(), `unexpected "%c"; a comment starts with "#"`, end)
		case end == ';' && st.name == "include" && len(st.args) == 1:
			statements = append(statements, p.include(st, depth)...)
		case end == ';':
			statements = append(statements, st)
		case strings.Contains(st.name, "_by_lua"): // its body is not in nginx's syntax
			p.stop(st.at, "%s is refused: %s", st.name, noScripts)
		default:
			st.hasBlock, st.block = true, p.block(st, depth+1)
			statements = append(statements, st)
		}
	}
	return nil
}

// statement reads words up to ";", "{", "}" or the end of the file, which it returns as 0.
func (p *parser) statement() (st *statement, end byte) {
	for {
		p.advance(len(p.rest) - len(strings.TrimLeft(p.rest, " \t\n")))
		if p.rest == "" {
			return st, 0
		}
		switch c := p.rest[0]; {
		case c == ';' || c == '{' || c == '}':
			p.advance(1)
			return st, c
		case c == '#':
			comment, _, _ := strings.Cut(p.rest, "\n")
			p.advance(len(comment))
		case st == nil:
			p.count++
			st = &statement{loader: p.loader, at: p.at(), order: p.count}
			st.name = p.word()
		default:
			st.args = append(st.args, p.word())
			st.lastLine = p.line + 1
		}
	}
}

func (p *parser) advance(n int) {
	p.line += strings.Count(p.rest[:n], "\n")
	p.rest = p.rest[n:]
}

var escapes = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (p *parser) word() string {
	start, quoted := p.at(), p.rest[0] == '"' || p.rest[0] == '\''
	ends := " \t\n;{"
	if quoted {
		ends = p.rest[:1]
		p.advance(1)
	}
	n := 0
	for ; n < len(p.rest) && strings.IndexByte(ends, p.rest[n]) < 0; n++ {
		if p.rest[n] == '\\' || strings.HasPrefix(p.rest[n:], "${") {
			n++
		}
	}
	word := p.rest[:min(n, len(p.rest))]
	p.advance(len(word))
	switch {
	case !quoted:
	case p.rest == "":
		p.stop(start, "this quote is never closed")
	default:
		p.advance(1)
		if p.rest != "" && strings.IndexByte(" \t\n;{)", p.rest[0]) < 0 {
			p.stop(p.at(), `a space or ";" must follow the closing quote`)
		}
	}
	if !strings.Contains(word, `\`) {
		return word
	}
	return escapes.Replace(word)
}

func (p *parser) include(st *statement, depth int) (statements []*statement) {
	files := []string{p.Path(st.args[0])}
	if strings.ContainsAny(st.args[0], "*?[") {
		matches, err := filepath.Glob(files[0])
		if err != nil {
			st.failf("%v", err)
		}
		p.incomplete = p.incomplete || len(matches) == 0 && p.SyntaxOnly
		hidesDots := !strings.HasPrefix(filepath.Base(files[0]), ".")
		files = nil
		for _, match := range matches {
			if !hidesDots || !strings.HasPrefix(filepath.Base(match), ".") {
				files = append(files, match)
			}
		}
	}
	for _, file := range files {
		text, err := p.ReadFile(file)
		absent := errors.Is(err, fs.ErrNotExist)
		switch {
		case err == nil:
			statements = append(statements, p.parse(file, text, depth+1)...)
		case absent && filepath.Base(file) == "mime.types":
			st.ignored("%s is absent, and lb serves no files", st.args[0])
		case absent && p.SyntaxOnly:
			p.incomplete = true
			st.differs("%s is absent here, so what it says is left out", st.args[0])
		default:
			p.stop(st.at, "include: %v", err)
		}
	}
	return statements
}
