package rules

import (
	"strings"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/http1"
)

// edit makes an action that changes the headers of this phase's message.
func (c *compiler) edit(change func(*Env, *http1.Fields)) action {
	if c.phase == expr.Response {
		return func(e *Env) Verdict {
			change(e, &e.Response.Fields)
			return next
		}
	}
	return func(e *Env) Verdict {
		change(e, &e.Request.Fields)
		e.look()
		return next
	}
}

func (c *compiler) isRequestHost(name string) bool {
	return c.phase == expr.Request && strings.EqualFold(name, "Host")
}

func (e *Env) setHost(host []byte) {
	e.Request.Set("Host", host)
	e.live.host = nil
}

func (c *compiler) setHeader(h *config.Header, replace bool) action {
	get, isHost := c.template(h.Value), c.isRequestHost(h.Name)
	return c.edit(func(e *Env, fields *http1.Fields) {
		switch value := get(e); {
		case len(value) == 0:
			if replace && !isHost {
				fields.Del(h.Name)
			}
		case isHost:
			e.setHost(value)
		case replace:
			fields.Set(h.Name, value)
		default:
			fields.Add(h.Name, value)
		}
	})
}

func (c *compiler) removeHeader(pattern string) action {
	pieces := strings.Split(pattern, "*")
	upgrade := c.phase == expr.Request && strings.EqualFold(pattern, "Upgrade") // the one hop-by-hop field that lb passes on
	unwanted := func(f *http1.Field) bool { return (upgrade || f.EndToEnd()) && fitsPieces(f.Name, pieces) }
	return c.edit(func(_ *Env, fields *http1.Fields) { fields.DelFunc(unwanted) })
}

// fitsPieces says whether a name is the pieces in order, with anything between them.
func fitsPieces(name []byte, pieces []string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return http1.EqualFold(name, pieces[0])
	}
	for i, piece := range pieces[:last] {
		for ; len(name) < len(piece) || !http1.EqualFold(name[:len(piece)], piece); name = name[1:] {
			if i == 0 || len(name) <= len(piece) {
				return false
			}
		}
		name = name[len(piece):]
	}
	return http1.EqualFold(name[max(0, len(name)-len(pieces[last])):], pieces[last])
}

func (c *compiler) replaceHeader(r *config.ReplaceHeader) action {
	// An nginx.conf has one of these in every location, and most never meet the header.
	regex := config.LazyRegexp(r.Match)
	get, isHost := c.template(r.With), c.isRequestHost(r.Name)
	matches := func(e *Env, value []byte) bool {
		ok := regex().Match(value)
		if ok {
			e.noteMatch(regex(), value, false)
		}
		return ok
	}
	return c.edit(func(e *Env, fields *http1.Fields) {
		if isHost {
			if matches(e, e.Request.Host) {
				e.setHost(get(e))
			}
			return
		}
		for i, f := range fields.List() {
			if http1.EqualFold(f.Name, r.Name) && matches(e, f.Value) {
				fields.SetValue(i, get(e))
			}
		}
	})
}
