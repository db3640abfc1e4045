//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/miekg/dns"

	"lb/internal/admin"
	"lb/internal/discovery/dnstest"
	"lb/internal/lbtest"
	"lb/internal/status"
)

// reloader reloads through the API, which is quicker than starting lb reload.
func reloader(t *testing.T, lb *lbtest.LB) func(file string) {
	instance := savedInstance(t, lb)
	return func(file string) {
		t.Helper()
		lb.Write("lb.toml", file)
		if _, err := instance.Post(t.Context(), "reload", admin.Order{}); err != nil {
			t.Fatal(err)
		}
	}
}

func echoesWebSockets(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/socket" {
		_, _ = io.Copy(w, r.Body)
		return
	}
	if socket, err := websocket.Accept(w, r, nil); err == nil {
		conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
		_, _ = io.Copy(conn, conn)
		conn.Close()
	}
}

// postUntil sends POSTs over one connection, so that neither a close nor a failure can hide behind a retry.
func postUntil(stop *atomic.Bool, address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for n := 0; n == 0 || !stop.Load(); n++ {
		_ = conn.SetDeadline(time.Now().Add(lbtest.Patience))
		body := fmt.Sprintf("%08d", n)
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 8\r\n\r\n%s", body)
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return fmt.Errorf("request %d: %w", n, err)
		}
		got, _ := io.ReadAll(response.Body)
		if response.Body.Close(); string(got) != body {
			return fmt.Errorf("request %d: %s %q", n, response.Status, got)
		}
	}
	return nil
}

func TestTwoHundredReloadsUnderLoadLoseAndLeakNothing(t *testing.T) {
	t.Parallel()
	a, b, extra, down := lbtest.Serve(t, echoesWebSockets), lbtest.Serve(t, echoesWebSockets), lbtest.Serve(t, echoesWebSockets), lbtest.Named(t, "down")
	down.Health.Store(http.StatusServiceUnavailable)
	plain := operatedPool(a.Addr, b.Addr, down.Addr)
	lb := lbtest.New(t)
	lb.Env = append(lb.Env, "GOGC=20") // the collector's goal then follows the live heap closely
	lb.Write("lb.toml", plain)
	lb.Start().AwaitState(status.Up, a.Addr, b.Addr)
	var tunnels []net.Conn
	for range 4 {
		socket, _, err := websocket.Dial(t.Context(), lb.URL("/socket"), nil) //nolint:bodyclose // the socket owns it
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = socket.CloseNow() }()
		tunnels = append(tunnels, websocket.NetConn(t.Context(), socket, websocket.MessageText))
	}

	reload := reloader(t, lb)
	underLoad := func(reloads int) {
		var stop atomic.Bool
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop.Store(true)
		address := lb.Addr("listen")
		for range 4 {
			clients.Go(func() {
				if err := postUntil(&stop, address); err != nil {
					t.Error(err)
				}
			})
		}
		for i := range reloads / 2 {
			// A backend, a listener and a pool come and go, and the new pool takes the traffic meanwhile.
			reload(operatedPool(a.Addr, b.Addr, down.Addr, extra.Addr) + fmt.Sprintf(`
[pool.p%[1]d]
backends = [%[2]q]
check.assume_up = true
[[route]]
path = "/"
pool = "p%[1]d"
[[listener]]
address = "{{second}}"`, i, extra.Addr))
			reload(plain)
		}
	}
	underLoad(20)
	lb.Await("the dropped pools to go", func() bool { return len(lb.Status().Pools) == 1 })
	limits := map[string]float64{"lb_go_goroutines": 10, "lb_process_open_fds": 10, "lb_go_memstats_next_gc_bytes": 2 << 20}
	for name := range limits {
		limits[name] += lb.Metric(name)
	}
	underLoad(200)

	for _, tunnel := range tunnels {
		echo := make([]byte, 4)
		_, _ = io.WriteString(tunnel, "ping")
		if _, err := io.ReadFull(tunnel, echo); err != nil || string(echo) != "ping" {
			t.Errorf("a tunnel answers %q, %v", echo, err)
		}
	}
	if got := len(down.Requests()); got != 0 || lb.Metric("lb_reloads_total", `"ok"`) != 220 {
		t.Errorf("the backend that is down got %d requests", got)
	}
	for name, limit := range limits {
		lb.Await(fmt.Sprint(name, " to fall to ", limit), func() bool { return lb.Metric(name) <= limit })
	}
}

