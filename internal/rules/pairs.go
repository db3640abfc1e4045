package rules

import (
	"bytes"

	"lb/internal/http1"
	"lb/internal/urlpath"
)

// Each of these offers the values that have a name to found, and returns the first that it takes, or nil.

func (e *Env) cookies(h *head, name string, found test) []byte {
	for i := range h.fields {
		if !http1.EqualFold(h.fields[i].Name, "Cookie") {
			continue
		}
		if value := e.pairs(h.fields[i].Value, ";", name, found); value != nil {
			return value
		}
	}
	return nil
}

// parameters decodes the query's names, but not its values.
func (e *Env) parameters(h *head, name string, found test) []byte {
	for pair := range bytes.SplitSeq(h.queryString(), []byte("&")) {
		key, value, _ := bytes.Cut(pair, []byte("="))
		mark := len(e.scratch)
		same := string(e.push(urlpath.Decode(e.scratch, key))) == name
		e.scratch = e.scratch[:mark]
		if value = tail(value, 0); same && found(e, value) {
			return value
		}
	}
	return nil
}

func (e *Env) pairs(text []byte, separators, name string, found test) []byte {
	for len(text) > 0 {
		end := bytes.IndexAny(text, separators)
		if end < 0 {
			end = len(text)
		}
		key, value, ok := bytes.Cut(text[:end], []byte("="))
		if value = tail(bytes.TrimSpace(value), 0); ok && string(bytes.TrimSpace(key)) == name && found(e, value) {
			return value
		}
		text = text[min(end+1, len(text)):]
	}
	return nil
}
