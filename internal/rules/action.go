package rules

import (
	"fmt"

	"golang.org/x/net/http/httpguts"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/urlpath"
)

// action does a rule's work. One that returns Wait is run again.
type action func(*Env) Verdict

type rule struct {
	when     condition
	do       action
	describe func() string // nil for one that the config did not ask for
}

var listNames = map[expr.Phase]string{expr.Connection: "connection", expr.Request: "request", expr.Response: "response"}

func (c *compiler) rules(phase expr.Phase, list []config.Rule) (compiled []rule) {
	c.phase = phase
	owner := c.scope.name
	for i := range list {
		u := &list[i]
		compiled = append(compiled, rule{c.condition(u.When), c.action(u), func() string {
			text := fmt.Sprintf("%s, %s rule %d: %s", owner, listNames[phase], i+1, u.Actions()[0])
			if u.When != "" {
				text += fmt.Sprintf(", since %.200s", u.When)
			}
			return text
		}})
	}
	return compiled
}

// run goes on through a list from e.step. It returns next at the list's end.
func (e *Env) run(list []rule) Verdict {
	for ; e.step < len(list); e.step++ {
		u := &list[e.step]
		e.scratch = e.scratch[:0]
		applies := u.when == nil || u.when(e)
		if e.checking {
			return Wait
		}
		if !applies {
			continue
		}
		verdict := u.do(e)
		if verdict == Wait {
			return Wait
		}
		if e.Trace != nil && u.describe != nil {
			e.Trace(u.describe())
		}
		switch {
		case verdict == stop:
			e.step = len(list)
		case verdict != next:
			e.step = 0
			return verdict
		case e.Until > e.now: // a rate limit has put the request in its queue
			e.step++
			return Wait
		}
	}
	e.step = 0
	return next
}

func always(verdict Verdict) action { return func(*Env) Verdict { return verdict } }

// with makes the action that does something with a value and goes on.
func with(get getter, do func(e *Env, value []byte)) action {
	return func(e *Env) Verdict {
		do(e, get(e))
		return next
	}
}

func (c *compiler) action(u *config.Rule) action {
	switch {
	case u.SetHeader != nil:
		return c.setHeader(u.SetHeader, true)
	case u.AddHeader != nil:
		return c.setHeader(u.AddHeader, false)
	case u.RemoveHeader != "":
		return c.removeHeader(u.RemoveHeader)
	case u.ReplaceHeader != nil:
		return c.replaceHeader(u.ReplaceHeader)
	case u.SetPath != "":
		return with(c.url(u.SetPath, urlpath.RawPath), func(e *Env, path []byte) { e.setTarget(path, e.live.query()) })
	case u.SetTarget != "":
		return with(c.url(u.SetTarget, urlpath.Target), func(e *Env, target []byte) { e.setTarget(target, nil) })
	case u.SetMethod != "":
		return with(c.template(u.SetMethod), (*Env).setMethod)
	case u.SetStatus != 0:
		return func(e *Env) Verdict {
			e.setStatus(u.SetStatus)
			return next
		}
	case u.SetVar != nil:
		return with(c.template(u.SetVar.Value), func(e *Env, value []byte) { e.setVariable(u.SetVar.Name, value) })
	case u.Pool != "":
		pools := c.table.pools
		return with(c.template(u.Pool), func(e *Env, name []byte) {
			if pool := pools[string(name)]; pool != nil {
				e.chosen = pool
			}
		})
	case u.RateLimit != nil:
		return c.rateLimit(u.RateLimit)
	case u.ConcurrencyLimit != nil:
		return c.concurrencyLimit(u.ConcurrencyLimit)
	case u.Count != nil:
		return c.count(u.Count)
	case u.BasicAuth != nil:
		return c.basicAuth(u.BasicAuth)
	case u.Deny != 0:
		return func(e *Env) Verdict { return e.refuse(u.Deny, "denied by a rule") }
	case u.Redirect != nil:
		return c.redirect(u.Redirect)
	case u.Reply != nil:
		return c.reply(u.Reply)
	case u.Close:
		return func(e *Env) Verdict {
			e.Error = "closed by a rule"
			return Drop
		}
	case u.Reroute:
		return always(reroute)
	default:
		return always(stop)
	}
}

func (e *Env) setTarget(path, query []byte) {
	target := e.scratch
	if len(path) == 0 || path[0] != '/' {
		target = append(target, '/')
	}
	e.Request.Target = e.Request.Keep(e.push(append(append(target, path...), query...)))
	e.live.path, e.live.ambiguous = nil, false
	e.look()
}

// setMethod ignores a change that would break the request line, or alter whether the response has a body.
func (e *Env) setMethod(method []byte) {
	if name := string(method); httpguts.ValidHeaderFieldName(name) && name != "CONNECT" && name != "HEAD" && !e.Request.IsHead() {
		e.Request.Method = e.Request.Keep(method)
		e.look()
	}
}
