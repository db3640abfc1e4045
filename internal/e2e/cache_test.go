package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

const (
	cacheHit   = "Cache-Status: lb; hit"
	cacheMiss  = "Cache-Status: lb; fwd=miss"
	cacheStale = "Cache-Status: lb; fwd=stale; detail=stale-if-error"
)

// numbered answers with the request's number and its credentials, under the
// headers that the request asks for in "Reply" lines.
func numbered() http.HandlerFunc {
	var count atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		for _, header := range r.Header.Values("Reply") {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		if r.Header.Get("Fail") != "" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(w, "#%d[%s%s]", count.Add(1), r.Header.Get("Cookie"), r.Header.Get("Authorization"))
	}
}

const freshForAnHour, staleAtOnce = "Reply: Cache-Control: max-age=3600", "Reply: Cache-Control: max-age=0"

func caching(t *testing.T, web *lbtest.Backend, route string) *lbtest.LB {
	t.Helper()
	return lbtest.Start(t, fmt.Sprintf(`
[[listener]]
address = "{{listen}}"
pool = "web"
[pool.web]
backends = %q
hold = "1h"
check = { interval = "50ms" }
[[route]]
when = "method == GET or method == HEAD"
cache = true
%s`, web.Addr, route))
}

func TestCacheServesFreshRepliesUntilAWrite(t *testing.T) {
	t.Parallel()
	lb := caching(t, lbtest.Serve(t, numbered()), `response = [{ add_header = "X-For: {header.X-User}" }]`)
	expectReply(t, lb.Get("/a", freshForAnHour, `Reply: ETag: "v1"`, "X-User: ann"), 200, "#1", cacheMiss, "X-For: ann")
	expectReply(t, lb.Get("/a", "X-User: bob"), 200, "#1", cacheHit, "X-For: bob")
	expectReply(t, lbtest.Do(t, "HEAD", lb.URL("/a"), ""), 200, "", cacheHit, "Content-Length: 4")
	expectReply(t, lb.Get("/a", `If-None-Match: "v1"`), 304, "", cacheHit)
	lb.MustCLI("reload")
	expectReply(t, lb.Get("/a"), 200, "#1", cacheHit)
	if hits, now := lb.Metric("lb_cache_requests_total", `result="hit"`), lb.Status().Cache; hits != 4 || now.Entries != 1 || now.Misses != 1 {
		t.Errorf("%v hits, %+v", hits, now)
	}
	expectReply(t, lb.Get("/a", "Host: other"), 200, "#2")

	lbtest.Do(t, "POST", lb.URL("/a"), "a write, through a route that does not cache")
	expectReply(t, lb.Get("/a"), 200, "#4", cacheMiss)
}

func TestCacheStandsInForFailingBackends(t *testing.T) {
	t.Parallel()
	web := lbtest.Serve(t, numbered())
	lb := caching(t, web, `fallback = { reply = "sorry" }`)
	lb.Get("/", staleAtOnce)
	expectReply(t, lb.Get("/", staleAtOnce), 200, "#2", cacheMiss)
	expectReply(t, lb.Get("/", "Fail: yes"), 200, "#2", cacheStale)
	expectReply(t, lb.Get("/other", "Fail: yes"), 200, "sorry")

	web.Stop() // the pool would now hold a request for an hour
	expectReply(t, lb.Get("/"), 200, "#2", cacheStale)
	lb.AwaitState(status.Down, web.Addr)
	expectReply(t, lb.Get("/"), 200, "#2", cacheStale)
}

func TestCacheNeverSharesPrivateReplies(t *testing.T) {
	t.Parallel()
	lb := caching(t, lbtest.Serve(t, numbered()),
		`request = [{ when = "path == /hidden", set_header = "X-User: {header.Authorization}" }, { when = "path == /hidden", remove_header = "Authorization" }]`)
	for path, first := range map[string][]string{
		"/unmarked": {"Cookie: user=ann"},
		"/cookie":   {"Cookie: user=ann", freshForAnHour},
		"/password": {"Authorization: Bearer ann", freshForAnHour},
		"/hidden":   {"Authorization: Bearer ann", freshForAnHour},
		"/private":  {freshForAnHour, "Reply: Cache-Control: private"},
		"/a.js":     {freshForAnHour, "Reply: Cache-Control: public", "Reply: Set-Cookie: user=ann"},
	} {
		lb.Get(path, first...)
		// A copy, fresh or stale, would be served in place of the failure.
		for _, second := range []string{"Cookie: user=bob", "Accept: */*"} {
			if reply := lb.Get(path, second, "Fail: yes"); reply.Status != 500 {
				t.Errorf("%s with %s: %+v", path, second, reply)
			}
		}
	}
}

func TestCacheSharesOnlyAFetchThatItMayStore(t *testing.T) {
	t.Parallel()
	const clients = 20
	for header, want := range map[string]int{freshForAnHour: 1, "Reply: Cache-Control: private, max-age=3600": clients} {
		answer, release := numbered(), make(chan struct{})
		web := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) { <-release; answer(w, r) })
		lb := caching(t, web, "")
		bodies := make(chan string, clients)
		var all sync.WaitGroup
		for range clients {
			request := lbtest.NewRequest(t, "GET", lb.URL("/"), "", header)
			all.Go(func() { bodies <- lbtest.Try(request).Body })
		}
		lb.Await("every request to arrive", func() bool { return lb.Status().Listeners[0].Active == clients })
		close(release)
		all.Wait()
		distinct := map[string]bool{}
		for range clients {
			distinct[<-bodies] = true
		}
		if len(distinct) != want || len(web.Requests()) != want {
			t.Errorf("%s: %d fetches gave %v", header, len(web.Requests()), distinct)
		}
	}
}

func TestCacheStoresOnlyWholeBodiesThatFit(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	sizes := map[string]int64{"/fits": limit, "/large": limit + 1, "/cut": 10, "/trailer": 10, "/empty": 0}
	lb := caching(t, lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		io.Copy(w, noise(sizes[r.URL.Path]))
		switch r.URL.Path {
		case "/cut":
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		case "/trailer":
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"Result", "failed")
		}
	}), "")
	for path, size := range sizes {
		lbtest.Try(lbtest.NewRequest(t, "GET", lb.URL(path), ""))
		reply := lbtest.Try(lbtest.NewRequest(t, "GET", lb.URL(path), ""))
		hit, whole := reply.Header.Get("Age") != "", checksum(t, strings.NewReader(reply.Body)) == checksum(t, noise(size))
		if hit != (path == "/fits" || path == "/empty") || !whole || (reply.Err != nil) != (path == "/cut") {
			t.Errorf("%s: hit %v, whole %v, %v", path, hit, whole, reply.Err)
		}
	}
}

func TestWriteThroughAListenerWithNoRoutesEmptiesTheCache(t *testing.T) {
	t.Parallel()
	lb := lbtest.Start(t, fmt.Sprintf(`
listener = [{ name = "public", address = "{{listen}}" }, { name = "editors", address = "{{editors}}", pool = "web" }]
route = [{ listeners = "public", pool = "web", cache = true }]
pool.web = { backends = %q, hold = "1h" }`, lbtest.Serve(t, numbered()).Addr))
	expectReply(t, lb.Get("/a", "Host: site", freshForAnHour), 200, "#1", cacheMiss)
	expectReply(t, lbtest.Do(t, "PUT", "http://"+lb.Addr("editors")+"/a", "new", "Host: site"), 200, "#2")
	expectReply(t, lb.Get("/a", "Host: site"), 200, "#3", cacheMiss)
}
