package cache

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lb/internal/http1"
)

const storable = "200 OK|Cache-Control: max-age=60"

func TestAnswers(t *testing.T) {
	r := newRig(t)
	const modified = "Sat, 02 Jan 2021 12:00:00 GMT"
	r.get("", Fetch).receive(storable+`|ETag: "v1"|Last-Modified: `+modified+"|Age: 5|X-Request-Id: first|Keep-Alive: timeout=5", "body")
	r.pass(10 * time.Second)

	head, body := r.get("", Hit).read()
	if body != "body" || head.Body.Remaining != 4 || string(head.Get("Age")) != "15" || !head.Has("Date") || head.Has("X-Request-Id") {
		t.Errorf("got %s%s", head.AppendHead(nil, head.Body, http1.Persist), body)
	}
	for condition, want := range map[string]int{
		`If-None-Match: "v0", W/"v1"`:                        304,
		`If-None-Match: "v0"|If-Modified-Since: ` + modified: 200,
		"If-Modified-Since: " + modified:                     304,
		"If-Modified-Since: Sat, 02 Jan 2021 11:59:59 GMT":   200,
	} {
		if head, body := r.get(condition, Hit).read(); head.Status != want || (body == "") != (want == 304) {
			t.Errorf("%s: %d %q", condition, head.Status, body)
		}
	}
}

func TestNotModifiedRenewsOnlyTheReplyThatItNames(t *testing.T) {
	r := newRig(t)
	r.get("", Fetch).receive(storable+`|ETag: "v1"`, "body")
	r.pass(time.Minute)
	r.get(`If-None-Match: "v2"`, Fetch).receive(`304 Same|ETag: "v2"`, "")
	r.get(`If-None-Match: "v1"`, Fetch).receive(`304 Same|ETag: "v1"|Cache-Control: max-age=600`, "")
	r.pass(5 * time.Minute)
	if head, body := r.get("", Hit).read(); head.Status != 200 || body != "body" {
		t.Errorf("got %d %q", head.Status, body)
	}
}

func TestWhatRemovesACopy(t *testing.T) {
	write := func(target, response string) func(*rig) {
		return func(r *rig) {
			r.cache.Invalidate(URL{Host: []byte("EXAMPLE.com"), Target: []byte(target)}, r.response(response))
		}
	}
	fetch := func(headers, response string) func(*rig) {
		return func(r *rig) { r.get(headers, Fetch).receive(response, "") }
	}
	for name, c := range map[string]struct {
		event func(*rig)
		want  string
	}{
		"a write":                   {write("/", "204 Done"), "error"},
		"a refused write":           {write("/", "403 No"), "stale"},
		"a write elsewhere":         {write("/a", "200 OK"), "stale"},
		"a write that names it":     {write("/a/b", "303 See|Location: ../"), "error"},
		"a write naming a namesake": {write("/a", "303 See|Location: http://example.org/"), "stale"},
		"it turns private":          {fetch("", "200 OK|Cache-Control: private"), "error"},
		"it goes":                   {fetch("", "404 Gone"), "error"},
		"a failure":                 {fetch("", "500 Bad"), "stale"},
		"a user's own page":         {fetch("Cookie: a=1", "200 OK"), "stale"},
	} {
		r := newRig(t)
		r.get("", Fetch).receive(storable, "body")
		r.pass(time.Minute)
		if c.event(r); r.outcome(r.query("GET /", "")) != c.want {
			t.Errorf("%s: want %s", name, c.want)
		}
	}
}

func TestAFetchThatAWriteOvertakesIsNotStored(t *testing.T) {
	r := newRig(t)
	slow := r.get("", Fetch)
	r.cache.Invalidate(slow.query.URL, r.response("200 OK"))
	slow.receive(storable, "old")
	r.get("", Fetch)
}

func TestWaitersShareAStorableReply(t *testing.T) {
	r := newRig(t)
	first, second, gone := r.get("", Fetch), r.get("", Wait), r.get("", Wait)
	second.expect(Wait) // a spurious wake
	gone.End()
	first.receive(storable, "body")
	second.expect(Hit)
	if _, body := second.read(); !second.woken || gone.woken || body != "body" || len(r.cache.flights) != 0 {
		t.Errorf("woken %v and %v, body %q, %d flights", second.woken, gone.woken, body, len(r.cache.flights))
	}
}

