package config

import (
	"maps"
	"reflect"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lb/internal/expr"
)

// Actions lists the keys of the actions that a rule has. A valid rule has one.
func (u *Rule) Actions() []string {
	var keys []string
	v := reflect.ValueOf(u).Elem()
	for _, f := range fieldsOf(v.Type()) {
		if f.key != "when" && !v.FieldByIndex(f.index).IsZero() {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// ruleList is a place for rules, with the actions that make sense there.
type ruleList struct {
	key     string
	phase   expr.Phase
	actions []string
}

var (
	anyRules        = []string{"set_var", "count", "close", "stop"}
	messageRules    = slices.Concat(anyRules, []string{"set_header", "add_header", "remove_header", "replace_header", "deny", "redirect", "reply"})
	poolRequestList = ruleList{"request", expr.Request, slices.Concat(messageRules,
		[]string{"set_path", "set_target", "set_method", "rate_limit", "concurrency_limit", "basic_auth"})}
	requestList      = ruleList{"request", expr.Request, slices.Concat(poolRequestList.actions, []string{"pool"})}
	routeRequestList = ruleList{"request", expr.Request, slices.Concat(requestList.actions, []string{"reroute"})}
	responseList     = ruleList{"response", expr.Response, slices.Concat(messageRules, []string{"set_status"})}
	connectionList   = ruleList{"connection", expr.Connection, slices.Concat(anyRules, []string{"pool", "rate_limit", "concurrency_limit"})}
)

func (r report) rules(list ruleList, rules []Rule) {
	for i := range rules {
		r.at(list.key, strconv.Itoa(i)).rule(list, &rules[i])
	}
}

func (r report) rule(list ruleList, u *Rule) {
	r.condition("when", u.When, list.phase)
	actions := u.Actions()
	switch {
	case len(actions) == 0:
		r.errorf("", "has no action; choose from %s", strings.Join(list.actions, ", "))
		return
	case len(actions) > 1:
		r.errorf(actions[1], "a rule has one action, and this one has %s; give each a rule of its own", strings.Join(actions, " and "))
		return
	}
	key := actions[0]
	if !slices.Contains(list.actions, key) {
		r.errorf(key, "does not work in these %s rules", list.key)
		return
	}
	r.template(key, u.SetPath+u.SetTarget+u.SetMethod+u.Pool, list.phase)
	if u.Pool != "" && !strings.Contains(string(u.Pool), "{") {
		r.pool(key, string(u.Pool))
	}
	r.header(key, u.SetHeader, list.phase)
	r.header(key, u.AddHeader, list.phase)
	r.reply(key, u.Reply, list.phase)
	switch {
	case u.RemoveHeader != "":
		r.headerName(key, u.RemoveHeader)
	case u.ReplaceHeader != nil:
		r.header(key, &Header{u.ReplaceHeader.Name, u.ReplaceHeader.With}, list.phase)
		if _, err := syntax.Parse(u.ReplaceHeader.Match, syntax.Perl); err != nil {
			r.errorf(key+".match", "%v", err)
		}
	case u.SetVar != nil:
		r.template(key, u.SetVar.Value, list.phase)
	case u.Redirect != nil:
		r.template(key, u.Redirect.To, list.phase)
	case u.Count != nil:
		named(r, key, "counter", u.Count.Counter, r.config.Counters)
		r.key(key+".by", u.Count.By, list.phase)
	case u.RateLimit != nil && u.RateLimit.Queue > 0 && list.phase == expr.Connection:
		r.errorf(key+".queue", "connections cannot be queued")
	}
}

// ownHeaders describe one connection or frame a body, so lb writes them itself.
var ownHeaders = []string{
	"connection", "content-length", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
	"te", "transfer-encoding", "upgrade",
}

// IsOwnHeader says whether lb writes a header itself, so that no rule can set it.
func IsOwnHeader(name string) bool { return slices.Contains(ownHeaders, strings.ToLower(name)) }

func (r report) header(key string, h *Header, phase expr.Phase) {
	if h == nil {
		return
	}
	r.headerName(key, h.Name)
	if IsOwnHeader(h.Name) {
		r.errorf(key, "lb writes %s itself, and WebSockets and keep-alive need no rule; remove this one", h.Name)
	}
	r.template(key, h.Value, phase)
}

func (r report) headerName(key, name string) {
	if !httpguts.ValidHeaderFieldName(name) {
		r.errorf(key, "%q is no header name", name)
	}
}

func (r report) reply(key string, reply *Reply, phase expr.Phase) {
	if reply == nil {
		return
	}
	if reply.Body != "" && reply.File != "" {
		r.errorf(key+".file", "a reply has a body or a file, not both")
	}
	r.template(key+".body", reply.Body, phase)
	for i := range reply.Headers {
		r.header(key+".headers."+strconv.Itoa(i), &reply.Headers[i], phase)
	}
}

func (d *Redirect) validate(r report) {
	if d.To == "" {
		r.errorf("to", "is needed")
	} else if status, err := strconv.Atoi(string(d.To)); err == nil && status/100 == 3 {
		r.errorf("to", `%d is no location; write { to = "/new", status = %[1]d }`, status)
	}
	if !slices.Contains([]int{301, 302, 303, 307, 308}, d.Status) {
		r.errorf("status", "must be 301, 302, 303, 307 or 308")
	}
}

func (p *ErrorPage) validate(r report) {
	if len(p.Status) == 0 {
		r.errorf("status", "must list the errors to replace, such as [502, 503]")
	}
	r.reply("reply", &p.Reply, expr.Response)
}

func (l *Listener) validateRules(r report) {
	r.rules(connectionList, l.Connection)
	r.rules(requestList, l.Request)
	r.rules(responseList, l.Response)
	if l.Mode == ModeTCP && len(l.Request)+len(l.Response)+len(l.ErrorPages) > 0 {
		r.errorf("mode", "a TCP listener sees no requests; it can have only connection rules")
	}
}

func (c *Config) validatePoolRules(r report) {
	for _, name := range slices.Sorted(maps.Keys(c.Pools)) {
		r, pool := r.at("pool", name), c.Pools[name]
		r.rules(poolRequestList, pool.Request)
		r.rules(responseList, pool.Response)
		if pool.Hash != "" {
			r.key("hash", pool.Hash, expr.Request)
		}
	}
}
