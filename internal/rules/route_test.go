package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"lb/config"
)

func TestRouteOrder(t *testing.T) {
	r := newRig(t, `
[[route]]
name = "beta"
when = "cookie.beta"
[[route]]
name = "wild"
host = "*.Example.org"
[[route]]
name = "api"
path = "/api"
[[route]]
name = "v2"
path = "/api/v2/"
[[route]]
name = "shop"
host = ["shop.example.org", "bücher.test", "::1"]
[[route]]
name = "exact"
exact_path = "/api"
[[route]]
name = "hidden"
path = "/."
`)
	for url, want := range map[string]string{
		"/": "", "/ap": "", "/api": "exact", "/api?x": "exact", "/apix": "api", "/api/v2/a": "v2", "//api/x/../v%32/": "v2",
		"a.b.example.org/api": "wild", "example.org/": "", "SHOP.example.org.:80/": "shop", "xn--bcher-kva.test/": "shop",
		"[::1]:80/": "shop", "/.git": "hidden",
	} {
		if e, _ := r.decide(url); string(plainValues["route"](e)) != want {
			t.Errorf("%s took %q, want %q", url, plainValues["route"](e), want)
		}
	}
	if e, _ := r.decide("/api/v2/", "Cookie: a=b; beta=1"); e.Route.Name != "beta" {
		t.Errorf("a conditional route lost its place to %s", e.Route.Name)
	}
}

func covers(wide, narrow config.Match) bool {
	suffix, wild := strings.CutPrefix(wide.Host, "*")
	host := wide.Host == "" || wide.Host == narrow.Host || wild && strings.HasSuffix(narrow.Host, suffix)
	return host && (wide.Exact && narrow.Exact && wide.Path == narrow.Path || !wide.Exact && strings.HasPrefix(narrow.Path, wide.Path))
}

func TestIndexAgreesWithAList(t *testing.T) {
	path := rapid.StringMatching(`(/[ab]{1,2}){0,2}`)
	rapid.Check(t, func(rt *rapid.T) {
		var routes, ordered []*Route
		for i := range rapid.IntRange(0, 12).Draw(rt, "routes") {
			route := &Route{Index: i, Config: &config.Route{Path: path.Draw(rt, "path")}}
			if host := rapid.SampledFrom([]string{"", "a.x", "b.a.x", "*.x", "*.a.x"}).Draw(rt, "host"); host != "" {
				route.Config.Host = config.Names{host}
			}
			if rapid.Bool().Draw(rt, "exact") {
				route.Config.Path, route.Config.ExactPath = "", route.Config.Path
			}
			if kind := rapid.IntRange(0, 3).Draw(rt, "when"); kind < 2 {
				route.when = func(*Env) bool { return kind == 0 }
			}
			routes = append(routes, route)
			match := route.Config.Matches()[0]
			if slices.ContainsFunc(ordered, func(o *Route) bool { return o.when == nil && o.Config.Matches()[0] == match }) {
				continue
			}
			at := slices.IndexFunc(ordered, func(o *Route) bool { return o.when == nil && covers(o.Config.Matches()[0], match) })
			if at < 0 {
				at = len(ordered)
			}
			ordered = slices.Insert(ordered, at, route)
		}
		x := newIndex(routes)
		for range 10 {
			request := config.Match{Host: rapid.SampledFrom([]string{"x", "a.x", "b.a.x", "c.x"}).Draw(rt, "to"), Path: path.Draw(rt, "for"), Exact: true}
			var want *Route
			if i := slices.IndexFunc(ordered, func(o *Route) bool {
				return covers(o.Config.Matches()[0], request) && (o.when == nil || o.when(nil))
			}); i >= 0 {
				want = ordered[i]
			}
			if got := x.find(&Env{live: head{authority: []byte(request.Host), target: []byte(request.Path)}}); got != want {
				rt.Fatalf("%+v took %+v, want %+v", request, got, want)
			}
		}
	})
}

func manyRoutes(n int) string {
	var text strings.Builder
	for i := range n {
		if id := (500 + i) % 1000; i%2 == 0 {
			fmt.Fprintf(&text, "[[route]]\npath = '/service/%d/'\npool = 'api'\n", id)
		} else {
			fmt.Fprintf(&text, "[[route]]\nhost = 'site%d.example.com'\npool = 'api'\n", id)
		}
	}
	return text.String()
}

var workloads = []struct{ name, config string }{
	{"1 route", manyRoutes(1)},
	{"1000 routes", manyRoutes(1000)},
	{"rules", `
request = [
  { when = "path starts_with /admin and not client in [10.0.0.0/8, 192.168.0.0/16]", deny = 403 },
  { when = "header.User-Agent|lower contains bot or query.debug or cookie.off or header.X-Ip in 10.0.0.0/8", deny = 403 },
  { set_header = "X-Real-IP: {client}" },
  { rate_limit = { rate = 1e9 } },
]
response = [{ set_header = "X-Served: {host}" }, { remove_header = "Server" }]`},
	{"text log", `access_log = { format = '{client} - {user} [{time|date("02/Jan/2006:15:04:05 -0700")}] "{method} {target} {protocol}" {status} {body_bytes_out} "{header.Referer}" "{header.User-Agent}"' }`},
	{"json log", `access_log = "stdout"`},
}

// cycle returns a function that takes a request from Begin to End.
func (r *rig) cycle() func() {
	facts, e := r.facts("site.example.com/service/500/items/12345?page=2", "User-Agent: curl/8", "Cookie: a=b"), new(Env)
	facts.Request.Add("Room", make([]byte, 1100)) // leaves room for what the rules add, as a warm request has
	facts.Request.Del("Room")
	parsed := *facts.Request
	return func() {
		e.Facts, *facts.Request = facts, parsed
		e.Begin(r.table.Routers[0])
		if e.Decide(r.now) != Forward {
			r.Fatal("refused")
		}
		e.Response.Start(200)
		e.FromBackend = true
		e.Respond(r.now)
		e.End(r.now)
		r.log.Reset()
	}
}

func TestWarmRequestsAllocateNothing(t *testing.T) {
	for _, w := range workloads {
		if n := testing.AllocsPerRun(100, newRig(t, w.config).cycle()); n > 0 {
			t.Errorf("%s: %v allocations", w.name, n)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			cycle := newRig(b, w.config).cycle()
			for b.Loop() {
				cycle()
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	r, text := newRig(b, ""), manyRoutes(1000)
	for b.Loop() {
		r.load(text)
	}
}
