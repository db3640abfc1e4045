package rules

import (
	"cmp"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/urlpath"
)

const plainText = "text/plain; charset=utf-8"

// start begins an answer of lb's own.
func (e *Env) start(status int) {
	e.Response.Start(status)
	e.Status, e.Body, e.FromBackend = status, nil, false
}

func (e *Env) setStatus(status int) {
	r := e.Response
	hadBody, switching := r.MayHaveBody(), r.Status == http.StatusSwitchingProtocols
	e.Status, r.Status, r.Reason = status, status, r.Keep(e.text(http.StatusText(status)))
	if switching || r.MayHaveBody() != hadBody { // what follows the backend's head no longer fits it
		r.Del("Content-Length")
		e.Body, e.FromBackend = nil, false
	}
}

// refuse answers with an error, which an error page may replace.
func (e *Env) refuse(status int, cause string) Verdict {
	e.Error, e.fixed = cause, false
	if e.Response == nil { // a connection rule
		return Drop
	}
	e.start(status)
	if status >= http.StatusBadRequest {
		e.Response.Set("Content-Type", e.text(plainText))
		line := append(strconv.AppendInt(e.scratch, int64(status), 10), ' ')
		e.Body = e.keep(e.push(append(append(append(append(line, e.Response.Reason...), ": "...), cause...), '\n')))
	}
	return Answer
}

func (c *compiler) redirect(r *config.Redirect) action {
	to := c.url(r.To, urlpath.URL)
	return func(e *Env) Verdict {
		location := to(e)
		e.start(r.Status)
		e.Response.Set("Location", location)
		e.fixed = true
		return Answer
	}
}

func (c *compiler) reply(r *config.Reply) action {
	write := c.page(r)
	return func(e *Env) Verdict {
		write(e, cmp.Or(r.Status, http.StatusOK), true)
		return Answer
	}
}

// page writes a reply. Unless fresh, it keeps the headers that the response has, such as Retry-After.
type page func(e *Env, status int, fresh bool)

func (c *compiler) page(r *config.Reply) page {
	contentType := r.ContentType
	headers := make([]getter, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = c.template(h.Value)
		if strings.EqualFold(h.Name, "Content-Type") {
			contentType, headers[i] = string(h.Value), constant("")
		}
	}
	if contentType == "" && (r.Body != "" || r.File != "") {
		contentType = cmp.Or(mime.TypeByExtension(filepath.Ext(r.File)), plainText)
	}
	body := c.body(r, contentType)
	return func(e *Env, status int, fresh bool) {
		// The templates may read the response that this one replaces.
		text := body(e)
		var few [8][]byte
		values := few[:0]
		for _, get := range headers {
			values = append(values, get(e))
		}
		if fresh {
			e.start(status)
		} else {
			e.setStatus(status)
			e.Response.Del("Content-Type")
			for _, h := range r.Headers {
				e.Response.Del(h.Name)
			}
		}
		if contentType != "" {
			e.Response.Add("Content-Type", e.text(contentType))
		}
		for i, value := range values {
			if len(value) > 0 {
				e.Response.Add(r.Headers[i].Name, value)
			}
		}
		e.Body, e.fixed = text, true
	}
}

// body compiles a reply's body, in which a client's text must stay text.
func (c *compiler) body(r *config.Reply, contentType string) getter {
	if r.File != "" {
		data, err := os.ReadFile(r.File)
		c.failed(err)
		return constant(string(data))
	}
	parsed, compile := c.parse(r.Body), c.value
	switch kind := strings.ToLower(contentType); {
	case strings.Contains(kind, "html") || strings.Contains(kind, "xml"):
		compile = func(v *expr.Value) getter { return filtered(c.value(v), escapeHTML) }
	case strings.Contains(kind, "json"):
		compile = func(v *expr.Value) getter { return filtered(c.value(v), escapeJSON) }
	}
	if len(parsed.Values()) == 0 {
		return c.join(parsed, compile)
	}
	return filtered(c.join(parsed, compile), (*Env).keep)
}

type errorPage struct {
	write     page
	status    int
	intercept bool
}

func (c *compiler) errorPages(list []config.ErrorPage) map[int]errorPage {
	c.phase = expr.Response
	var pages map[int]errorPage
	for i := range list {
		write := c.page(&list[i].Reply)
		for _, status := range list[i].Status {
			if pages == nil {
				pages = map[int]errorPage{}
			}
			if _, taken := pages[status]; !taken {
				pages[status] = errorPage{write, cmp.Or(list[i].Reply.Status, status), list[i].Intercept}
			}
		}
	}
	return pages
}

// showErrorPage replaces the response if there is a page for it.
func (e *Env) showErrorPage() {
	if e.fixed {
		return
	}
	for _, s := range e.scopes() {
		if s == nil || s.pages == nil {
			continue
		}
		if p, ok := s.pages[e.Status]; ok && (p.intercept || !e.FromBackend) {
			p.write(e, p.status, e.FromBackend)
			return
		}
	}
}
