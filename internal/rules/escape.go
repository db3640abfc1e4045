package rules

import (
	"encoding/json"
	"fmt"
	"html"
)

// plainBytes need no escape in a log line or a JSON string.
var plainBytes = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

func isPlain(text []byte) bool {
	for _, c := range text {
		if !plainBytes[c] {
			return false
		}
	}
	return true
}

func escapeHTML(e *Env, v []byte) []byte { return e.text(html.EscapeString(string(v))) }

func escapeJSON(_ *Env, v []byte) []byte {
	if isPlain(v) {
		return v
	}
	quoted, _ := json.Marshal(string(v)) // a string always has an encoding
	return quoted[1 : len(quoted)-1]
}

func escapeText(e *Env, v []byte) []byte {
	if isPlain(v) {
		return v
	}
	out := e.scratch
	for _, c := range v {
		if plainBytes[c] {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, `\x%02X`, c)
		}
	}
	return e.push(out)
}
