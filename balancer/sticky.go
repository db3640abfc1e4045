package balancer

import (
	"bytes"
	"slices"

	"lb/config"
	"lb/internal/http1"
	"lb/pool"
)

// prefixMark parts a backend's token from the application's own value.
const prefixMark = '~'

// readStickyCookie pins the request to the backend that its cookie names, and
// takes out what the backend is not meant to see.
func (x *exchange) readStickyCookie() {
	cookie, r := x.pool.Cookie, x.request
	for i, field := range r.List() {
		if !http1.EqualFold(field.Name, "Cookie") {
			continue
		}
		pairs := bytes.Split(field.Value, []byte{';'})
		for j, pair := range pairs {
			value, ok := cookieValue(pair, cookie.Name)
			if !ok {
				continue
			}
			switch token, own, marked := bytes.Cut(value, []byte{prefixMark}); {
			case cookie.Mode == config.CookiePrefix && !marked:
				continue
			case cookie.Mode == config.CookiePrefix:
				value, pairs[j] = token, slices.Concat(pair[:bytes.IndexByte(pair, '=')+1], own)
			case cookie.Mode == config.CookieInsert && cookie.Indirect:
				pairs = slices.Delete(pairs, j, j+1)
			}
			x.ticket.Pin = string(value)
			if r.SetValue(i, bytes.TrimSpace(bytes.Join(pairs, []byte{';'}))); len(pairs) == 0 {
				r.DelFunc(func(f *http1.Field) bool { return len(f.Value) == 0 && http1.EqualFold(f.Name, "Cookie") })
			}
			return
		}
	}
}

// writeStickyCookie tells the client which backend answered.
func (x *exchange) writeStickyCookie(r *http1.Response, backend *pool.Backend) {
	cookie, token := x.pool.Cookie, backend.Token()
	switch {
	case token == "":
		return
	case cookie.Mode != config.CookieInsert:
		markCookie(r, cookie, token)
		return
	case x.ticket.Pin == token:
		return
	}
	line := append(append(append(x.worker.scratch[:0], cookie.Name...), '='), token...)
	if cookie.Attributes != "" {
		line = append(append(line, "; "...), cookie.Attributes...)
	}
	if r.Add("Set-Cookie", line); cookie.NoCache {
		r.Add("Cache-Control", []byte("private"))
	}
}

// markCookie puts the token before, or in place of, the value of a cookie that the backend sets.
func markCookie(r *http1.Response, cookie *config.StickyCookie, token string) {
	for i, field := range r.List() {
		if !http1.EqualFold(field.Name, "Set-Cookie") {
			continue
		}
		pair, _, _ := bytes.Cut(field.Value, []byte{';'})
		if value, ok := cookieValue(pair, cookie.Name); ok {
			line := []byte(cookie.Name + "=" + token)
			if cookie.Mode == config.CookiePrefix {
				line = append(append(line, prefixMark), value...)
			}
			r.SetValue(i, append(line, field.Value[len(pair):]...))
		}
	}
}

func cookieValue(pair []byte, name string) ([]byte, bool) {
	key, value, ok := bytes.Cut(pair, []byte{'='})
	return bytes.TrimSpace(value), ok && string(bytes.TrimSpace(key)) == name
}
