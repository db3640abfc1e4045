package config

import (
	"slices"
	"strings"
)

// Template is text with values in braces, such as "https://{host}{target}".
// Package expr has the syntax and the values.
type Template string

// Condition is a test of a request, such as
// "path starts_with '/admin' and not client in 10.0.0.0/8". The empty one always holds.
type Condition string

// Key tells clients apart: a value such as "client" or "header.X-Api-Key",
// a template, or "route" for one key for everyone.
type Key string

// Literal returns the template that stands for exactly this text.
func Literal(text string) Template {
	var t strings.Builder
	for i := range len(text) {
		t.WriteByte(text[i])
		// A brace before a quote or a space cannot start a value, so JSON stays readable.
		if text[i] == '{' && (i+1 == len(text) || !strings.ContainsRune("\" \n}", rune(text[i+1]))) {
			t.WriteByte('{')
		}
	}
	return Template(t.String())
}

// Quote returns text as a pattern or a filter's argument.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Test returns the condition that value, such as "header.Host|lower", stands
// in the relation op, such as "starts_with", to any of the patterns.
func Test(value, op string, patterns ...string) Condition {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = Quote(pattern)
	}
	list := strings.Join(quoted, ", ")
	if len(patterns) != 1 {
		list = "[" + list + "]"
	}
	return Condition(value + " " + op + " " + list)
}

// All returns the condition that all of these hold.
func All(conditions ...Condition) Condition {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c Condition) bool { return c == "" })
	if len(conditions) == 1 {
		return conditions[0]
	}
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		parts[i] = c.grouped(" or ")
	}
	return Condition(strings.Join(parts, " and "))
}

// Any returns the condition that at least one of these holds.
func Any(conditions ...Condition) Condition {
	if len(conditions) == 0 {
		return "false"
	}
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		if c == "" {
			return ""
		}
		parts[i] = string(c)
	}
	return Condition(strings.Join(parts, " or "))
}

// Not returns the opposite of c.
func Not(c Condition) Condition {
	if c == "" {
		return "false"
	}
	return Condition("not " + c.grouped(" or ", " and "))
}

// grouped puts c in parentheses if it may hold one of these operators.
func (c Condition) grouped(operators ...string) string {
	if slices.ContainsFunc(operators, func(op string) bool { return strings.Contains(string(c), op) }) {
		return "(" + string(c) + ")"
	}
	return string(c)
}
