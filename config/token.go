package config

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	maxTokenLength = 4096
	tokenForm      = "one word of printable ASCII, at most 4096 characters"
)

func isToken(text string) bool {
	return text != "" && len(text) <= maxTokenLength && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// readToken returns the token in the file, if one is named, or else the written one.
func readToken(written, name string) (string, error) {
	if name == "" {
		return written, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 2*maxTokenLength))
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if !isToken(token) {
		return "", fmt.Errorf("%s must hold %s", name, tokenForm)
	}
	return token, nil
}

// token checks the keys token and token_file.
func (r report) token(written, file string) {
	if written != "" && !isToken(written) {
		r.errorf("token", "must be %s", tokenForm)
	}
	if _, err := readToken(written, file); err != nil && !r.syntaxOnly {
		r.errorf("token_file", "%v", err)
	}
}