func TestReloadsKeepTheRotationAndTheFileWins(t *testing.T) {
	t.Parallel()
	a, b, c := lbtest.Named(t, "a"), lbtest.Named(t, "b"), lbtest.Named(t, "c")
	file := operatedPool(a.Addr, b.Addr)
	lb := lbtest.Start(t, file)
	lb.AwaitState(status.Up, a.Addr, b.Addr)
	reload := reloader(t, lb)
	for range 10 {
		lb.Get("/")
		reload(file)
	}
	if len(a.Requests()) != 5 || lb.Backend(a.Addr).Requests != 5 {
		t.Errorf("a got %d of 10 requests, and lb counts %d", len(a.Requests()), lb.Backend(a.Addr).Requests)
	}
	lb.Write("lb.toml", operatedPool(c.Addr))
	lb.Signal(syscall.SIGHUP)
	lb.Await("the reload", func() bool { return lb.Status().Config.Reloads == 11 })
	expectAnswers(t, lb, 4, "[c:4]")
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := lbtest.Start(t, operatedPool(a.Addr))
	fresh := operatedPool(b.Addr) + "[health]\naddress = '{{health}}'\n[[listener]]\naddress = '{{second}}'\n"
	for file, cause := range map[string]string{
		"":                                    "listener",
		operatedPool(b.Addr) + "holdd = '1s'": "lb.toml:11",
		fresh + "[[listener]]\naddress = '" + b.Addr + "'": "in use",
	} {
		lb.Write("lb.toml", file)
		result := lb.CLI("reload")
		expectWords(t, fmt.Sprint(result.Code, " ", result.Stderr), "1 lb: the reload was refused", cause)
		expectWords(t, lb.Status().Config.Error, cause)
		expectAnswers(t, lb, 2, "[a:2]")
	}
	if lbtest.Accepts(lb.Addr("second")) || lbtest.Accepts(lb.Addr("health")) || lb.Metric("lb_config_ok") != 0 {
		t.Error("a refused reload left an address open, or is not shown")
	}
}

func TestARemovedBackendDrainsToItsDeadline(t *testing.T) {
	t.Parallel()
	old, stuck, next := startHolding(t), startHolding(t), lbtest.Named(t, "next")
	lb := lbtest.Start(t, operatedPool(old.Addr))
	reload, finishing := reloader(t, lb), old.hold(t, lb)
	reload(operatedPool(stuck.Addr))
	lb.AwaitState(status.Leaving, old.Addr)
	cut := stuck.hold(t, lb)
	close(old.release)
	if got := <-finishing; got.Body != "held" {
		t.Errorf("the request that finished in time got %+v", got)
	}
	reload(operatedPool(next.Addr) + `timeout.drain = "100ms"`)
	if got := <-cut; got.Status == http.StatusOK {
		t.Errorf("the request that outlasted the deadline got %+v", got)
	}
	lb.WaitLog(stuck.Addr + " had 1 request cut")
	lb.Await("both to go", func() bool { return len(lb.Status().Pools[0].Backends) == 1 })
}

func TestWatchFollowsWritesRenamesAndSwappedSymlinks(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := lbtest.New(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	in := func(name string) string { return filepath.Join(lb.Dir, name) }
	lb.Write("v1/lb.toml", operatedPool(a.Addr))
	lb.Write("v2/lb.toml", operatedPool(b.Addr))
	must(os.Symlink("v1", in("..data")))
	must(os.Symlink("..data/lb.toml", in("lb.toml")))
	lb.Start("--watch")

	must(os.Symlink("v2", in("..data_tmp")))
	must(os.Rename(in("..data_tmp"), in("..data")))
	lb.AwaitState(status.Up, b.Addr)
	must(os.Rename(lb.Write("lb.toml~", operatedPool(a.Addr)), in("lb.toml")))
	lb.AwaitState(status.Up, a.Addr)
	lb.Write("lb.toml", "")
	lb.WaitLog("reload refused")
	lb.Write("lb.toml", operatedPool(b.Addr))
	lb.AwaitState(status.Up, b.Addr)
}

func TestANameIsFollowedThroughAbsenceMovesAndOutages(t *testing.T) {
	t.Parallel()
	a, b, nameserver := lbtest.Named(t, "a"), lbtest.Named(t, "b"), dnstest.Start(t)
	pointAt := func(backend *lbtest.Backend) {
		nameserver.Set("_http._tcp.app.test. 3600 SRV 0 1 "+lbtest.Port(backend.Addr)+" host.test.", "host.test. 3600 A 127.0.0.1")
	}
	file := operatedPool("srv:_http._tcp.app.test") + fmt.Sprintf("dns.nameservers = [%q]\n", nameserver.Address)
	lb := lbtest.Start(t, file+"dns.refresh = '1h'")
	lb.WaitLog("does not resolve yet")
	expectWords(t, lb.MustCLI("status"), "app.test does not resolve")
	pointAt(a)
	lb.AwaitState(status.Up, a.Addr)
	expectAnswers(t, lb, 1, "[a:1]")

	// With an hour to the next refresh, only the failed connect can prompt a look-up.
	pointAt(b)
	a.Stop()
	lb.AwaitState(status.Up, b.Addr)
	expectAnswers(t, lb, 1, "[b:1]")

	nameserver.Fail(dns.TypeSRV, dns.TypeA)
	reloader(t, lb)(file + "dns.refresh = '20ms'")
	lb.WaitLog("its last addresses stay")
	expectAnswers(t, lb, 1, "[b:1]")
	if got := lb.Metric("lb_backend_requests_total", `backend="srv:_http._tcp.app.test"`); got != 3 {
		t.Errorf("the name has had %v requests, want 3", got)
	}
}
