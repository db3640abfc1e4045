package config

import (
	"testing"
	"time"
)

const smallest = `[[listener]]
address = "127.0.0.1:8080"
pool = "web"

[pool.web]
backends = ["localhost:3001", { address = "localhost:3002", weight = 2 }]
`

func TestSmallestFileGetsDefaults(t *testing.T) {
	c, err := ParseTOML("lb.toml", []byte(smallest))
	if err != nil {
		t.Fatal(err)
	}
	l, web := c.Listeners[0], c.Pools["web"]
	if l.Name != "127.0.0.1:8080" || l.Timeout.Head != 10*time.Second || l.Mode != ModeHTTP {
		t.Errorf("listener = %+v", l)
	}
	if web.Backends[0].Weight != 1 || web.Backends[1].Weight != 2 || web.Check.Rise != 2 {
		t.Errorf("pool = %+v", web)
	}
}
