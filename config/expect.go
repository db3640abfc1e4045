package config

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Expect is one test of an answer. It looks at a header, a JSON field, an
// HTML element or, by default, the whole body. With nothing to compare, that
// part only has to exist. A plain string is short for contains.
type Expect struct {
	// Header is the name of the header to look at.
	Header string `toml:"header"`
	// JSON is the field to look at, as a dotted path such as "checks.0.status".
	JSON string `toml:"json"`
	// Selector is the CSS selector of the HTML element whose text to look at.
	Selector string `toml:"selector"`
	// Equals is the exact value.
	Equals Scalar `toml:"equals"`
	// Contains is a part of the value.
	Contains string `toml:"contains"`
	// ContainsHex is a part of the value, in hexadecimal.
	ContainsHex Hex `toml:"contains_hex"`
	// Matches is a regular expression (RE2) found in the value.
	Matches *regexp.Regexp `toml:"matches"`
	// Not turns the test around.
	Not bool `toml:"not"`
}

func (e *Expect) fromString(text string) { e.Contains = text }

// Scalar is a string, number or boolean, kept as text.
type Scalar string

// UnmarshalText keeps the text.
func (s *Scalar) UnmarshalText(text []byte) error { *s = Scalar(text); return nil }

// MarshalText returns the text.
func (s Scalar) MarshalText() ([]byte, error) { return []byte(s), nil }

// Hex holds raw bytes that a config writes in hexadecimal.
type Hex string

// UnmarshalText reads pairs of digits, with or without spaces.
func (h *Hex) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(strings.ReplaceAll(string(text), " ", ""))
	if err != nil {
		return fmt.Errorf("%q is not pairs of hexadecimal digits", text)
	}
	*h = Hex(raw)
	return nil
}

// MarshalText writes pairs of digits.
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(h)), nil }

const lowestStatus, highestStatus = 100, 599

// StatusSet is a set of HTTP statuses, written as "200-299,404" or "2xx".
type StatusSet struct{ bits [highestStatus/64 + 1]uint64 }

// StatusesWhere returns the set of the statuses that member accepts.
func StatusesWhere(member func(status int) bool) StatusSet {
	var s StatusSet
	for status := lowestStatus; status <= highestStatus; status++ {
		if member(status) {
			s.add(status)
		}
	}
	return s
}

func (s *StatusSet) add(status int) { s.bits[status/64] |= 1 << (status % 64) }

// Has reports whether status is in the set.
func (s StatusSet) Has(status int) bool {
	return status >= 0 && status <= highestStatus && s.bits[status/64]&(1<<(status%64)) != 0
}

// UnmarshalText reads statuses and ranges, separated by commas.
func (s *StatusSet) UnmarshalText(text []byte) error {
	*s = StatusSet{}
	for part := range strings.SplitSeq(strings.ToLower(string(text)), ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.Atoi(strings.Replace(strings.TrimSpace(first), "xx", "00", 1))
		high, highErr := strconv.Atoi(strings.Replace(strings.TrimSpace(last), "xx", "99", 1))
		if lowErr != nil || highErr != nil || low < lowestStatus || high > highestStatus || low > high {
			return fmt.Errorf("%q is not a status from 100 to 599 or a range such as 200-299", strings.TrimSpace(part))
		}
		for status := low; status <= high; status++ {
			s.add(status)
		}
	}
	return nil
}

// MarshalText writes the set as String does.
func (s StatusSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String writes the set with its runs as ranges.
func (s StatusSet) String() string {
	var parts []string
	for status := lowestStatus; status <= highestStatus; status++ {
		if !s.Has(status) {
			continue
		}
		part := strconv.Itoa(status)
		if s.Has(status + 1) {
			for s.Has(status + 1) {
				status++
			}
			part += "-" + strconv.Itoa(status)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}
