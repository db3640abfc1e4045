package http1

import (
	"bytes"
	"iter"

	"golang.org/x/net/http/httpguts"
)

const crlf = "\r\n"

type text interface{ string | []byte }

var tokenBytes, hostBytes, lowerBytes = func() (token, host [256]bool, lower [256]byte) {
	for i := range 256 {
		c := byte(i)
		token[c] = httpguts.IsTokenRune(rune(c))
		host[c] = httpguts.ValidHostHeader(string([]byte{c}))
		if lower[c] = c; 'A' <= c && c <= 'Z' {
			lower[c] |= 0x20
		}
	}
	return token, host, lower
}()

// EqualFold compares ASCII text in any letter case. Unlike bytes.EqualFold it
// folds nothing else, so the Kelvin sign is not a "k".
func EqualFold[A, B text](a A, b B) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if a[i] != b[i] && lowerBytes[a[i]] != lowerBytes[b[i]] {
			return false
		}
	}
	return true
}

// Tokens yields the members of a comma-separated list, trimmed, without the empty ones.
func Tokens(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(list) > 0 {
			var member []byte
			member, list, _ = bytes.Cut(list, []byte{','})
			if member = trimSpace(member); len(member) > 0 && !yield(member) {
				return
			}
		}
	}
}

func hasToken(list []byte, token string) bool {
	for member := range Tokens(list) {
		if EqualFold(member, token) {
			return true
		}
	}
	return false
}

func hasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && EqualFold(b[:len(prefix)], prefix)
}

func trimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b[:len(b):len(b)]
}

func isControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

func hasControl(b []byte) bool {
	for _, c := range b {
		if isControl(c) {
			return true
		}
	}
	return false
}
