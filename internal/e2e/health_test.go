package e2e

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func TestHealthNewBackendGetsNothingUntilItPasses(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := startChecked(t, quickCheck, a.Addr)
	b.Health.Store(http.StatusServiceUnavailable)
	lb.Write("lb.toml", checkedConfig(quickCheck, a.Addr, b.Addr))
	for range 2 {
		lb.MustCLI("reload")
		lb.servedBy("a")
	}
	lb.awaitBackend(b.Addr, status.Down, "HTTP 503")
	b.Health.Store(http.StatusOK)
	lb.AwaitState(status.Up, b.Addr)
	lb.servedBy("a", "b")
}

func TestHealthHostIsSettableAndRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	picky := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "app.test" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	moved := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})
	lb := startChecked(t, "check = { path = '/ready', host = 'app.test', expect_status = 200 }", picky.Addr, moved.Addr)
	lb.AwaitState(status.Up, picky.Addr)
	lb.awaitBackend(moved.Addr, status.Down, "HTTP 302, expected 200")
}

func TestHealthRestartShowsNoErrorPage(t *testing.T) {
	t.Parallel()
	a := lbtest.Named(t, "a")
	lb := startChecked(t, "check = { path = '/health', interval = '1h', timeout = '20s' }", a.Addr)
	lb.servedBy("a")
	a.Stop()
	request, replies := lbtest.NewRequest(t, http.MethodGet, lb.URL("/"), ""), make(chan lbtest.Reply, 1)
	go func() { replies <- lbtest.Try(request) }()
	lb.awaitBackend(a.Addr, status.Down, "connection refused")
	a.Start()
	if reply := <-replies; reply.Body != "a" {
		t.Errorf("got %+v", reply)
	}
}

func TestHealthStartupRunsFirstAndAfterARestart(t *testing.T) {
	t.Parallel()
	a := lbtest.Named(t, "a")
	a.Status.Store(http.StatusServiceUnavailable)
	lb := startChecked(t, "startup = { path = '/deep', interval = '20ms', fall = 10000 }\n"+quickCheck, a.Addr)
	for range 2 {
		lb.awaitBackend(a.Addr, status.Starting, "startup check: HTTP 503")
		lb.says("why "+a.Addr, "startup check, GET /deep")
		a.Status.Store(http.StatusOK)
		lb.AwaitState(status.Up, a.Addr)
		deep := len(a.Requests())
		a.Status.Store(http.StatusServiceUnavailable)
		lb.MustCLI("reload")
		lb.awaitProbes(a.Addr, 3)
		if b := lb.Backend(a.Addr); b.State != status.Up || len(a.Requests()) != deep {
			t.Fatalf("the startup check went on: %+v", b)
		}
		a.Stop()
		lb.awaitBackend(a.Addr, status.Down, "refused")
		a.Start()
	}
}

// talker serves each TCP connection with a function.
func talker(t *testing.T, talk func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { talk(conn); conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

func TestHealthKindsOfProbe(t *testing.T) {
	t.Parallel()
	lbtest.Need(t, "test")
	var well atomic.Bool
	page := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Well", fmt.Sprint(well.Load()))
		fmt.Fprintf(w, `{"db": {"up": %v}}`, well.Load())
	}
	secure := httptest.NewUnstartedServer(http.HandlerFunc(page))
	secure.EnableHTTP2 = true
	secure.StartTLS()
	defer secure.Close()
	redis := talker(t, func(conn net.Conn) {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		_, _ = io.WriteString(conn, map[bool]string{true: "+PONG\r\n", false: "-LOADING\r\n"}[well.Load() && line == "PING\r\n"])
	})
	services, server := health.NewServer(), grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&secure.TLS.Certificates[0])))
	services.SetServingStatus("shop", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, services)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	serve := func() string { return lbtest.Serve(t, page).Addr }
	cases := []struct{ address, check, reason string }{
		{serve(), "path = '/', expect = { json = 'db.up', equals = true }", `JSON field db.up should be "true"`},
		{serve(), "path = '/', expect = { header = 'X-Well', equals = true }", "header X-Well"},
		{serve(), `path = '/', expect = { matches = 'up": t\w+' }`, "should match"},
		{serve(), "command = ['test', '-e', '{{dir}}/well']", "exit status 1"},
		{redis, `send = "PING\r\n", expect = '+PONG'`, `got "-LOADING"`},
		{secure.Listener.Addr().String(), "path = '/', expect_body = 'true', tls.ca = 'ca.pem'", `should contain "true"`},
		{serve(), "path = '/', expect_body = 'true', http_version = 2, tls.ca = 'ca.pem', port = " + lbtest.Port(secure.Listener.Addr().String()), `should contain "true"`},
		{listener.Addr().String(), "type = 'grpc', service = 'shop', tls.ca = 'ca.pem'", "gRPC NOT_SERVING"},
	}
	slow, untrusted := serve(), serve()
	backends := []string{
		fmt.Sprintf("{ address = '%s', check = { path = '/', expect_latency = '1ns' } }", slow),
		fmt.Sprintf("{ address = '%s', check = { tls = true, port = %s } }", untrusted, lbtest.Port(listener.Addr().String())),
	}
	for _, c := range cases {
		backends = append(backends, fmt.Sprintf("{ address = '%s', check = { interval = '100ms', %s } }", c.address, c.check))
	}
	lb := checkedLB{lbtest.New(t), t}
	lb.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	lb.Write("lb.toml", "[[listener]]\naddress = '{{listen}}'\n[pool.web]\nbackends = ["+strings.Join(backends, ",\n")+"]")
	lb.Start()
	lb.awaitBackend(slow, status.Down, "the limit is 1ns")
	lb.awaitBackend(untrusted, status.Down, "certificate")
	for _, c := range cases {
		lb.awaitBackend(c.address, status.Down, c.reason)
	}
	well.Store(true)
	lb.Write("well", "")
	services.SetServingStatus("shop", grpc_health_v1.HealthCheckResponse_SERVING)
	for _, c := range cases {
		lb.AwaitState(status.Up, c.address)
	}
}

func TestHealthOverloadedNodeLeavesAndReturns(t *testing.T) {
	t.Parallel()
	node, spare := lbtest.FreeAddr(t), lbtest.Named(t, "spare")
	lbtest.Node(t, "overload.js", node)
	// Outliers stay on, since they grant the rest that the server asks for.
	lb := lbtest.Start(t, strings.Replace(checkedConfig(quickCheck+"fall = 2", node, spare.Addr), "outliers = false", "cooldown = '100ms'", 1))
	lb.AwaitState(status.Up, node, spare.Addr)
	lb.Await("the Node server to leave rotation", func() bool {
		if reply := lb.Get("/job"); reply.Status != http.StatusOK {
			t.Fatalf("a client noticed: %+v", reply)
		}
		return strings.Contains(lb.Log(), node+" is down: HTTP 503")
	})
	lb.Await("the Node server to return", func() bool { return lb.Get("/").Body == "node" })
}
