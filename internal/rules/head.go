package rules

import (
	"bytes"
	"encoding/base64"

	"lb/internal/http1"
	"lb/internal/urlpath"
)

// head is a view of a request, as it is or as it came.
type head struct {
	method, target, authority []byte
	fields                    []http1.Field
	minor                     int

	path, host []byte // worked out on first use
	ambiguous  bool   // servers differ on what the path means, and something has read it
}

// look brings the live view up to date with the request.
func (e *Env) look() {
	r, h := e.Request, &e.live
	h.method, h.target, h.authority, h.fields, h.minor = r.Method, r.Target, r.Host, r.List(), r.Minor
}

// remember copies the request line and the named headers.
func (e *Env) remember(names []string) {
	from, to := &e.live, &e.original
	to.method, to.target, to.authority = e.keep(from.method), e.keep(from.target), e.keep(from.authority)
	to.minor = from.minor
	to.fields = e.keepFields(to.fields, from.fields, names)
}

func (e *Env) keepFields(dst, fields []http1.Field, names []string) []http1.Field {
	for _, name := range names {
		for i := range fields {
			if f := &fields[i]; http1.EqualFold(f.Name, name) {
				dst = append(dst, http1.Field{Name: e.keep(f.Name), Value: e.keep(f.Value)})
			}
		}
	}
	return dst
}

func (h *head) rawPath() []byte {
	if i := bytes.IndexByte(h.target, '?'); i >= 0 {
		return h.target[:i]
	}
	return h.target
}

// query returns the query with its question mark.
func (h *head) query() []byte { return h.target[len(h.rawPath()):] }

// queryString returns the query without it, or nil if there is none.
func (h *head) queryString() []byte {
	_, query, _ := bytes.Cut(h.target, []byte("?"))
	return query
}

func (e *Env) path(h *head) []byte {
	if h.path == nil {
		if h.path = h.rawPath(); !urlpath.IsNormal(h.path) {
			start := len(e.kept)
			e.kept, h.ambiguous = urlpath.Normalise(e.kept, h.path)
			h.path = tail(e.kept, start)
		}
	}
	return h.path
}

func (e *Env) host(h *head) []byte {
	if h.host != nil || len(h.authority) == 0 {
		return h.host
	}
	host := h.authority
	if colon := bytes.LastIndexByte(host, ':'); colon >= 0 && host[len(host)-1] != ']' {
		host = host[:colon]
	}
	host = bytes.TrimSuffix(host, []byte("."))
	for _, c := range host {
		if c >= 'A' && c <= 'Z' {
			host = shiftCase(e.keep(host), 'A', 'a')
			break
		}
	}
	h.host = host
	return host
}

// shiftCase changes the case of ASCII letters in place.
func shiftCase(text []byte, from, to byte) []byte {
	for i, c := range text {
		if c-from < 26 {
			text[i] = c - from + to
		}
	}
	return text
}

func firstField(fields []http1.Field, name string) []byte {
	for i := range fields {
		if http1.EqualFold(fields[i].Name, name) {
			return fields[i].Value
		}
	}
	return nil
}

// credentials returns the user and password of a Basic Authorization header.
func (e *Env) credentials(h *head) (user, secret []byte) {
	scheme, encoded, _ := bytes.Cut(firstField(h.fields, "Authorization"), []byte(" "))
	if !http1.EqualFold(scheme, "Basic") {
		return nil, nil
	}
	grown, err := base64.StdEncoding.AppendDecode(e.scratch, bytes.TrimSpace(encoded))
	user, secret, ok := bytes.Cut(e.push(grown), []byte(":"))
	if err != nil || !ok {
		return nil, nil
	}
	return user, secret
}
