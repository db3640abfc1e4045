package rules

import (
	"bytes"

	"lb/internal/http1"
)

// cookieItems offers the value of each cookie with the name to found, until that says yes.
func (e *Env) cookieItems(h *head, name string, found test) bool {
	for i := range h.fields {
		if http1.EqualFold(h.fields[i].Name, "Cookie") && e.pairs(h.fields[i].Value, ";", name, found) {
			return true
		}
	}
	return false
}

// queryItems does so for the query's parameters, as sent.
func (e *Env) queryItems(h *head, name string, found test) bool {
	return e.pairs(bytes.TrimPrefix(h.query(), []byte("?")), "&;", name, found)
}

func (e *Env) pairs(text []byte, separators, name string, found test) bool {
	for len(text) > 0 {
		end := bytes.IndexAny(text, separators)
		if end < 0 {
			end = len(text)
		}
		key, value, ok := bytes.Cut(text[:end], []byte("="))
		if ok && string(bytes.TrimSpace(key)) == name && found(e, tail(bytes.TrimSpace(value), 0)) {
			return true
		}
		text = text[min(end+1, len(text)):]
	}
	return false
}
