package rules

import (
	"regexp"
	"slices"
	"strconv"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/urlpath"
)

func (c *compiler) value(v *expr.Value) getter {
	get := c.source(v)
	if len(v.Filters) == 0 {
		return get
	}
	apply := c.filters(v.Filters)
	return func(e *Env) []byte { return apply(e, get(e)) }
}

// template compiles a template, once for each phase. Its result is never missing.
func (c *compiler) template(t config.Template) getter {
	at := inPhase{string(t), c.phase}
	if c.templates[at] == nil {
		c.templates[at] = c.join(c.parse(t), c.value)
	}
	return c.templates[at]
}

func (c *compiler) parse(t config.Template) expr.Template {
	parsed, err := expr.ParseTemplate(string(t))
	if c.failed(err) {
		return nil
	}
	return parsed
}

// join compiles a template, with compile for its values.
func (c *compiler) join(t expr.Template, compile func(*expr.Value) getter) getter {
	type piece struct {
		text string
		get  getter
	}
	pieces := []piece{{}}
	for _, part := range t {
		if last := &pieces[len(pieces)-1]; part.Value == nil {
			last.text += part.Text
		} else {
			last.get = compile(part.Value)
			pieces = append(pieces, piece{})
		}
	}
	pieces, end := pieces[:len(pieces)-1], pieces[len(pieces)-1].text
	if len(pieces) == 0 {
		return constant(end)
	}
	return func(e *Env) []byte {
		start := len(e.scratch)
		for _, p := range pieces {
			e.scratch = append(e.scratch, p.text...)
			mark := len(e.scratch)
			value := p.get(e) // may use the scratch from mark on
			e.scratch = append(e.scratch[:mark], value...)
		}
		e.scratch = append(e.scratch, end...)
		return tail(e.scratch, start)
	}
}

// url compiles a template for a URL or a part of one. What lb has decoded is
// encoded again, so that a backend does not decode it twice.
func (c *compiler) url(t config.Template, whole *urlpath.Escaper) getter {
	encode := escaped(urlpath.Path)
	return filtered(c.join(c.parse(t), func(v *expr.Value) getter {
		switch {
		case isDecoded(v):
			return filtered(c.value(v), encode)
		case v.Name == "match" && !isEncoded(v):
			return filtered(c.value(v), func(e *Env, group []byte) []byte {
				if e.lastMatch.decoded {
					return encode(e, group)
				}
				return group
			})
		}
		return c.value(v)
	}), escaped(whole))
}

func isDecoded(v *expr.Value) bool { return (v.Name == "path" || v.Name == "query") && !isEncoded(v) }

func isEncoded(v *expr.Value) bool {
	return slices.ContainsFunc(v.Filters, func(f expr.Call) bool { return f.Name == "url_encode" })
}

// match is the last regular expression that matched. Its groups are found only if read.
type match struct {
	regex   *regexp.Regexp
	groups  []int
	decoded bool
}

func (e *Env) noteMatch(regex *regexp.Regexp, subject []byte, decoded bool) {
	e.matched = append(e.matched[:0], subject...)
	e.lastMatch = match{regex: regex, decoded: decoded}
}

func (e *Env) group(name string) []byte {
	m := &e.lastMatch
	if m.regex == nil {
		return nil
	}
	if m.groups == nil {
		m.groups = m.regex.FindSubmatchIndex(e.matched)
	}
	n := m.regex.SubexpIndex(name)
	if n < 0 && name != "" && name[0] <= '9' {
		n, _ = strconv.Atoi(name)
	}
	if n < 0 || n >= len(m.groups)/2 || m.groups[2*n] < 0 {
		return nil
	}
	return e.push(append(e.scratch, e.matched[m.groups[2*n]:m.groups[2*n+1]]...))
}

// lookup compiles a map, once for each phase that reads it.
func (c *compiler) lookup(name string) getter {
	at := inPhase{name, c.phase}
	if get, ok := c.maps[at]; ok {
		return get
	}
	m := c.config.Maps[name]
	from, otherwise, values := c.template(m.From), c.template(m.Default), map[string]getter{}
	for text, value := range m.Values {
		values[text] = c.template(value)
	}
	whens, results := make([]condition, len(m.Cases)), make([]getter, len(m.Cases))
	for i, option := range m.Cases {
		whens[i], results[i] = c.condition(option.When), c.template(option.Value)
	}
	c.maps[at] = func(e *Env) []byte {
		if value, ok := values[string(from(e))]; ok {
			return value(e)
		}
		for i, when := range whens {
			if when == nil || when(e) {
				return results[i](e)
			}
		}
		return otherwise(e)
	}
	return c.maps[at]
}

// inPhase is a template or a map's name, and when it is read.
type inPhase struct {
	text  string
	phase expr.Phase
}
