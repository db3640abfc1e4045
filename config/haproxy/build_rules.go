package haproxy

import (
	"cmp"
	"net/http"
	"slices"

	"lb/config"
)

// sequence joins lists of rules. A stop ends only its own list, so where
// another follows, it becomes a variable that the rest of its list tests.
func (p *proxy) sequence(lists ...[]rule) []rule {
	lists = slices.DeleteFunc(slices.Clone(lists), func(list []rule) bool { return len(list) == 0 })
	var joined []rule
	for i, list := range lists {
		var running config.Condition
		var marker string
		for n, r := range list {
			r.When = config.All(running, r.When)
			switch {
			case r.Stop && n == len(list)-1:
				continue
			case r.Stop && i < len(lists)-1:
				if marker == "" {
					marker = p.loader.newVariable("allowed")
				}
				r.Stop, r.SetVar = false, &config.Header{Name: marker, Value: "1"}
				running = config.Condition("not var." + marker)
			}
			joined = append(joined, r)
		}
	}
	return joined
}

// provided limits rules to a condition.
func provided(when config.Condition, rules []rule) []rule {
	return each(rules, func(r rule) rule {
		r.When = config.All(when, r.When)
		return r
	})
}

// placeRules records where the rules at a path of the model were written, and gives them in the model's form.
func (ld *loader) placeRules(rules []rule, path ...any) []config.Rule {
	placed := make([]config.Rule, len(rules))
	for i, r := range rules {
		if !ld.afford(r.at, itemCost+len(r.When)) {
			return nil
		}
		ld.Place(r.at, append(path, i)...)
		placed[i] = r.Rule
	}
	return placed
}

// requestRules gives a proxy's rules up to its stats page.
func (p *proxy) requestRules() []rule {
	if p.mode == config.ModeTCP {
		return nil
	}
	return p.sequence(p.content, p.requestCounts, p.request, p.oldRequest, p.addRequest)
}

// redirectRules come after the proxy's own pages.
func (p *proxy) redirectRules() []rule {
	var when config.Condition
	if p.stats.enabled {
		when = config.Not(p.statsRequest())
	}
	for _, metrics := range p.metrics {
		when = config.All(when, config.Not(metrics.When))
	}
	return provided(when, p.redirects)
}

// responseRules gives a proxy's rules for the servers' responses.
func (p *proxy) responseRules() []rule {
	return provided("from_backend", p.sequence(p.captureRules[onResponse], p.response, p.oldResponse, p.addedLast))
}

func (p *proxy) monitorRules() []rule {
	if p.monitorURI == "" {
		return nil
	}
	asked := config.Test("target", "==", p.monitorURI)
	var rules []rule
	if len(p.monitorFails) > 0 {
		rules = append(rules, rule{config.Rule{When: config.All(asked, config.Any(p.monitorFails...)), Deny: http.StatusServiceUnavailable}, p.at})
	}
	ready := cmp.Or(p.pages[http.StatusOK], statusPage(http.StatusOK, "Service ready."))
	return append(rules, rule{config.Rule{When: asked, Reply: ready}, p.at})
}

func (p *proxy) idRules() []rule {
	if p.idFormat == "" {
		return nil
	}
	rules := []rule{{config.Rule{SetVar: &config.Header{Name: "unique_id", Value: p.idFormat}}, p.at}}
	if p.idHeader != "" {
		rules = append(rules, rule{config.Rule{AddHeader: &config.Header{Name: p.idHeader, Value: "{" + uniqueID + "}"}}, p.at})
	}
	return rules
}
