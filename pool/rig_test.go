package pool

import (
	"strings"
	"testing"
	"time"

	"lb/config"
	"lb/internal/clock"
)

// rig drives a pool one call at a time. Its backends are named a, b, c and so on.
type rig struct {
	*Pool
	t        *testing.T
	now      clock.Instant
	list     []Member
	backends map[byte]*Backend
	answers  map[byte]Outcome // 200 unless set
	events   []Event
	nudges   []Cause
}

var (
	ok200   = Outcome{Sent: true, Status: 200, Latency: ms}
	err500  = Outcome{Cause: ServerError, Sent: true, Status: 500, Latency: ms}
	refused = Outcome{Cause: Refused}
)

func newRig(t *testing.T, weights []int, edits ...func(*config.Pool)) *rig {
	t.Helper()
	t.Parallel()
	return rigOf(t, weights, edits...)
}

func rigOf(t *testing.T, weights []int, edits ...func(*config.Pool)) *rig {
	g := &rig{t: t, now: epoch, answers: map[byte]Outcome{}, backends: map[byte]*Backend{}}
	g.Pool = New(defaults(edits...), Hooks{
		Event: func(e Event) { g.events = append(g.events, e) },
		Probe: func(_ *Backend, cause Cause) { g.nudges = append(g.nudges, cause) },
	}, epoch)
	for i, weight := range weights {
		g.list = append(g.list, Member{Backend: config.Backend{Address: string(rune('a' + i)), Weight: weight}})
	}
	g.reload()
	for _, b := range g.backends {
		b.SetHealth(Up, g.now)
	}
	g.Tick(g.now)
	return g
}

func even(n int) []int {
	weights := make([]int, n)
	for i := range weights {
		weights[i] = 1
	}
	return weights
}

func balance(b config.Balance) func(*config.Pool) { return func(cfg *config.Pool) { cfg.Balance = b } }

func noOutliers(cfg *config.Pool) { cfg.Breaker.Outliers = false }

func (g *rig) reload() {
	g.Configure(g.cfg, g.now)
	for _, b := range g.SetMembers(g.list, g.now) {
		g.backends[b.Address()[0]] = b
	}
}

func (g *rig) wait(d time.Duration) {
	g.now = g.now.Add(d)
	g.Tick(g.now)
}

// client is a request with room for one lease.
type client struct {
	Request
	lease Lease
	Admission
	wakes int
}

func (c *client) Wake() { c.wakes++ }

func (c *client) on() string {
	if c.Verdict != Granted {
		return "-"
	}
	return c.lease.Backend().Address()
}

func get() Request  { return Request{Kind: 1, Repeatable: true} }
func post() Request { return Request{Kind: 2} }

func (g *rig) start(r Request) *client {
	c := &client{Request: r}
	c.Waker = c
	return g.ask(c)
}

func (g *rig) ask(c *client) *client {
	c.Admission = g.Acquire(&c.Request, &c.lease, g.now)
	return c
}

func (g *rig) answer(c *client, o Outcome) Decision {
	decision := c.lease.Report(o, g.now)
	if decision != Reconnect {
		c.lease.End(o.Cause, g.now)
	}
	if decision == Deliver {
		g.Finish(&c.Request, g.now)
	}
	return decision
}

// send runs a request to its end, and returns the backends that it tried, then "-" if it was left without one.
func (g *rig) send(r Request) (path string) {
	for c := g.start(r); ; {
		if path += c.on(); c.Verdict != Granted {
			g.Finish(&c.Request, g.now)
			return path
		}
		o, set := g.answers[c.on()[0]]
		if !set {
			o = ok200
		}
		switch g.answer(c, o) {
		case Deliver:
			return path
		case Retry:
			g.ask(c)
		default:
		}
	}
}

func (g *rig) sendMany(n int, r Request) (paths string) {
	for range n {
		paths += g.send(r)
	}
	return paths
}

func (g *rig) state(name byte) State { return g.backends[name].Snapshot(g.now).State }

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectShare(t *testing.T, what, paths, name string, least, most int) {
	t.Helper()
	if n := strings.Count(paths, name); n < least || n > most {
		t.Errorf("%s: %s got %d of %d, want %d to %d", what, name, n, len(paths), least, most)
	}
}