func TestWaitersGoTheirOwnWaysAtAnUnstorableHead(t *testing.T) {
	for _, head := range []string{"200 OK", "503 Busy", storable + "|Set-Cookie: a=1", storable + "|Content-Length: 99999"} {
		r := newRig(t)
		first, second, third := r.get("", Fetch), r.get("", Wait), r.get("", Wait)
		if first.Head(r.response(head), r.now); !second.woken || !third.woken {
			t.Fatalf("%s: the waiters sleep on", head)
		}
		second.expect(Fetch)
		third.expect(Fetch)
		r.get("", Fetch)
	}
}

func TestOneWaiterTakesOverAFetchThatIsCutShort(t *testing.T) {
	r := newRig(t)
	first, second, third := r.get("", Fetch), r.get("", Wait), r.get("", Wait)
	first.Head(r.response(storable), r.now)
	first.Body([]byte("bo"), r.now)
	first.End()
	second.expect(Fetch)
	third.expect(Wait)
	second.receive(storable, "body")
	third.expect(Hit)
}

func TestAWaitEndsAndIsNotRepeated(t *testing.T) {
	r := newRig(t)
	r.get("", Fetch)
	waiter := r.get("", Wait)
	r.now = waiter.Until
	waiter.expect(Fetch)
	r.get("", Fetch)
}

func TestACompressedBodyIsKeptOnlyWhole(t *testing.T) {
	r := newRig(t)
	r.get("", Fetch).receive(storable, "body")
	before := r.cache.Status().Bytes
	compress := func(text string, whole bool) *client {
		c := r.get("", Hit)
		if got := c.Compressed("gzip"); got != nil {
			t.Fatalf("before %q: got %q", text, got)
		}
		c.Collect([]byte(text), whole)
		return c
	}
	first := compress("cut", false)
	compress("a rival's", true).End()
	first.End()
	compress("whole", true).End()
	if c := r.get("", Hit); string(c.Compressed("gzip")) != "whole" || c.Compressed("deflate") != nil || r.cache.Status().Bytes <= before {
		t.Errorf("got %q, and %d bytes became %d", c.Compressed("gzip"), before, r.cache.Status().Bytes)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r := newRig(t)
	body := strings.Repeat("x", 60<<10)
	var arriving []*client
	for i := range 100 {
		r.send(r.query(fmt.Sprint("GET /", i), ""), Fetch).receive(storable, body)
		r.get(fmt.Sprint("A: ", i), Fetch).receive(storable+"|Vary: A", "small")
	}
	for i := range 100 {
		c := r.send(r.query(fmt.Sprint("GET /endless/", i), ""), Fetch)
		c.Head(r.response(storable), r.now)
		c.Body([]byte(body), r.now)
		arriving = append(arriving, c)
	}
	r.cache.store.CleanUp()
	if s, n := r.cache.Status(), r.cache.collecting.Load(); s.Bytes > s.MaxBytes || s.Bytes < s.MaxBytes/2 || uint64(n) > s.MaxBytes {
		t.Errorf("%+v, and %d bytes arriving", s, n)
	}
	for _, c := range arriving {
		c.Body([]byte(body), r.now)
	}
	known, _ := r.cache.store.GetIfPresent(r.get("A: 99", Hit).hash)
	if n := r.cache.collecting.Load(); n != 0 || len(known.replies) != maxVariants {
		t.Errorf("%d bytes still arriving, %d variants", n, len(known.replies))
	}
}

func warmHit(t testing.TB) func() {
	r := newRig(t)
	const headers = "Accept: */*|Accept-Encoding: gzip|User-Agent: test"
	r.get(headers, Fetch).receive(storable+`|Content-Type: text/css|ETag: "a"|Vary: Accept-Encoding`, "body")
	q, v, response := r.query("GET /", headers), new(Visit), new(http1.Response)
	return func() {
		if v.Begin(r.cache, q); v.Lookup(r.now) != Hit {
			t.Fatal("a miss")
		}
		v.Answer(response, r.now)
		v.End()
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, warmHit(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkHit(b *testing.B) {
	for hit := warmHit(b); b.Loop(); {
		hit()
	}
}
