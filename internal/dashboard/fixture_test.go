package dashboard_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"lb/internal/dashboard"
	"lb/internal/latency"
	"lb/internal/lbtest"
	"lb/internal/status"
)

// markup would set window.broken if the page ever took text for HTML.
const markup = `<img src=x onerror="window.broken=1"><script>window.broken=1</script>`

// api stands in for the admin server, to show the page states that a real lb holds only briefly.
// Each reading is one second later than the last, with 100 more requests, of which 2 failed.
type api struct {
	url string

	mu     sync.Mutex
	status status.Status
}

func startAPI(t *testing.T) *api {
	listener := lbtest.Listen(t, "127.0.0.1:0")
	a := &api{url: "http://" + listener.Addr().String(), status: everything()}
	go func() { _ = fasthttp.Serve(listener, a.serve) }()
	return a
}

func (a *api) change(edit func(*status.Status)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.status)
}

func (a *api) serve(ctx *fasthttp.RequestCtx) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, reply := &a.status, json.NewEncoder(ctx)
	switch uri := strings.TrimPrefix(string(ctx.RequestURI()), "/mounted/here"); {
	case uri == "/api/status":
		s.Now = s.Now.Add(time.Second)
		s.Listeners[0].Responses[2] += 98
		s.Listeners[0].Responses[5] += 2
		s.Listeners[0].Latency.Counts[4] += 100
		s.Pools[0].Backends[0].Requests += 100
		_ = reply.Encode(s)
	case strings.HasPrefix(uri, "/api/why"):
		_ = reply.Encode([]status.Story{{
			Backend: s.Pools[0].Backends[1], Summary: markup, Checks: markup, Evidence: markup, Outlook: markup,
			Probes: []status.Probe{{Time: s.Now, Detail: markup}}, Events: s.Events, Monitors: s.Monitors,
		}})
	case ctx.IsPost():
		_ = reply.Encode(map[string]string{"message": uri + " got " + string(ctx.PostBody())})
	case strings.HasSuffix(uri, "?stats") && string(ctx.Request.Header.Peek("Accept")) == "application/json":
		_ = reply.Encode(dashboard.Reduce(*s, func(name string) bool { return name != "api" }))
	case strings.HasSuffix(uri, "?stats"):
		page := dashboard.Reduced(uri == "/admin?stats")
		for name, value := range page.Header {
			ctx.Response.Header.Set(name, value)
		}
		ctx.SetBody(page.Body)
	default:
		ctx.Request.SetRequestURI(uri)
		dashboard.Serve(ctx)
	}
}

// everything is a status with one of each thing that the page can show.
func everything() status.Status {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	backend := func(n int, state status.State, reason, strip string) status.Backend {
		return status.Backend{
			Address: fmt.Sprintf("10.0.0.%d:80", n), Name: fmt.Sprint("app", n), Weight: 1,
			State: state, Reason: reason, Strip: strip, Since: now.Add(-time.Minute),
		}
	}
	return status.Status{
		Version: "v1.0.0", Started: now.Add(-time.Hour), Now: now, LatencyBounds: latency.Bounds[:],
		Config: status.Config{File: "/etc/lb/lb.toml", Error: "lb.toml:3: " + markup},
		Traffic: status.Traffic{
			Listeners: []status.Listener{{Name: "public", Address: "10.0.0.100:443", Mode: "http", TLS: true}},
			Routes:    []status.Route{{Name: "search", Active: 12, MaxConcurrent: 20, Shed: 7, Limited: 31}},
			Cache:     &status.Cache{Entries: 5, Bytes: 16 << 20, MaxBytes: 64 << 20, Hits: 75, Misses: 25, Stale: 4},
		},
		Pools: []status.Pool{
			{Name: "web", Balance: "least-conn", Eligible: 1, Active: 8, MaxConcurrent: 8, Queued: 3, Backends: []status.Backend{
				backend(1, status.Up, "", "++++++++"), backend(2, status.Down, markup, "+++++---"), backend(3, status.Drained, "", "++"),
			}},
			{
				Name: "api", Balance: "hash", Eligible: 1, Backends: []status.Backend{backend(4, status.Up, "", "+")},
				Unresolved: []status.Unresolved{{Name: "api.internal:80", Error: "no such host"}},
				Rollout: &status.Rollout{
					Phase: status.Shifting, Steps: []int{5, 25, 100}, Step: 1, Percent: 25,
					Old: status.Side{Requests: 900, Latency: 5e6}, New: status.Side{Requests: 300, Failures: 3, Latency: 6e6},
				},
			},
		},
		Monitors: []status.Monitor{{Name: "nightly", Kind: "heartbeat", State: status.Down, Reason: markup, Since: now, Heals: 2}},
		Events:   []status.Event{{ID: 1, Time: now, Level: status.Warn, State: status.Down, Message: markup}},
	}
}
