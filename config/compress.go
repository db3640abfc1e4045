package config

import (
	"strconv"
	"strings"
)

// Compress compresses responses for the clients that accept it. A route's
// section replaces its pool's, and a pool's replaces the listener's.
type Compress struct {
	// Encodings are offered in this order.
	Encodings []Encoding `toml:"encodings" default:"gzip"`
	// Level trades time for size, from 1 (fastest) to 9 (smallest).
	Level int `toml:"level" default:"4" min:"1" max:"9"`
	// Types are the media types to compress. One `*` stands for any text, as in `text/*`, `*+json` or `*`.
	Types []string `toml:"types" default:"text/*,application/json,application/javascript,application/xml,application/wasm,*+json,*+xml"`
	// MinSize leaves a body alone when its Content-Length is less.
	MinSize Size `toml:"min_size" default:"1KiB"`
}

func (c *Compress) validate(r report) {
	if len(c.Encodings) == 0 {
		r.errorf("encodings", "needs at least one; to compress nothing, remove the section")
	}
	for i, pattern := range c.Types {
		c.Types[i] = strings.ToLower(strings.TrimSpace(pattern))
		if c.Types[i] == "*/*" {
			c.Types[i] = "*"
		}
		if strings.Count(c.Types[i], "*") > 1 || !strings.ContainsAny(pattern, "/*") || strings.ContainsAny(c.Types[i], ";, ") {
			r.errorf("types."+strconv.Itoa(i), `%q is not a media type such as "text/html" or "text/*"`, pattern)
		}
	}
}

// Encoding is a content coding.
type Encoding string

// The content codings that lb can apply.
const (
	Gzip    Encoding = "gzip"
	Deflate Encoding = "deflate"
)

// Values lists the valid codings.
func (Encoding) Values() []Encoding { return []Encoding{Gzip, Deflate} }
