package expr

import (
	"fmt"
	"strings"
)

// scanner reads from the front of a text and remembers its first error,
// after which the text seems to have ended.
type scanner struct {
	rest  string
	depth int
	err   error
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	s.rest = ""
}

func (s *scanner) expected(what string) {
	if s.skipSpace(); s.rest == "" {
		s.failf("expected %s at the end", what)
	} else {
		s.failf("expected %s at %.30q", what, s.rest)
	}
}

const spaces = " \t\r\n"

func (s *scanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, spaces) }

// take consumes a token if it is next. A keyword must not run on into a longer name.
func (s *scanner) take(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(s.rest, spaces), token)
	if !found || isLetter(token[0]) && rest != "" && isNameByte(rest[0]) {
		return false
	}
	s.rest = rest
	return true
}

func (s *scanner) need(token string) {
	if !s.take(token) {
		s.expected(fmt.Sprintf("%q", token))
	}
}

func (s *scanner) name() string {
	s.skipSpace()
	end := 0
	for end < len(s.rest) && isNameByte(s.rest[end]) {
		end++
	}
	return s.cut(end)
}

func (s *scanner) cut(end int) string {
	text := s.rest[:end]
	s.rest = s.rest[end:]
	return text
}

func (s *scanner) atQuote() bool {
	s.skipSpace()
	return strings.HasPrefix(s.rest, "'") || strings.HasPrefix(s.rest, `"`)
}

// word reads quoted text, or bare text up to a space or one of stops.
func (s *scanner) word(what, stops string) string {
	if s.atQuote() {
		return s.quoted()
	}
	end := strings.IndexAny(s.rest, spaces+stops)
	if end < 0 {
		end = len(s.rest)
	}
	if end == 0 {
		s.expected(what)
	}
	return s.cut(end)
}

func (s *scanner) quoted() string {
	quote := s.cut(1)
	var text strings.Builder
	for {
		piece, rest, closed := strings.Cut(s.rest, quote)
		if !closed {
			s.failf("the quote before %.30q is never closed", piece)
			return ""
		}
		text.WriteString(piece)
		var doubled bool
		if s.rest, doubled = strings.CutPrefix(rest, quote); !doubled {
			return text.String()
		}
		text.WriteString(quote)
	}
}

// words reads a comma-separated list and the bracket that closes it.
func (s *scanner) words(what, closer string) []string {
	var list []string
	for s.err == nil && !s.take(closer) {
		list = append(list, s.word(what, ","+closer))
		if !s.take(",") {
			s.need(closer)
			break
		}
	}
	return list
}

func isLetter(c byte) bool   { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isNameByte(c byte) bool { return isLetter(c) || c == '_' || c >= '0' && c <= '9' }
