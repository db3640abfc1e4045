package nginx

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lb/config"
)

func accessKeywords() []keyword {
	limit := func(s *site, st *statement) { s.limits = append(s.limits, st) }
	const guardedBlocks = inWeb | inLimitExcept
	return []keyword{
		{names: "allow deny", in: guardedBlocks | inStreams, args: one, apply: func(s *site, st *statement) { s.access = append(s.access, st) }},
		{names: "satisfy", in: inWeb, args: one, apply: func(s *site, st *statement) { s.satisfyAny = st.choice("all", "any") == "any" }},
		{names: "auth_basic", in: guardedBlocks, args: one, apply: func(s *site, st *statement) { s.realm = st }},
		{names: "auth_basic_user_file", class: differs, in: guardedBlocks, args: one, note: "lb reads it at each load, so reload after you add or remove a user",
			apply: func(s *site, st *statement) { s.userFile = st }},
		{names: "internal", in: inLocation, note: "reached by `rewrite` and `error_page`, not by a backend's `X-Accel-Redirect`",
			apply: func(s *site, st *statement) { s.internal = st }},
		{names: "limit_req_zone", in: inHTTP, args: arity{3, 4}, declare: (*namespace).declareZone},
		{names: "limit_conn_zone", in: inHTTP | inStream, args: two, declare: (*namespace).declareZone},
		{names: "limit_req", in: inWeb, args: arity{1, 3}, apply: limit},
		{names: "limit_conn", in: inProxies, args: two, apply: limit},
		{names: "limit_req_status", in: inWeb, args: one, apply: func(s *site, st *statement) { s.requestStatus = st.number(st.args[0], 400, 599) }},
		{names: "limit_conn_status", in: inWeb, args: one, apply: func(s *site, st *statement) { s.connectionStatus = st.number(st.args[0], 400, 599) }},
		{names: "limit_req_dry_run", in: inWeb, args: one, apply: func(s *site, st *statement) { s.dryRequests = st.on() }},
		{names: "limit_conn_dry_run", in: inProxies, args: one, apply: func(s *site, st *statement) { s.dryConnections = st.on() }},
	}
}

// zone is a limit_req_zone or a limit_conn_zone.
type zone struct {
	*statement
	rate int
	per  time.Duration
}

func (n *namespace) declareZone(st *statement) {
	z := &zone{statement: st, rate: 1, per: time.Second}
	st.parameters(st.args[1:], parameters{
		"sync": nil,
		"zone": func(v string) {
			name, _, _ := strings.Cut(v, ":")
			n.zones[name] = z
		},
		"rate": func(v string) {
			count, perMinute := strings.CutSuffix(strings.TrimSuffix(v, "r/s"), "r/m")
			if z.rate = st.number(count, 1, many); perMinute {
				z.per = time.Minute
			}
		},
	})
}

func (s *site) limitRules() (rules []config.Rule) {
	for _, st := range slices.Concat(named(s.limits, "limit_req"), named(s.limits, "limit_conn")) {
		name, burst, undelayed := st.args[0], 0, 0
		if st.name == "limit_req" {
			st.parameters(st.args, parameters{
				"zone": func(v string) { name = v }, "burst": func(v string) { burst = st.count(v) },
				"delay": func(v string) { undelayed = st.count(v) }, "nodelay": func(string) { undelayed = many },
			})
		}
		z := s.zones[name]
		switch {
		case z == nil && (s.incomplete || s.fragment && s.SyntaxOnly):
			st.differs("zone %q must be in a file that is absent here, so this limit is left out", name)
			continue
		case z == nil || z.name != st.name+"_zone":
			st.unknown("zone", name, sortedKeys(s.zones)...)
			continue
		}
		var rule config.Rule
		key := s.key(z.statement, z.args[0])
		if t := s.template(z.statement, z.args[0]); t != s.remoteAddr() && strings.Contains(string(t), "{") {
			rule.When = config.Test(subject(t), "!=", "") // an empty key is not limited
		}
		switch undelayed = min(undelayed, burst); {
		case st.name == "limit_req" && !s.dryRequests:
			rule.RateLimit = &config.RateLimit{
				Name: name, Rate: float64(z.rate), Per: z.per, Burst: undelayed + 1, Queue: burst - undelayed, By: key, Status: s.requestStatus,
			}
		case st.name == "limit_conn" && !s.dryConnections:
			rule.ConcurrencyLimit = &config.ConcurrencyLimit{Name: name, Max: st.number(st.args[1], 1, 65535), By: key, Status: s.connectionStatus}
		default:
			continue
		}
		rules = append(rules, rule)
	}
	return rules
}

// firstMatchIs returns the condition that the first allow or deny that covers the client is of this kind.
// It is "false" if none can be, and empty if one always is.
func (s *site) firstMatchIs(kind string) config.Condition {
	result := config.Condition("false")
	for end := len(s.access); end > 0; {
		name, everyone := s.access[end-1].name, false
		var ranges []string
		var covers []config.Condition
		for ; end > 0 && s.access[end-1].name == name; end-- {
			switch st := s.access[end-1]; st.args[0] {
			case "all":
				everyone = true
			case "unix:":
				covers = append(covers, "not client")
			default:
				ranges = append(ranges, st.prefix(st.args[0]).String())
			}
		}
		if slices.Reverse(ranges); len(ranges) > 0 {
			covers = append(covers, config.Test(s.client, "in", ranges...))
		}
		switch covered := config.Any(covers...); {
		case everyone && name == kind:
			result = ""
		case everyone:
			result = "false"
		case result == "false" && name == kind:
			result = covered
		case result == "false":
		case name == kind:
			result = config.Any(covered, result)
		default:
			result = config.All(config.Not(covered), result)
		}
		if !s.spend(s.scope.at, len(result)/100) {
			break
		}
	}
	return result
}

// accessRules also reports whether they let no request pass.
func (s *site) accessRules() (rules []config.Rule, closed bool) {
	auth := s.basicAuth()
	if auth != nil && s.satisfyAny {
		return []config.Rule{{When: config.Not(s.firstMatchIs("allow")), BasicAuth: auth}}, false
	}
	denied := s.firstMatchIs("deny")
	if denied != "false" {
		rules = append(rules, config.Rule{When: denied, Deny: http.StatusForbidden})
	}
	if auth != nil {
		rules = append(rules, config.Rule{BasicAuth: auth})
	}
	return rules, denied == ""
}

func (s *site) basicAuth() *config.BasicAuth {
	if s.realm == nil || s.userFile == nil || s.realm.args[0] == "off" {
		return nil
	}
	for _, st := range []*statement{s.realm, s.userFile} {
		if reference().MatchString(st.args[0]) {
			st.failf("lb takes no variable here")
		}
	}
	file := s.Path(s.userFile.args[0])
	if _, err := os.Stat(file); err != nil && !s.SyntaxOnly {
		s.userFile.failf("%v", err)
	}
	name := store(s.loader, &s.Config.Users, strings.Trim(notInName().ReplaceAllString(filepath.Base(file), "_"), "._")+"_users", &config.Users{File: file})
	s.Place(s.userFile.at, "users", name)
	return &config.BasicAuth{Users: name, Realm: s.realm.args[0]}
}
