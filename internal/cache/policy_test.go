package cache

import (
	"net/http"
	"testing"
	"time"
)

func TestWhatIsServedWhen(t *testing.T) {
	const ok, cookie, minute = "200 OK|Cache-Control: ", "Cookie: a=1", "200 OK|Cache-Control: max-age=60"
	in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
	for _, c := range []struct {
		first, response, second string
		after                   time.Duration
		want                    string
	}{
		{"", minute, "", 59 * time.Second, "fresh"},
		{"", minute, "", time.Minute, "stale"},
		{"", minute, "", 61 * time.Minute, "error"},
		{"", ok + `MAX-AGE="60"`, "", 0, "fresh"},
		{"", ok + "max-age=99999999999999999999999", "", 1000 * time.Hour, "fresh"},
		{"", ok + "max-age=0", "", 0, "stale"},
		{"", minute + ", max-age=1", "", time.Second, "stale"},
		{"", minute + "|Age: 60", "", 0, "stale"},
		{"", minute + "|Date: " + in(-2*time.Minute), "", 0, "stale"},
		{"", minute + ", stale-if-error=5", "", 64 * time.Second, "stale"},
		{"", minute + ", stale-if-error=5", "", 65 * time.Second, "error"},
		{"", minute + ", must-revalidate, stale-if-error=5", "", time.Minute, "error"},
		{"", minute + ", s-maxage=5", "", 5 * time.Second, "error"},
		{"", ok + "s-maxage=5, stale-if-error=5", "", 5 * time.Second, "stale"},
		{"", "200 OK|Expires: " + in(time.Hour), "", 0, "fresh"},
		{"", "404 No|Cache-Control: max-age=60", "", 0, "fresh"},

		// It states no freshness, or may not be stored.
		{"", "200 OK|Last-Modified: " + in(-time.Hour), "", 0, "error"},
		{"", ok + "public, stale-if-error=60", "", 0, "error"},
		{"", "200 OK|Expires: 0", "", 0, "error"},
		{"", minute + "|Cache-Control: Private", "", 0, "error"},
		{"", minute + `, private="X-User, X-Other"`, "", 0, "error"},
		{"", minute + ", no-store", "", 0, "error"},
		{"", minute + ", no-cache", "", 0, "error"},
		{"", minute + ", public|Set-Cookie: a=1", "", 0, "error"},
		{"", minute + "|Content-Type: text/event-stream", "", 0, "error"},
		{"", minute + "|Connection: close", "", 0, "error"},
		{"", "500 Bad|Cache-Control: max-age=60", "", 0, "error"},
		{"", "206 Part|Cache-Control: max-age=60", "", 0, "error"},

		// The client says who it is.
		{cookie, minute, "", 0, "error"},
		{cookie, minute, cookie, 0, "error"},
		{"Authorization: Bearer a", ok + "s-maxage=60", "", 0, "error"},
		{cookie, minute + `, note="a, public, b"`, "", 0, "error"},
		{"", minute, cookie, 0, "error"},
		{cookie, minute + ", public", "Cookie: a=2", 0, "fresh"},
		{cookie, minute + ", public|Vary: Cookie", "Cookie: a=2", 0, "error"},

		// Vary.
		{"A: 1|B: 1", minute + "|Vary: a|Vary: B", "b: 1|A: 1|C: 1", 0, "fresh"},
		{"A: 1|B: 1", minute + "|Vary: A, B", "A: 1|B: 2", 0, "error"},
		{"A: 1", minute + "|Vary: A", "A: 1|A: 2", 0, "error"},
		{"", minute + "|Vary: A", "A:", 0, "error"},
		{"", minute + "|Vary: A, *", "", 0, "error"},

		// The client's own wishes.
		{"Cache-Control: no-store", minute, "", 0, "error"},
		{"", minute, "Cache-Control: no-cache", 0, "stale"},
		{"", minute, "Cache-Control: max-age=5", 4 * time.Second, "fresh"},
		{"", minute, "Cache-Control: max-age=5", 5 * time.Second, "stale"},
		{"", minute, "Range: bytes=0-1", 0, "error"},
		{"", minute, "Content-Length: 1", 0, "error"},
	} {
		r := newRig(t)
		r.get(c.first, Fetch).receive(c.response, "body")
		r.pass(c.after)
		if got := r.outcome(r.query("GET /", c.second)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestEveryPartOfTheKeyCounts(t *testing.T) {
	r := newRig(t)
	r.get("", Fetch).receive("200 OK|Cache-Control: max-age=60", "body")
	for part, change := range map[string]func(*Query){
		"scheme":           func(q *Query) { q.URL.TLS = true },
		"host":             func(q *Query) { q.URL.Host = []byte("example.org") },
		"target":           func(q *Query) { q.URL.Target = []byte("/?a") },
		"pool":             func(q *Query) { q.Pool = "api" },
		"route":            func(q *Query) { q.Route = "internal" },
		"rewritten host":   func(q *Query) { q.Request.Host = []byte("tenant") },
		"rewritten target": func(q *Query) { q.Request.Target = []byte("/tenant") },
		"method":           func(q *Query) { q.Request.Method = []byte("POST") },
	} {
		q := r.query("GET /", "")
		if change(&q); r.outcome(q) != "error" {
			t.Errorf("another %s got the stored reply", part)
		}
	}
}
