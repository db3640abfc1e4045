package haproxy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"lb/config"
)

// variable matches $NAME, ${NAME}, ${NAME-default} and ${NAME[*]}.
var variable = config.LazyRegexp(`\$(?:(\.?[A-Za-z_]\w*)|\{(\.?[A-Za-z_]\w*)(\[\*\])?(-[^}]*)?\})`)

// lookupFunc gives a variable's value; fallback is nil when the reference has no default.
type lookupFunc func(name string, fallback *string) string

// expandReference gives the value of one match of variable, and whether it is
// a list of words.
func expandReference(match []string, lookup lookupFunc) (value string, list bool) {
	var fallback *string
	if text, ok := strings.CutPrefix(match[4], "-"); ok {
		fallback = &text
	}
	return lookup(match[1]+match[2], fallback), match[3] != ""
}

var escapes = map[byte]byte{' ': ' ', '\t': '\t', '#': '#', '\\': '\\', '\'': '\'', '"': '"', 'n': '\n', 'r': '\r', 't': '\t'}

// splitWords cuts a line into words by HAProxy's rules: backslash escapes,
// single quotes that protect everything, and double quotes in which variables
// are expanded.
func splitWords(text string, lookup lookupFunc) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	started := false
	endWord := func() {
		if started || len(word) > 0 {
			words = append(words, string(word))
		}
		word, started = word[:0], false
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote && quote != 0:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\':
			value, length, err := unescape(text[i+1:], quote)
			if err != nil {
				return nil, err
			}
			word = append(word, value)
			i += length
		case c == '$' && quote == '"':
			match := variable().FindStringSubmatch(text[i:])
			if match == nil || !strings.HasPrefix(text[i:], match[0]) {
				return nil, errors.New(`a "$" in double quotes starts a variable name; write \$ or use single quotes for the character`)
			}
			value, list := expandReference(match, lookup)
			for n, part := range splitIf(list, value) {
				if n > 0 {
					endWord()
				}
				word = append(word, part...)
			}
			if len(word) > maxLineBytes || len(words) > maxLineBytes {
				return nil, fmt.Errorf("the line is longer than %d bytes once its variables are expanded", maxLineBytes)
			}
			i += len(match[0]) - 1
		case quote == '"':
			word = append(word, c)
		case c == '"' || c == '\'':
			quote, started = c, true
		case c == '#':
			i = len(text)
		case c == ' ' || c == '\t' || c == '\v' || c == '\f':
			endWord()
		default:
			word = append(word, c)
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("the %c quote is not closed", quote)
	}
	endWord()
	return words, nil
}

func splitIf(list bool, value string) []string {
	if list {
		return strings.Fields(value)
	}
	return []string{value}
}

// unescape reads what follows a backslash. A backslash before anything else,
// as in a regex, stands for itself.
func unescape(rest string, quote byte) (value byte, length int, err error) {
	switch {
	case rest == "":
	case escapes[rest[0]] != 0:
		return escapes[rest[0]], 1, nil
	case rest[0] == '$' && quote == '"':
		return '$', 1, nil
	case rest[0] == 'x':
		code, err := strconv.ParseUint(rest[1:min(3, len(rest))], 16, 8)
		if err != nil || len(rest) < 3 {
			return 0, 0, errors.New(`\x needs two hexadecimal digits`)
		}
		return byte(code), 3, nil
	}
	return '\\', 0, nil
}
