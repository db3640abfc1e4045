package expr

import (
	"fmt"
	"strings"
	"testing"
)

func (t Template) shape() (text string) {
	for _, part := range t {
		v := part.Value
		if v == nil {
			text += part.Text
			continue
		}
		text += "<" + strings.TrimSuffix(v.Name+"."+v.Key, ".")
		for _, call := range v.Filters {
			text += fmt.Sprintf("|%s%q", call.Name, call.Args)
		}
		text += ">"
	}
	return text
}

func (c *Condition) shape() string {
	if c.Terms == nil {
		return fmt.Sprintf("%s%s%q", c.Subject.shape(), c.Op, c.Patterns)
	}
	var terms []string
	for _, term := range c.Terms {
		terms = append(terms, term.shape())
	}
	return fmt.Sprintf("%s(%s)", c.Op, strings.Join(terms, " "))
}

var templates = map[string]string{
	"https://{host}{target}":             "https://<host><target>",
	`{"a": {"b": {status}}}`:             `{"a": {"b": <status>}}`,
	"a{{b} {":                            "a{b} {",
	"{header.X-A|lower|field(1, :)}":     `<header.X-A|lower[]|field["1" ":"]>`,
	"{path|replace('a{2}|b', 'it''s')}!": `<path|replace["a{2}|b" "it's"]>!`,
	"{query.'a b'}":                      "<query.a b>",
}

var conditions = map[string]string{
	"tls":                                  "<tls>[]",
	"tls or not tls and path == /a":        `or(<tls>[] and(not(<tls>[]) <path>==["/a"]))`,
	"(method==GET or cookie.a exists)":     `or(<method>==["GET"] <cookie.a>exists[])`,
	`header.A != ["x y", z,]`:              `not(<header.A>==["x y" "z"])`,
	"not(status>=500)":                     `not(<status>>=["500"])`,
	"'{host}{path}' starts_with a.com/b":   `<host><path>starts_with["a.com/b"]`,
	"client in [10.0.0.0/8, ::1] and true": `and(<client>in["10.0.0.0/8" "::1"] <true>[])`,
}

func TestParses(t *testing.T) {
	for text, want := range templates {
		if got, err := ParseTemplate(text); err != nil || got.shape() != want {
			t.Errorf("%s: got %s, %v; want %s", text, got.shape(), err, want)
		}
	}
	for text, want := range conditions {
		if got, err := ParseCondition(text); err != nil || got.shape() != want {
			t.Errorf("%s: got %s, %v; want %s", text, got.shape(), err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"paht == /":                 `unknown value "paht"`,
		"path|lowr":                 `unknown filter "lowr"`,
		"header == a":               "header.NAME",
		"path|field(1)":             "field(N, SEPARATORS)",
		"path = /":                  `an operator`,
		"path ==":                   "a pattern at the end",
		"path == 'a":                "never closed",
		"(tls":                      `")"`,
		"path matches '('":          "missing closing )",
		"method in [GET]":           "== [a, b]",
		"status > many":             "whole number",
		"original.status":           "no original",
		"client|mask(33, 0)":        "0 to 32",
		"random.0":                  "above 0",
		strings.Repeat("not ", 200): "100 deep",
	} {
		if _, err := ParseCondition(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range templates {
		f.Add(text)
	}
	for text := range conditions {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseTemplate(text)
		_, _ = ParseKey(text)
		if c, err := ParseCondition(text); err == nil {
			if negated, err := ParseCondition("not (" + text + ")"); err == nil && negated.Terms[0].shape() != c.shape() {
				t.Errorf("parentheses changed %s into %s", c.shape(), negated.shape())
			}
		}
		if got, err := ParseTemplate(strings.ReplaceAll(text, "{", "{{")); err != nil || got.shape() != text {
			t.Errorf("escaped text came back as %q, %v", got.shape(), err)
		}
	})
}
