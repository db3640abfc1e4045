package config

import (
	"strings"
	"testing"
)

func TestMistakesUnderAdminAndHealthNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"admin.address = ':9000'":                    "needs a token",
		"admin.address = 'example.test:9000'":        "needs a token",
		"admin.address = 'unix:admin.sock'":          "must be host:port",
		"admin.address = '127.0.0.1:8080'":           "a listener has",
		"admin.token = 'two words'":                  "one word",
		"admin.token_file = 'absent'":                "absent",
		"admin = { token = 'a', token_file = 'b' }":  "not both",
		"health.path = 'health'":                     "plain path",
		"health.path = '/metrics'":                   "the admin server uses",
		"health = { path = '/', address = ':8088' }": "the admin server uses",
		"health.readiness.sampling = '0s'":           "at least",
	} {
		_, err := ParseTOML("lb.toml", []byte(text+"\n[[listener]]\naddress = '8080'"))
		if err == nil || !strings.HasPrefix(err.Error(), "lb.toml:1: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
