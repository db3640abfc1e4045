package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

// paired starts lb with one pool of two backends, on a config that continues that pool.
// The pool judges nobody, so that a slow machine cannot move a request.
func paired(t *testing.T, a, b *lbtest.Backend, config string) *lbtest.LB {
	t.Helper()
	lb := lbtest.Start(t, fmt.Sprintf(`[[listener]]
address = "{{listen}}"
pool = "web"
[pool.web]
backends = [%q, %q]
check = { timeout = "1m" }
timeout = { connect = "1m" }
breaker = { streak = 0, outliers = false }
%s`, a.Addr, b.Addr, config))
	lb.AwaitState(status.Up, a.Addr, b.Addr)
	return lb
}

// firstTime handles a path's first request with f, on whichever backend, and answers the later ones.
func firstTime(f http.HandlerFunc) http.HandlerFunc {
	var last atomic.Value
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if last.Swap(r.URL.Path) != r.URL.Path {
			f(w, r)
		} else {
			fmt.Fprint(w, "again ", string(body))
		}
	}
}

func TestRouteOptsInToRetries(t *testing.T) {
	t.Parallel()
	handler := firstTime(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	lb := paired(t, lbtest.Serve(t, handler), lbtest.Serve(t, handler), `
[[route]]
path = "/safe/"
retry = { idempotent = true, idempotency_key = true }
`)
	expectReply(t, lbtest.Do(t, http.MethodPut, lb.URL("/safe/1"), "x"), 200, "again x")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/safe/2"), "x", "Idempotency-Key: k"), 200, "again x")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/safe/3"), "x"), 502, "")
	expectReply(t, lbtest.Do(t, http.MethodPut, lb.URL("/other"), "x", "Idempotency-Key: k"), 502, "")
}

func TestRouteHedgesAndTimesOut(t *testing.T) {
	t.Parallel()
	handler := firstTime(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	lb := paired(t, lbtest.Serve(t, handler), lbtest.Serve(t, handler), `
[[route]]
path = "/hedged"
hedge = "20ms"
[[route]]
path = "/short"
timeout = { response = "50ms" }
`)
	expectReply(t, lb.Get("/hedged"), 200, "again")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/short"), "x"), 504, "")
}

func TestHashKeyKeepsAClientOnOneBackend(t *testing.T) {
	t.Parallel()
	lb := paired(t, lbtest.Named(t, "a"), lbtest.Named(t, "b"), "balance = 'hash'\nhash = 'query.user'")
	used := map[string]bool{}
	for user := range 40 {
		first, second := lb.Get(fmt.Sprint("/a?user=", user)), lb.Get(fmt.Sprint("/b?x=1&user=", user))
		if used[first.Body] = true; first.Body != second.Body {
			t.Errorf("user %d went to %s and then %s", user, first.Body, second.Body)
		}
	}
	if len(used) != 2 {
		t.Errorf("forty users went to %v", used)
	}
}

func TestFallbackNeverHidesAWrite(t *testing.T) {
	t.Parallel()
	web := lbtest.Named(t, "web")
	api := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, "spare ", r.Header.Get("X-Pool"), string(body))
	})
	lb := ruled(t, web, api, `
[[route]]
fallback = { pool = "api", reply = { status = 202, body = "later" } }
[[pool.api.request]]
set_header = "X-Pool: api"
[[route]]
path = "/dead"
pool = "dead"
fallback = { pool = "dead2", reply = "up: {backends_up.web} {backends_up.dead}" }
[[route]]
path = "/moved"
pool = "dead"
fallback = "api"
[pool.dead]
backends = "{{dead}}"
hold = "0s"
[pool.dead2]
backends = "{{dead}}"
hold = "0s"
`)
	web.Status.Store(503)
	expectReply(t, lb.Get("/"), 200, "spare api")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/"), "x"), 503, "web")
	web.Status.Store(501)
	expectReply(t, lb.Get("/"), 501, "web")
	expectReply(t, lb.Get("/dead"), 200, "up: 1 0")
	for _, body := range []string{"x", strings.Repeat("x", 200_000)} {
		if reply := lbtest.Do(t, http.MethodPost, lb.URL("/moved"), body); reply.Body != "spare api"+body {
			t.Errorf("a write of %d bytes got %d %.50q", len(body), reply.Status, reply.Body)
		}
	}
}

func TestReplacedAnswersLeaveNoBytesBehind(t *testing.T) {
	t.Parallel()
	web := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "for ", r.URL.Path)
	})
	lb := ruled(t, web, web, `response = [
  { when = "path == /empty", set_status = 204 }, { when = "path == /deny", deny = 403 }, { when = "path == /teapot", set_status = 418 },
]`)
	var requests string
	for _, path := range []string{"/empty", "/deny", "/teapot"} {
		requests += "GET " + path + " HTTP/1.1\nHost: a\n\n"
	}
	answer := sendRaw(t, lb.Addr("listen"), requests+"GET /last HTTP/1.1\nHost: a\nConnection: close\n\n")
	parts := strings.Split(answer, "HTTP/1.1 ")[1:]
	for i, want := range [][2]string{{"204", "\r\n\r\n"}, {"403", "rule\n"}, {"418", "for /teapot\r\n0\r\n\r\n"}, {"200", "for /last\r\n0\r\n\r\n"}} {
		if len(parts) != 4 || !strings.HasPrefix(parts[i], want[0]) || !strings.HasSuffix(parts[i], want[1]) || strings.Count(answer, "for /") != 2 {
			t.Fatalf("got %q", answer)
		}
	}
}

func TestRulesSeeTLSAndHTTP2(t *testing.T) {
	t.Parallel()
	lender := httptest.NewUnstartedServer(nil) // of a certificate, and a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	pair, lb := lender.TLS.Certificates[0], lbtest.New(t)
	key, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	lb.Write("site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	lb.Write("lb.toml", `
[[listener]]
address = "{{listen}}"
tls = { cert = "site.pem" }
connection = [{ count = "open" }]
request = [{ when = "tls", reply = "{scheme} {protocol} {tls_version} {local_port} {counter.open} open" }]
[counter.open]
counts = "open"
`)
	lb.Start()
	get := func() string {
		response, err := lender.Client().Get("https://" + lb.Addr("listen"))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	want := lb.Expand("https HTTP/2.0 TLSv1.3 {{listen.port}} 1 open")
	if first, second := get(), get(); first != want || second != want {
		t.Errorf("got %q and %q, want %q", first, second, want)
	}
	lb.Await("closed connections to leave the count", func() bool {
		lender.Client().CloseIdleConnections()
		return get() == want
	})
}

func TestCriticalRouteHasCapacityKept(t *testing.T) {
	t.Parallel()
	handler := func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
	}
	a, b := lbtest.Serve(t, handler), lbtest.Serve(t, handler)
	lb := paired(t, a, b, "max_concurrent = 2\nqueue = { timeout = '50ms' }\n[[route]]\npath = '/pay'\npriority = 'critical'")
	dialWire(t, lb.Addr("listen")).send("POST /hang HTTP/1.1\nHost: a\n\n")
	lb.Await("the shared slot to be taken", func() bool { return len(a.Requests())+len(b.Requests()) == 1 })
	expectReply(t, lb.Get("/browse"), 503, "")
	expectReply(t, lb.Get("/pay"), 200, "")
}
