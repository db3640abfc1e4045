package rules

import (
	"bytes"
	"net/netip"
	"slices"

	"lb/config"
	"lb/internal/expr"
)

type condition func(*Env) bool

// condition compiles a condition, or returns nil for the one that always holds.
func (c *compiler) condition(text config.Condition) condition {
	if text == "" {
		return nil
	}
	parsed, err := expr.ParseCondition(string(text))
	if c.failed(err) {
		return nil
	}
	holds := c.tree(parsed)
	return func(e *Env) bool {
		mark := len(e.scratch)
		result := holds(e)
		e.scratch = e.scratch[:mark]
		return result
	}
}

func (c *compiler) tree(node *expr.Condition) condition {
	if node.Terms == nil {
		return c.leaf(node)
	}
	terms := make([]condition, len(node.Terms))
	for i, term := range node.Terms {
		terms[i] = c.tree(term)
	}
	if node.Op == expr.Not {
		return func(e *Env) bool { return !terms[0](e) }
	}
	decisive := node.Op == expr.Or
	return func(e *Env) bool {
		for _, term := range terms {
			if term(e) == decisive {
				return decisive
			}
		}
		return !decisive
	}
}

func (c *compiler) leaf(node *expr.Condition) condition {
	fits := compare(node)
	if len(node.Subject) != 1 || node.Subject[0].Value == nil {
		get := c.join(node.Subject, c.value)
		return func(e *Env) bool { return fits(e, get(e)) }
	}
	v := node.Subject[0].Value
	if v.Name == "client" && len(v.Filters) == 0 && node.Op == expr.In {
		ranges := newRanges(node.Ranges)
		return func(e *Env) bool { return ranges.contain(e.Client) }
	}
	apply := c.filters(v.Filters)
	filteredFits := func(e *Env, value []byte) bool {
		value = apply(e, value)
		return value != nil && fits(e, value)
	}
	if !slices.ContainsFunc(v.Filters, func(f expr.Call) bool { return f.Name == "default" }) {
		if each := c.anyOf(v, filteredFits); each != nil {
			return each
		}
	}
	get := c.source(v)
	return func(e *Env) bool { return filteredFits(e, get(e)) }
}

func compare(node *expr.Condition) test {
	switch node.Op {
	case expr.Exists:
		return anything
	case expr.Equals:
		return oneOf(node.Patterns)
	case expr.StartsWith:
		return anyPattern(node.Patterns, bytes.HasPrefix)
	case expr.EndsWith:
		return anyPattern(node.Patterns, bytes.HasSuffix)
	case expr.Contains:
		return anyPattern(node.Patterns, bytes.Contains)
	case expr.Matches:
		decoded := slices.ContainsFunc(node.Subject.Values(), isDecoded)
		return func(e *Env, v []byte) bool {
			for _, regex := range node.Regexes {
				if regex.Match(v) {
					if regex.NumSubexp() > 0 {
						e.noteMatch(regex, v, decoded)
					}
					return true
				}
			}
			return false
		}
	case expr.In:
		ranges := newRanges(node.Ranges)
		return func(_ *Env, v []byte) bool { return ranges.contain(parseAddress(v)) }
	case expr.Below, expr.AtMost, expr.AtLeast, expr.Above:
		bound := int64(node.Number)
		below, equal := node.Op[0] == '<', len(node.Op) == 2
		return func(_ *Env, v []byte) bool {
			n, ok := integer(v)
			return ok && (n == bound && equal || n != bound && n < bound == below)
		}
	default:
		return func(_ *Env, v []byte) bool { return len(v) > 0 && string(v) != "0" }
	}
}

func oneOf(patterns []string) test {
	set := make(map[string]bool, len(patterns))
	for _, pattern := range patterns {
		set[pattern] = true
	}
	return func(_ *Env, v []byte) bool { return set[string(v)] }
}

func anyPattern(patterns []string, fits func(value, pattern []byte) bool) test {
	list := make([][]byte, len(patterns))
	for i, pattern := range patterns {
		list[i] = []byte(pattern)
	}
	return func(_ *Env, v []byte) bool {
		for _, pattern := range list {
			if fits(v, pattern) {
				return true
			}
		}
		return false
	}
}

// ranges are address ranges in order, none inside another.
type ranges []netip.Prefix

func newRanges(prefixes []netip.Prefix) ranges {
	var outer ranges
	for _, p := range slices.SortedFunc(slices.Values(prefixes), netip.Prefix.Compare) {
		if len(outer) == 0 || !outer[len(outer)-1].Contains(p.Addr()) {
			outer = append(outer, p)
		}
	}
	return outer
}

func (r ranges) contain(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	i, found := slices.BinarySearchFunc(r, ip, func(p netip.Prefix, ip netip.Addr) int { return p.Addr().Compare(ip) })
	return found || i > 0 && r[i-1].Contains(ip)
}
