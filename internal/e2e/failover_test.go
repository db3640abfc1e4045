package e2e

import (
	"context"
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

// pooled starts lb on one pool of backends that are up. The settings follow the pool's backends.
func pooled(t *testing.T, settings string, backends ...*lbtest.Backend) *lbtest.LB {
	t.Helper()
	var addresses []string
	for _, b := range backends {
		addresses = append(addresses, b.Addr)
	}
	lb := lbtest.Start(t, fmt.Sprintf(`
[[listener]]
address = "{{listen}}"
pool = "web"
[pool.web]
backends = ["%s"]
check.path = "/health"
check.timeout = "20s"
%s`, strings.Join(addresses, `", "`), settings))
	lb.AwaitState(status.Up, addresses...)
	return lb
}

func postTo(t *testing.T, lb *lbtest.LB, path string) lbtest.Reply {
	t.Helper()
	return lbtest.Do(t, http.MethodPost, lb.URL(path), "body")
}

func hangUp(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.Close()
	}
}

func TestFailoverNeverRepeatsAWrite(t *testing.T) {
	t.Parallel()
	var paid atomic.Int32
	pay := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch paid.Add(1); r.URL.Path {
		case "/503":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/close":
			hangUp(w)
		}
	}
	lb := pooled(t, "", lbtest.Serve(t, pay), lbtest.Serve(t, pay))
	// The last goes over a connection that has been used before.
	for i, c := range []struct {
		path   string
		status int
	}{{"/close", 502}, {"/503", 503}, {"/", 200}, {"/", 200}, {"/close", 502}} {
		if reply := postTo(t, lb, c.path); reply.Status != c.status || int(paid.Load()) != i+1 {
			t.Fatalf("%s: got %d after %d payments in %d requests", c.path, reply.Status, paid.Load(), i+1)
		}
	}
}

func TestFailoverRelaysWhatAllAnswerAndMakesNoStorm(t *testing.T) {
	t.Parallel()
	for code, most := range map[int]int{504: 200, 500: 250} {
		a, b, c := lbtest.Named(t, "own"), lbtest.Named(t, "own"), lbtest.Named(t, "own")
		lb := pooled(t, "", a, b, c)
		for _, backend := range []*lbtest.Backend{a, b, c} {
			backend.Status.Store(int32(code))
		}
		for range 200 {
			expectReply(t, lb.Get("/"), code, "own")
		}
		if n := len(a.Requests()) + len(b.Requests()) + len(c.Requests()); n > most {
			t.Errorf("200 requests that got %d became %d", code, n)
		}
	}
}

func TestFailoverMovesAnyMethodOffAClosedPort(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := pooled(t, "", a, b)
	a.Stop()
	var clients sync.WaitGroup
	for range 50 {
		request := lbtest.NewRequest(t, http.MethodPost, lb.URL("/"), "body")
		clients.Go(func() { expectReply(t, lbtest.Try(request), 200, "b") })
	}
	clients.Wait()
	a.Start()
	lbtest.Eventually(t, "a serves again", func() bool { return postTo(t, lb, "/").Body == "a" })
}

func TestFailoverBlamesABadURLOnNobody(t *testing.T) {
	t.Parallel()
	site := func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/bad":
			w.WriteHeader(http.StatusInternalServerError)
		case "/reset":
			hangUp(w)
		}
	}
	lb := pooled(t, "", lbtest.Serve(t, site), lbtest.Serve(t, site))
	for range 3 {
		for range 12 {
			expectReply(t, lb.Get("/bad"), 500, "")
			expectReply(t, postTo(t, lb, "/bad"), 500, "")
			expectReply(t, lb.Get("/reset"), 502, "")
		}
		expectReply(t, lb.Get("/ok"), 200, "")
	}
	if n := lb.Status().Pools[0].Ejections; n != 0 {
		t.Errorf("%d ejections", n)
	}
}

func TestFailoverEjectsAFailingBackendExplainsAndRestoresIt(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := pooled(t, `breaker.cooldown = "1h"`, a, b)
	a.Status.Store(500)
	expectReply(t, lb.Get("/"), 200, "b")
	for range 20 {
		expectReply(t, lb.Get("/"), 200, "b")
		expectReply(t, postTo(t, lb, "/"), 200, "b")
	}
	if why := lb.MustCLI("why", a.Addr); !strings.Contains(why, "ejected") || !strings.Contains(why, "HTTP 500") || len(a.Requests()) > 5 {
		t.Errorf("after %d requests to it:\n%s", len(a.Requests()), why)
	}
	a.Status.Store(200)
	lb.Write("lb.toml", fmt.Sprintf("[[listener]]\naddress = '{{listen}}'\npool = 'web'\n[pool.web]\nbackends = [%q, %q]\nbreaker.cooldown = '50ms'", a.Addr, b.Addr))
	lb.MustCLI("reload")
	lbtest.Eventually(t, "a trial succeeds", func() bool { return lb.Get("/").Body == "a" })
	lb.AwaitState(status.Up, a.Addr)
}

func TestFailoverSavesReadsFromAFrozenBackend(t *testing.T) {
	t.Parallel()
	var frozen atomic.Bool
	a := lbtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if frozen.Load() {
			<-r.Context().Done()
		}
	})
	lb := pooled(t, `balance = "round-robin"`, a, lbtest.Named(t, "b"))
	for range 60 {
		lb.Get("/")
	}
	frozen.Store(true)
	var clients sync.WaitGroup
	lbtest.Eventually(t, "a is ejected", func() bool {
		request := lbtest.NewRequest(t, http.MethodGet, lb.URL("/"), "")
		clients.Go(func() { expectReply(t, lbtest.Try(request), 200, "b") })
		return lb.Backend(a.Addr).Ejections > 0
	})
	clients.Wait()
}

func TestFailoverHoldsNoClientsCancelAgainstABackend(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	site := func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	}
	lb := pooled(t, "", lbtest.Serve(t, site), lbtest.Serve(t, site))
	for range 20 {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-arrived; cancel() }()
		lbtest.Try(lbtest.NewRequest(t, http.MethodGet, lb.URL("/slow"), "").WithContext(ctx))
	}
	expectReply(t, lb.Get("/"), 200, "")
	lbtest.Eventually(t, "no request is active", func() bool { return lb.Status().Pools[0].Active == 0 })
	if pool := lb.Status().Pools[0]; pool.Failures+pool.Ejections != 0 {
		t.Errorf("%d failures and %d ejections", pool.Failures, pool.Ejections)
	}
}

func TestFailoverFailsFastOrOpenWhenAllProbesFail(t *testing.T) {
	t.Parallel()
	for failOpen, want := range map[bool]int{false: 503, true: 200} {
		a := lbtest.Named(t, "a")
		lb := pooled(t, fmt.Sprintf("fail_open = %t\nhold = '1h'\ncheck.interval = '20ms'", failOpen), a)
		a.Health.Store(503)
		lb.AwaitState(status.Down, a.Addr)
		expectReply(t, lb.Get("/"), want, "")
	}
}
