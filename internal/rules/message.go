package rules

import (
	"bytes"
	"slices"
	"strings"

	"lb/internal/expr"
	"lb/internal/http1"
	"lb/internal/urlpath"
)

// test says whether a value, which is never missing, fits.
type test func(e *Env, value []byte) bool

func anything(*Env, []byte) bool { return true }

// view returns the request that v reads. Once the request has been sent, that
// is the copy of the original, which must then include the header that v needs.
func (c *compiler) view(v *expr.Value, header string) func(*Env) *head {
	if !v.Original && c.phase <= expr.Request {
		return func(e *Env) *head { return &e.live }
	}
	c.table.remembers = true
	c.table.requestHeaders = withName(c.table.requestHeaders, header)
	return func(e *Env) *head { return &e.original }
}

func withName(names []string, name string) []string {
	if name = strings.ToLower(name); name == "" || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// fields returns the headers among which v is found.
func (c *compiler) fields(v *expr.Value) func(*Env) []http1.Field {
	if v.Phase == expr.Request {
		view := c.view(v, v.Key)
		return func(e *Env) []http1.Field { return view(e).fields }
	}
	if c.phase == expr.End {
		c.table.responseHeaders = withName(c.table.responseHeaders, v.Key)
	}
	return func(e *Env) []http1.Field {
		if e.logged || e.Status == 0 {
			return e.sent
		}
		return e.Response.List()
	}
}

// isHost says that v reads the Host header, which an absolute target overrides.
func isHost(v *expr.Value) bool {
	return strings.HasPrefix(v.Name, "header") && strings.EqualFold(v.Key, "Host")
}

func (c *compiler) messageValue(v *expr.Value) getter {
	name, key := strings.TrimPrefix(v.Name, "response_"), v.Key
	if strings.HasPrefix(name, "header") && !isHost(v) {
		return c.headerValue(name, v)
	}
	view := c.view(v, map[string]string{"cookie": "Cookie", "cookie_item": "Cookie", "user": "Authorization"}[name])
	switch name {
	case "method":
		return func(e *Env) []byte { return view(e).method }
	case "protocol":
		return func(e *Env) []byte {
			if e.HTTP2 {
				return e.text("HTTP/2.0")
			}
			return e.text([]string{"HTTP/1.0", "HTTP/1.1"}[min(view(e).minor, 1)])
		}
	case "host":
		return func(e *Env) []byte { return e.host(view(e)) }
	case "header", "header_item", "headers":
		return func(e *Env) []byte { return view(e).authority }
	case "path":
		return func(e *Env) []byte { return e.path(view(e)) }
	case "raw_path":
		return func(e *Env) []byte { return view(e).rawPath() }
	case "target":
		return func(e *Env) []byte { return view(e).target }
	case "query_string":
		return func(e *Env) []byte { return view(e).queryString() }
	case "raw_query", "query_item":
		return func(e *Env) []byte { return e.parameters(view(e), key, anything) }
	case "query":
		return filtered(func(e *Env) []byte { return e.parameters(view(e), key, anything) }, decode)
	case "cookie", "cookie_item":
		return func(e *Env) []byte { return e.cookies(view(e), key, anything) }
	case "user":
		return func(e *Env) []byte {
			user, _ := e.credentials(view(e))
			return user
		}
	}
	panic("rules: no way to read " + v.Name)
}

func decode(e *Env, v []byte) []byte { return e.push(urlpath.Decode(e.scratch, v)) }

func (c *compiler) headerValue(kind string, v *expr.Value) getter {
	fields, name := c.fields(v), v.Key
	if kind == "header" {
		return func(e *Env) []byte { return firstField(fields(e), name) }
	}
	joined := func(e *Env) []byte {
		list, start, found := fields(e), len(e.scratch), false
		for i := range list {
			if http1.EqualFold(list[i].Name, name) {
				if found {
					e.scratch = append(e.scratch, ", "...)
				}
				e.scratch, found = append(e.scratch, list[i].Value...), true
			}
		}
		if !found {
			return nil
		}
		return tail(e.scratch, start)
	}
	if kind == "headers" {
		return joined
	}
	return filtered(joined, item(-1))
}

// anyOf compiles a test of a value that a message may have several times, so that
// a second line cannot hide the first. It returns nil for other values.
func (c *compiler) anyOf(v *expr.Value, fits test) condition {
	name, key := strings.TrimPrefix(v.Name, "response_"), v.Key
	switch {
	case isHost(v):
		return nil
	case name == "query":
		view := c.view(v, "")
		decoded := func(e *Env, raw []byte) bool { return fits(e, decode(e, raw)) }
		return func(e *Env) bool { return e.parameters(view(e), key, decoded) != nil }
	case name == "query_item":
		view := c.view(v, "")
		return func(e *Env) bool { return e.pairs(view(e).queryString(), "&;", key, fits) != nil }
	case name == "cookie_item":
		view := c.view(v, "Cookie")
		return func(e *Env) bool { return e.cookies(view(e), key, fits) != nil }
	case name == "header_item":
		whole := fits
		fits = func(e *Env, line []byte) bool {
			for piece := range bytes.SplitSeq(line, []byte(",")) {
				if whole(e, tail(bytes.TrimSpace(piece), 0)) {
					return true
				}
			}
			return false
		}
	case name != "header":
		return nil
	}
	fields := c.fields(v)
	return func(e *Env) bool {
		list := fields(e)
		for i := range list {
			if http1.EqualFold(list[i].Name, key) && fits(e, list[i].Value) {
				return true
			}
		}
		return false
	}
}
