package config

import (
	"strings"
	"testing"
)

func TestMistakesInAPoolNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"backends = ['a:1', 'a:1']": "in the pool already",
		"backends = [{ address = 'a:1', name = 'x' }, { address = 'a:2', name = 'x' }]": `named "x"`,
		"backends = [{ address = 'a:1', cookie = 'a;b' }]":                              "cannot hold",
		"cookie = 'two words'":                                   "cookie name",
		`cookie.attributes = "Path=/\r\nX: y"`:                   "cannot hold",
		"retry.statuses = [200]":                                 "not an error status",
		"retry.on = ['conect']":                                  `"connect"`,
		"breaker.max_ejected = 101":                              "at most 100",
		"rollout.steps = [100]":                                  "at least one new backend",
		"rollout = { backends = ['a:1'], steps = [5, 25] }":      "end with 100",
		"rollout = { backends = ['a:1'], steps = [50, 5, 100] }": "rising",
	} {
		_, err := ParseTOML("lb.toml", []byte("pool.web."+text+"\n[[listener]]\naddress = '8080'"))
		if err == nil || !strings.HasPrefix(err.Error(), "lb.toml:1: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
