package config

import (
	"errors"
	"strings"
)

// Rule is one action and the condition under which it runs.
type Rule struct {
	// When limits the rule. Without it the rule always runs.
	When Condition `toml:"when"`

	// SetHeader replaces a header: "Name: template". An empty value removes it.
	SetHeader *Header `toml:"set_header"`
	// AddHeader adds a header line: "Name: template". An empty value adds none.
	AddHeader *Header `toml:"add_header"`
	// RemoveHeader removes a header. A `*` stands for any text, as in "X-Debug-*".
	RemoveHeader string `toml:"remove_header"`
	// ReplaceHeader rewrites each line of a header that matches a regular expression.
	ReplaceHeader *ReplaceHeader `toml:"replace_header"`

	// SetPath replaces the path and keeps the query.
	SetPath Template `toml:"set_path"`
	// SetTarget replaces the path and the query.
	SetTarget Template `toml:"set_target"`
	// SetMethod replaces the method.
	SetMethod Template `toml:"set_method"`
	// SetStatus replaces a response's status.
	SetStatus int `toml:"set_status" min:"200" max:"599"`
	// SetVar stores a value that later rules and the access log read as `var.NAME`: "NAME: template".
	SetVar *Header `toml:"set_var"`
	// Pool chooses the pool, whatever the route says. A name that is no pool's changes nothing.
	Pool Template `toml:"pool"`

	// RateLimit refuses or delays requests above a rate.
	RateLimit *RateLimit `toml:"rate_limit"`
	// ConcurrencyLimit refuses requests while too many with the same key are in flight.
	ConcurrencyLimit *ConcurrencyLimit `toml:"concurrency_limit"`
	// Count adds the request or connection to a counter.
	Count *Count `toml:"count"`
	// BasicAuth answers 401 unless the request has a valid user and password.
	BasicAuth *BasicAuth `toml:"basic_auth"`

	// Deny answers with this status and its error page.
	Deny int `toml:"deny" min:"200" max:"599"`
	// Redirect answers with a redirect.
	Redirect *Redirect `toml:"redirect"`
	// Reply answers with a fixed reply.
	Reply *Reply `toml:"reply"`
	// Close drops the connection with no answer.
	Close bool `toml:"close"`
	// Stop skips the rest of this list of rules.
	Stop bool `toml:"stop"`
	// Reroute, in a route's request rules, chooses a route again for the request as it now is.
	Reroute bool `toml:"reroute"`
}

// Header is a name and a template, written "Name: template".
type Header struct {
	Name  string
	Value Template
}

// UnmarshalText reads "Name: template".
func (h *Header) UnmarshalText(text []byte) error {
	name, value, found := strings.Cut(string(text), ":")
	if !found {
		return errors.New(`write it as "Name: value"`)
	}
	h.Name, h.Value = strings.TrimSpace(name), Template(strings.TrimPrefix(value, " "))
	return nil
}

// MarshalText writes "Name: template".
func (h Header) MarshalText() ([]byte, error) { return []byte(h.Name + ": " + string(h.Value)), nil }

// ReplaceHeader rewrites the lines of a header.
type ReplaceHeader struct {
	// Name is the header.
	Name string `toml:"name"`
	// Match is a regular expression that a line's value must match.
	Match string `toml:"match"`
	// With is the line's whole new value; `{match.1}` is the first group.
	With Template `toml:"with"`
}

// Map is a value chosen by the request, read as `map.NAME`.
type Map struct {
	// From is looked up in `values`.
	From Template `toml:"from"`
	// Values are the results for exact texts.
	Values map[string]Template `toml:"values"`
	// Cases are tried in order when `values` has no entry.
	Cases []MapCase `toml:"cases"`
	// Default is the result when nothing else applies.
	Default Template `toml:"default"`
}

// MapCase is a result and the condition under which it applies.
type MapCase struct {
	// When is the condition.
	When Condition `toml:"when"`
	// Value is the result.
	Value Template `toml:"value"`
}
