package config

import (
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ text, listen, backend string }{
		{"8080", "127.0.0.1:8080", "localhost:8080"},
		{":8080", ":8080", "localhost:8080"},
		{"*:80", ":80", "error: neither a name"},
		{"127.0.0.1:0", "127.0.0.1:0", "error: from 1 to 65535"},
		{"srv:_http._tcp.example.com", "error: port", "srv:_http._tcp.example.com"},
		{text: " HTTP://Web_1.Example.com/ ", listen: "web_1.example.com:80"},
		{text: "srv:080", listen: "srv:80"},
		{text: "[0:0::1]:80", listen: "[::1]:80"},
		{text: "[fe80::1%Eth0]:80", listen: "[fe80::1%Eth0]:80"},
		{text: "unix:///run/App.sock", listen: "unix:/run/App.sock"},
		{text: "unix:////run/a.sock", listen: "unix:/run/a.sock"},
		{text: "unix:/run/a.sock", listen: "unix:/run/a.sock"},
		{text: "::1", listen: "error: in brackets"},
		{text: "10.0.0.1", listen: "error: port is missing"},
		{text: "10.0.0.256:80", listen: "error: neither a name"},
		{text: "a..b:80", listen: "error: neither a name"},
		{text: "http://a:80/health", listen: "error: has no path"},
		{text: "a:1,b:2", listen: "error: one address"},
		{text: "/run/app.sock", listen: "error: unix:PATH"},
		{text: "ftp://a:21", listen: "error: without ftp://"},
	} {
		if c.backend == "" {
			c.backend = c.listen
		}
		check := func(parse func(string) (string, error), want string) {
			got, err := parse(c.text)
			message, refused := strings.CutPrefix(want, "error: ")
			if refused && (err == nil || !strings.Contains(err.Error(), message)) || !refused && got != want {
				t.Errorf("%q: got %q, %v; want %q", c.text, got, err, want)
			}
		}
		check(ListenAddress, c.listen)
		check(BackendAddress, c.backend)
	}
}

func TestQuick(t *testing.T) {
	loaded, err := Quick(DefaultListen, "/up", []string{"3001", "http://api:3002"})
	if err != nil {
		t.Fatal(err)
	}
	p := loaded.Config.Pools[loaded.Config.Listeners[0].Pool]
	if p.Check.Path != "/up" || p.Backends[0].Address != "localhost:3001" || p.Backends[1].Address != "api:3002" {
		t.Error(loaded.Config.TOML())
	}
	if _, err := Quick(DefaultListen, "", []string{"api"}); err == nil || !strings.Contains(err.Error(), "port is missing") {
		t.Error(err)
	}
}
