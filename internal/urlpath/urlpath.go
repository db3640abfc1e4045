// Package urlpath brings every spelling of a path to one form, and back.
package urlpath

import "bytes"

// Normalise appends to dst the path that a server is likely to take raw for:
// percent escapes decoded once, runs of slashes merged, and "." and ".."
// resolved. A bare backslash is a slash, as it is to browsers and Node's URL.
// ambiguous says that servers differ on which resource raw names: it has a dot
// segment, or starts like //host/path.
func Normalise(dst, raw []byte) (out []byte, ambiguous bool) {
	if len(raw) == 0 || raw[0] != '/' {
		return append(dst, raw...), false
	}
	ambiguous = len(raw) > 1 && (raw[1] == '/' || raw[1] == '\\')
	root := len(dst)
	dst = append(dst, '/')
	segment := len(dst)
	for i := 1; i <= len(raw); i++ {
		c := byte('/')
		if i < len(raw) {
			if c = raw[i]; c == '\\' {
				c = '/'
			} else if decoded, ok := escapeAt(raw, i); ok {
				c, i = decoded, i+2
			}
		}
		if c != '/' {
			dst = append(dst, c)
			continue
		}
		switch string(dst[segment:]) {
		case "":
		case ".":
			dst, ambiguous = dst[:segment], true
		case "..":
			parent := bytes.LastIndexByte(dst[root:segment-1], '/')
			dst, ambiguous = dst[:root+max(parent, 0)+1], true
		default:
			if i < len(raw) {
				dst = append(dst, '/')
			}
		}
		segment = len(dst)
	}
	return dst, ambiguous
}

// IsNormal says that Normalise would surely change nothing.
func IsNormal(raw []byte) bool {
	var previous byte
	for _, c := range raw {
		if c == '%' || c == '\\' || previous == '/' && (c == '/' || c == '.') {
			return false
		}
		previous = c
	}
	return true
}

// Decode appends text with its percent escapes decoded and each + as a space.
// A malformed escape stays as it is.
func Decode(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if decoded, ok := escapeAt(text, i); ok {
			c, i = decoded, i+2
		} else if c == '+' {
			c = ' '
		}
		dst = append(dst, c)
	}
	return dst
}

const hexDigits = "0123456789ABCDEF"

func escapeAt(text []byte, i int) (byte, bool) {
	if text[i] != '%' || i+2 >= len(text) {
		return 0, false
	}
	high, isHigh := hexValue(text[i+1])
	low, isLow := hexValue(text[i+2])
	return high<<4 | low, isHigh && isLow
}

func hexValue(c byte) (byte, bool) {
	if c >= '0' && c <= '9' {
		return c - '0', true
	}
	c |= 0x20
	return c - 'a' + 10, c >= 'a' && c <= 'f'
}

// Escaper is the set of bytes that need a percent escape somewhere.
type Escaper [256]bool

// The escapers, each of which also escapes spaces, control characters and all that is not ASCII.
var (
	// URL makes text that is already encoded safe to send as a whole URL.
	URL = escaping("")
	// Target does so for a request's path and query.
	Target = escaping("#")
	// RawPath does so for a path alone.
	RawPath = escaping("#?")
	// Path encodes a decoded path.
	Path = escaping("#?%\\\"<>^`{|}")
	// Component encodes a decoded query parameter.
	Component = escaping("#?%\\\"<>^`{|}!$&'()*+,/:;=@[]")
)

func escaping(punctuation string) *Escaper {
	var e Escaper
	for c := range e {
		e[c] = c <= ' ' || c >= 0x7f
	}
	for _, c := range punctuation {
		e[c] = true
	}
	return &e
}

// Append appends text, escaped.
func (e *Escaper) Append(dst, text []byte) []byte {
	for _, c := range text {
		if e[c] {
			dst = append(dst, '%', hexDigits[c>>4], hexDigits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
