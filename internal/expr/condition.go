package expr

import (
	"net/netip"
	"regexp"
	"strings"
)

// Operator is what a condition does with its terms, or with its subject and patterns.
type Operator string

// The operators.
const (
	And        Operator = "and"
	Or         Operator = "or"
	Not        Operator = "not"
	Holds      Operator = "" // a subject alone
	Exists     Operator = "exists"
	Equals     Operator = "=="
	notEquals  Operator = "!=" // parsed as Not around Equals
	StartsWith Operator = "starts_with"
	EndsWith   Operator = "ends_with"
	Contains   Operator = "contains"
	Matches    Operator = "matches"
	In         Operator = "in"
	AtMost     Operator = "<="
	AtLeast    Operator = ">="
	Below      Operator = "<"
	Above      Operator = ">"
)

var comparisons = []Operator{Equals, notEquals, StartsWith, EndsWith, Contains, Matches, In, AtMost, AtLeast, Below, Above}

// maxDepth bounds the nesting of parentheses and nots.
const maxDepth = 100

// Condition is a tree of tests.
type Condition struct {
	Op      Operator
	Terms   []*Condition // of And, Or and Not
	Subject Template

	Patterns []string
	Regexes  []*regexp.Regexp // the patterns of Matches
	Ranges   []netip.Prefix   // the patterns of In
	Number   int              // the pattern of an inequality
}

// ParseCondition reads a condition.
func ParseCondition(text string) (*Condition, error) {
	s := &scanner{rest: text}
	c := s.either()
	if s.skipSpace(); s.rest != "" {
		s.expected(`"and", "or" or an operator (a pattern with spaces or parentheses needs quotes)`)
	}
	return c, s.err
}

// Values lists the values that c tests.
func (c *Condition) Values() []*Value {
	values := c.Subject.Values()
	for _, term := range c.Terms {
		values = append(values, term.Values()...)
	}
	return values
}

func (s *scanner) either() *Condition {
	return s.joined(Or, func() *Condition { return s.joined(And, s.term) })
}

func (s *scanner) joined(op Operator, next func() *Condition) *Condition {
	terms := []*Condition{next()}
	for s.take(string(op)) {
		terms = append(terms, next())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return &Condition{Op: op, Terms: terms}
}

func (s *scanner) term() *Condition {
	s.depth++
	defer func() { s.depth-- }()
	if s.depth > maxDepth {
		s.failf("nested more than %d deep", maxDepth)
	}
	switch {
	case s.take(string(Not)):
		return &Condition{Op: Not, Terms: []*Condition{s.term()}}
	case s.take("("):
		defer s.need(")")
		return s.either()
	}
	c := &Condition{Subject: s.subject()}
	if s.take(string(Exists)) {
		c.Op = Exists
		return c
	}
	for _, op := range comparisons {
		if s.take(string(op)) {
			c.Op = op
			s.patterns(c)
			break
		}
	}
	if c.Op == notEquals {
		c.Op = Equals
		return &Condition{Op: Not, Terms: []*Condition{c}}
	}
	return c
}

func (s *scanner) subject() Template {
	if !s.atQuote() {
		return Template{{Value: s.value()}}
	}
	template, err := ParseTemplate(s.quoted())
	if err != nil {
		s.failf("%w", err)
	}
	return template
}

func (s *scanner) patterns(c *Condition) {
	if s.take("[") {
		c.Patterns = s.words("a pattern", "]")
	} else {
		c.Patterns = []string{s.word("a pattern", "()")}
	}
	switch c.Op {
	case Matches:
		for _, pattern := range c.Patterns {
			c.Regexes = append(c.Regexes, s.regex(pattern))
		}
	case In:
		for _, pattern := range c.Patterns {
			c.Ranges = append(c.Ranges, s.addressRange(pattern))
		}
	case AtMost, AtLeast, Below, Above:
		c.Number = s.number(strings.Join(c.Patterns, ", "))
	default:
	}
}

func (s *scanner) addressRange(text string) netip.Prefix {
	prefix, err := ParseRange(text)
	if err != nil {
		s.failf("%q is no IP address or range; to test for one of several texts, write == [a, b]", text)
	}
	return prefix
}

// ParseRange reads a range such as 10.0.0.0/8, or one address as a range of one.
// IPv4 written as IPv6 becomes IPv4, as clients' addresses do.
func ParseRange(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		ip = ip.Unmap()
		return ip.Prefix(ip.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), err
}
