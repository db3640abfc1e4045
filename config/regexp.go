package config

import (
	"regexp"
	"sync"
)

// LazyRegexp compiles a valid pattern at its first use, so that an lb which never needs it holds no memory for it.
func LazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
