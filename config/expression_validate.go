package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"lb/internal/expr"
)

var phaseNames = map[expr.Phase]string{
	expr.Request: "a request has arrived", expr.Response: "there is a response", expr.End: "the request has ended",
}

// template checks a template that is filled in at a phase.
func (r report) template(key string, t Template, phase expr.Phase) {
	if !strings.Contains(string(t), "{") {
		return
	}
	if parsed, err := expr.ParseTemplate(string(t)); r.parsed(key, err, ". For a plain brace, write {{") {
		r.values(key, parsed.Values(), phase, false)
	}
}

func (r report) key(key string, k Key, phase expr.Phase) {
	if parsed, err := expr.ParseKey(string(k)); r.parsed(key, err, ". The usual keys are client (its IP address), header.NAME, cookie.NAME and path") {
		r.values(key, parsed.Values(), phase, false)
	}
}

func (r report) condition(key string, c Condition, phase expr.Phase) {
	if c == "" {
		return
	}
	if parsed, err := expr.ParseCondition(string(c)); r.parsed(key, err, "") {
		r.values(key, parsed.Values(), phase, phase == expr.Request)
	}
}

func (r report) parsed(key string, err error, advice string) bool {
	if unknown, ok := errors.AsType[*expr.UnknownError](err); ok {
		message := Unknown(unknown.What, unknown.Got, unknown.Valid)
		if strings.HasSuffix(message, "?") {
			advice = strings.TrimPrefix(advice, ".")
		}
		r.errorf(key, "%s%s", message, advice)
	} else if err != nil {
		r.errorf(key, "%v", err)
	}
	return err == nil
}

// values checks that values are known by a phase, and that what they name exists.
// mayWait says that the request can be put aside while a password is checked.
func (r report) values(key string, values []*expr.Value, phase expr.Phase, mayWait bool) {
	for _, v := range values {
		if v.Phase > phase {
			r.errorf(key, "%s is not known until %s", v.Name, phaseNames[v.Phase])
		}
		switch v.Name {
		case "map":
			named(r, key, "map", v.Key, r.config.Maps)
		case "counter":
			named(r, key, "counter", v.Key, r.config.Counters)
		case "backends_up":
			r.pool(key, v.Key)
		case "authenticated":
			named(r, key, "list of users", v.Key, r.config.Users)
			if !mayWait {
				r.errorf(key, "authenticated works only in the `when` of a route or a request rule")
			}
		}
		for _, call := range v.Filters {
			if call.Name == "counter" {
				named(r, key, "counter", call.Args[0], r.config.Counters)
			}
		}
	}
}

// named checks that a name is among a section's.
func named[T any](r report, key, what, name string, section map[string]T) {
	if _, ok := section[name]; !ok && !r.draft.Full() {
		r.unknown(key, what, name, slices.Sorted(maps.Keys(section)))
	}
}

// maxMapUses bounds the maps that one reading of a map may read in turn.
const maxMapUses = 1000

func (m *Map) validate(r report) {
	r.template("from", m.From, expr.End)
	r.template("default", m.Default, expr.End)
	if len(m.Values) > 0 && m.From == "" {
		r.errorf("from", "is needed to look up `values`")
	}
	for _, text := range slices.Sorted(maps.Keys(m.Values)) {
		r.at("values", text).template("", m.Values[text], expr.End)
	}
	if budget := maxMapUses; !m.fits(r.config, &budget) {
		r.errorf("", "reads itself, or more than %d other maps", maxMapUses)
	}
}

func (c *MapCase) validate(r report) {
	r.condition("when", c.When, expr.End)
	r.template("value", c.Value, expr.End)
}

// fits takes each map that m can lead to from the budget.
func (m *Map) fits(c *Config, budget *int) bool {
	var values []*expr.Value
	templates := append(slices.Collect(maps.Values(m.Values)), m.From, m.Default)
	for _, option := range m.Cases {
		templates = append(templates, option.Value)
		if when, err := expr.ParseCondition(string(option.When)); err == nil {
			values = append(values, when.Values()...)
		}
	}
	for _, t := range templates {
		parsed, _ := expr.ParseTemplate(string(t))
		values = append(values, parsed.Values()...)
	}
	seen := map[string]bool{}
	for _, v := range values {
		if next := c.Maps[v.Key]; v.Name == "map" && next != nil && !seen[v.Key] {
			seen[v.Key] = true
			if *budget--; *budget < 0 || !next.fits(c, budget) {
				return false
			}
		}
	}
	return true
}
