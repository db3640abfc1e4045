package e2e

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"lb/internal/lbtest"
)

func TestRateLimitsSurviveReloads(t *testing.T) {
	t.Parallel()
	web := lbtest.Named(t, "web")
	lb := ruled(t, web, web, `
[[route]]
name = "login"
path = "/login"
rate_limit = { rate = 2, per = "1h" }
[[route]]
path = "/keyed"
rate_limit = { rate = 1, per = "1h", by = "header.X-Key" }
[[route]]
path = "/queued"
rate_limit = { rate = 50, burst = 1, queue = 10, by = "route" }
`)
	expectReply(t, lb.Get("/login"), 200, "web")
	expectReply(t, lb.Get("/login"), 200, "web")
	lb.MustCLI("reload")
	if reply := lb.Get("/login", "X-Forwarded-For: 10.0.0.1"); reply.Status != 429 || len(reply.Header.Get("Retry-After")) != len("1800") {
		t.Errorf("got %+v", reply)
	}
	expectReply(t, lb.Get("/keyed", "X-Key: a"), 200, "web")
	expectReply(t, lb.Get("/keyed", "X-Key: b"), 200, "web")
	expectReply(t, lb.Get("/keyed", "X-Key: a"), 429, "")
	var clients sync.WaitGroup
	for range 5 {
		request := lbtest.NewRequest(t, http.MethodPost, lb.URL("/queued"), "body")
		clients.Go(func() { expectReply(t, lbtest.Try(request), 200, "web") })
	}
	clients.Wait()
	expectReply(t, lbtest.Get(t, lb.AdminURL("/api/status")), 200, `"name":"login","active":0,"shed":0,"limited":1`)
}

func TestFullRouteShedsAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	slow := lbtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow/hang" {
			<-r.Context().Done()
		}
	})
	lb := ruled(t, slow, slow, "[[route]]\npath = '/slow/'\nmax_concurrent = 1")
	conn, err := net.Dial("tcp", lb.Addr("listen"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Write([]byte("GET /slow/hang HTTP/1.1\r\nHost: a\r\n\r\n"))
	lb.Await("the slot to be taken", func() bool { return len(slow.Requests()) == 1 })
	reply := lb.Get("/slow/")
	if expectReply(t, reply, 503, "", "Retry-After: 1"); !strings.Contains(reply.Header.Get("Proxy-Status"), "max_concurrent") {
		t.Errorf("Proxy-Status is %q", reply.Header.Get("Proxy-Status"))
	}
	expectReply(t, lb.Get("/other"), 200, "")
	conn.Close()
	lb.Await("the slot to be freed", func() bool { return lb.Get("/slow/").Status == 200 })
}

func TestConnectionRules(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"http", "tcp"} {
		web, api := lbtest.Named(t, "web"), lbtest.Named(t, "api")
		lb := ruled(t, web, api, "mode = '"+mode+`'
connection = [{ concurrency_limit = { max = 1 } }, { when = "client in 127.0.0.0/8", pool = "api" }]`)
		conn, err := net.Dial("tcp", lb.Addr("listen"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		conn.Write([]byte("GET / HTTP/1.1\r\nHost: a\r\n\r\n"))
		lb.Await("the first connection's request", func() bool { return len(api.Requests()) == 1 })
		get := func() lbtest.Reply { return lbtest.Try(lbtest.NewRequest(t, http.MethodGet, lb.URL("/"), "")) }
		if reply := get(); reply.Err == nil {
			t.Errorf("%s: a second connection got %+v", mode, reply)
		}
		conn.Close()
		lb.Await("room for a connection", func() bool { return get().Body == "api" })
	}
}
