package cache

import (
	"strings"
	"testing"
	"time"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/http1"
)

// rig is a cache under a fake clock. Heads are written with | between their lines.
type rig struct {
	testing.TB
	cache  *Cache
	now    clock.Instant
	parser *http1.Parser
}

func newRig(t testing.TB) *rig {
	return &rig{TB: t, cache: New(config.Cache{MaxSize: 1 << 20, MaxReply: 64 << 10}), now: clock.Now(), parser: http1.NewParser()}
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func lines(head string) []byte {
	return []byte(strings.ReplaceAll(strings.TrimSuffix(head, "|"), "|", "\r\n") + "\r\n\r\n")
}

func (r *rig) response(head string) *http1.Response {
	response := new(http1.Response)
	if !strings.Contains(head, "Content-Length") && !strings.Contains(head, "Connection: close") {
		head += "|Transfer-Encoding: chunked"
	}
	if err := r.parser.ParseResponse(response, lines("HTTP/1.1 "+head), false); err != nil {
		r.Fatal(err)
	}
	return response
}

// client is one request.
type client struct {
	Visit
	rig   *rig
	woken bool
}

func (c *client) Wake() { c.woken = true }

func (r *rig) query(start, headers string) Query {
	request := new(http1.Request)
	if err := r.parser.ParseRequest(request, lines(start+" HTTP/1.1|Host: example.com|"+headers)); err != nil {
		r.Fatal(err)
	}
	return Query{
		URL: URL{Host: request.Host, Target: request.Target}, Request: request, Pool: "web",
		Identified: Identifies(&request.Fields), StaleIfError: time.Hour,
	}
}

func (r *rig) send(q Query, want Verdict) *client {
	r.Helper()
	c := &client{rig: r}
	q.Waker = c
	c.Begin(r.cache, q)
	c.expect(want)
	return c
}

func (r *rig) get(headers string, want Verdict) *client {
	r.Helper()
	return r.send(r.query("GET /", headers), want)
}

func (c *client) expect(want Verdict) {
	c.rig.Helper()
	if got := c.Lookup(c.rig.now); got != want {
		names := []string{"Fetch", "Hit", "Wait"}
		c.rig.Fatalf("got %s, want %s", names[got], names[want])
	}
}

// receive ends a fetch with a whole response.
func (c *client) receive(head, body string) {
	c.Head(c.rig.response(head), c.rig.now)
	c.Body([]byte(body), c.rig.now)
	c.Complete(c.rig.now)
	c.End()
}

func (c *client) read() (*http1.Response, string) {
	defer c.End()
	response := new(http1.Response)
	return response, string(c.Answer(response, c.rig.now))
}

// outcome says what a request would get now if the backends failed.
func (r *rig) outcome(q Query) string {
	var v Visit
	defer v.End()
	v.Begin(r.cache, q)
	switch {
	case v.Lookup(r.now) == Hit:
		return "fresh"
	case v.FindStale(r.now):
		return "stale"
	}
	return "error"
}
