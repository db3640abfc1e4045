package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Template is text and values in turn.
type Template []Part

// Part is a value, or text if Value is nil.
type Part struct {
	Text  string
	Value *Value
}

// Value is a variable and the filters that it passes through.
type Value struct {
	Original  bool
	Name, Key string
	Phase     Phase
	Filters   []Call
}

// Call is a filter with its arguments.
type Call struct {
	Name    string
	Args    []string
	Numbers []int          // the numeric arguments, in order
	Regex   *regexp.Regexp // the REGEX argument
}

// UnknownError is a name that the language does not have.
type UnknownError struct {
	What, Got string
	Valid     []string
}

func (e *UnknownError) Error() string { return fmt.Sprintf("unknown %s %q", e.What, e.Got) }

// ParseTemplate reads text with values in braces.
func ParseTemplate(text string) (Template, error) {
	s := &scanner{rest: text}
	var parts Template
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, Part{Text: literal.String()})
			literal.Reset()
		}
	}
	for s.rest != "" {
		before, after, brace := strings.Cut(s.rest, "{")
		literal.WriteString(before)
		s.rest = after
		switch {
		case !brace:
		case after == "" || !isLetter(after[0]):
			literal.WriteByte('{')
			s.rest = strings.TrimPrefix(after, "{")
		default:
			flush()
			parts = append(parts, Part{Value: s.value()})
			s.need("}")
		}
	}
	flush()
	return parts, s.err
}

// ParseKey reads a template, or a single value with no braces.
func ParseKey(text string) (Template, error) {
	if strings.Contains(text, "{") {
		return ParseTemplate(text)
	}
	s := &scanner{rest: text}
	value := s.value()
	if s.skipSpace(); s.rest != "" {
		s.expected("the end")
	}
	return Template{{Value: value}}, s.err
}

// Values lists the values in t.
func (t Template) Values() []*Value {
	var values []*Value
	for _, part := range t {
		if part.Value != nil {
			values = append(values, part.Value)
		}
	}
	return values
}

func (s *scanner) value() *Value {
	v := &Value{}
	s.skipSpace()
	s.rest, v.Original = strings.CutPrefix(s.rest, Original)
	v.Name = s.name()
	variable, known := find(s, "value", v.Name, Variables, func(v Variable) string { return v.Name })
	if !known {
		return v
	}
	v.Phase = variable.Phase
	var dot bool
	s.rest, dot = strings.CutPrefix(s.rest, ".")
	switch {
	case dot && variable.Key == "":
		s.failf("%s takes nothing after a dot", v.Name)
	case dot:
		v.Key = s.word("a name", "|}()=!<>")
	case variable.Key != "":
		s.failf("write %s as %s.%s", v.Name, v.Name, variable.Key)
	}
	if v.Original && v.Phase != Request {
		s.failf("%s is no part of the request, so it has no original", v.Name)
	}
	if v.Name == "random" && s.number(v.Key) < 1 {
		s.failf("random needs a number above 0")
	}
	for s.take("|") {
		v.Filters = append(v.Filters, s.call())
	}
	return v
}

func (s *scanner) call() Call {
	c := Call{Name: s.name()}
	filter, known := find(s, "filter", c.Name, Filters, func(f Filter) string { return f.Name })
	if !known {
		return c
	}
	if strings.HasPrefix(s.rest, "(") {
		s.cut(1)
		c.Args = s.words("an argument", ")")
	}
	if len(c.Args) != len(filter.Args) {
		s.failf("write %s as %s(%s)", c.Name, c.Name, strings.Join(filter.Args, ", "))
		return c
	}
	for i, kind := range filter.Args {
		switch kind {
		case "N", "BITS4", "BITS6":
			c.Numbers = append(c.Numbers, s.number(c.Args[i]))
		case "REGEX":
			c.Regex = s.regex(c.Args[i])
		}
	}
	if c.Name == "mask" && (uint(c.Numbers[0]) > 32 || uint(c.Numbers[1]) > 128) {
		s.failf("mask keeps 0 to 32 bits of an IPv4 address and 0 to 128 of an IPv6 one")
	}
	return c
}

func find[T any](s *scanner, what, name string, table []T, nameOf func(T) string) (entry T, found bool) {
	if i := slices.IndexFunc(table, func(entry T) bool { return nameOf(entry) == name }); i >= 0 {
		return table[i], true
	}
	if name == "" {
		s.expected("a " + what)
	}
	unknown := &UnknownError{What: what, Got: name}
	for _, entry := range table {
		unknown.Valid = append(unknown.Valid, nameOf(entry))
	}
	s.failf("%w", unknown)
	return entry, false
}

func (s *scanner) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.failf("%q is not a whole number", text)
	}
	return n
}

func (s *scanner) regex(text string) *regexp.Regexp {
	re, err := regexp.Compile(text)
	if err != nil {
		s.failf("%w", err)
	}
	return re
}
