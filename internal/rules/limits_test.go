package rules

import (
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"lb/internal/status"
)

const limitedRoute = `
[[route]]
path = "/api"
rate_limit = { rate = 2, per = "1m" }
`

func TestRateLimitOutlivesReloads(t *testing.T) {
	r := newRig(t, limitedRoute)
	r.client = "2001:db8::1"
	r.expect(r.status("/api")+r.status("/api")+r.status("/"), "200200200")
	r.load("[[route]]\npath = '/new'" + limitedRoute)
	r.client = "2001:db8::2"
	_, answer := r.exchange(200, nil, "/api")
	r.expect(answer, "429", "Retry-After: 30\r\n")
	r.client = "2001:db8:1::1"
	r.expect(r.status("/api"), "200")
	r.client, r.now = "2001:db8::2", r.now.Add(30*time.Second)
	r.expect(r.status("/api")+r.status("/api"), "200429")
	if got, want := r.table.Limits(), []status.Route{{Name: "/api", Limited: 2}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRateLimitQueuesAndShares(t *testing.T) {
	r := newRig(t, `
[[route]]
path = "/a"
rate_limit = { rate = 1, queue = 1, by = "header.Key", name = "zone" }
[[route]]
rate_limit = { rate = 1, by = "header.Key", name = "zone" }
`)
	start := r.now
	r.expect(r.status("/a", "Key: 1")+r.status("/a", "Key: 1")+r.status("/", "Key: 1")+r.status("/", "Key: 2"), "200200429200")
	if waited := r.now.Sub(start); waited != time.Second {
		t.Errorf("waited %v, want a second", waited)
	}
}

func TestConcurrencyLimits(t *testing.T) {
	const text = `
[[route]]
path = "/a"
max_concurrent = 1
[[route]]
request = [{ concurrency_limit = { max = 1 } }]
`
	r := newRig(t, text)
	for url, refusal := range map[string]string{"/a": "503", "/b": "429"} {
		first, _ := r.decide(url)
		r.load(text)
		r.expect(r.status(url)+r.status(url), refusal+refusal)
		first.End(r.now)
		r.expect(r.status(url)+r.status(url), "200200")
	}
	if got := r.table.Limits()[0]; got.Shed != 2 || got.Active != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestCounters(t *testing.T) {
	r := newRig(t, `
connection = [{ count = "open" }, { when = "counter.open > 1", close = true }, { set_var = "port: {client_port}" }, { pool = "api" }]
request = [{ count = "failures" }, { when = "counter.failures >= 2", deny = 429 }, { set_header = "Port: {var.port}" }]
[counter.open]
counts = "open"
[counter.failures]
counts = "errors"
`)
	router, conn := r.table.Routers[0], r.facts("/").Conn
	memo, first := router.Accept(conn, r.now)
	_, second := router.Accept(conn, r.now)
	e := &Env{Facts: r.facts("/")}
	e.Memo = memo
	e.Begin(router)
	if e.Decide(r.now); e.Pool.Name != "api" || string(e.Request.Get("Port")) != "5000" {
		t.Errorf("the request went to %s with port %q", e.Pool.Name, e.Request.Get("Port"))
	}
	memo.Close()
	if _, third := router.Accept(conn, r.now); !first || second || !third {
		t.Errorf("accepted %v, %v, %v", first, second, third)
	}
	r.exchange(404, nil, "/")
	r.expect(r.status("/"), "200")
	r.exchange(404, nil, "/")
	r.expect(r.status("/"), "429")
}

func TestReloadsLetGoOfOldConfigs(t *testing.T) {
	const text = "access_log = 'stdout'\nrequest = [{ set_path = '/api{map.tier}' }, { count = 'hits' }]" + limitedRoute + sampleConfig
	r := newRig(t, text)
	e, _ := r.decide("/")
	e.End(r.now)
	old := weak.Make(r.table.Routes[0])
	r.load(text)
	if runtime.GC(); old.Value() != nil {
		t.Error("the old route is still held")
	}
	runtime.KeepAlive(e)
	runtime.KeepAlive(r)
}
