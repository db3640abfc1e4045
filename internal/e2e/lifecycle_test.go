//go:build unix

package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func readinessOf(t *testing.T, lb *lbtest.LB) string {
	t.Helper()
	reply := lbtest.Get(t, lb.AdminURL("/health?READY"))
	return http.StatusText(reply.Status) + " " + reply.Body
}

const (
	readinessUp   = `OK {"status":"UP"}`
	readinessDown = `Service Unavailable {"status":"DOWN"}`
)

func TestStopFinishesRequestsAndAnnouncesTheClose(t *testing.T) {
	t.Parallel()
	backend := startHolding(t)
	lb := lbtest.Start(t, operatedPool(backend.Addr))
	conn, err := net.Dial("tcp", lb.Addr("listen"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET /hold HTTP/1.1\r\nHost: a\r\n\r\n")
	lb.Await("the request to arrive", func() bool { return len(backend.Requests()) == 1 })

	lb.Signal(syscall.SIGTERM)
	lb.Await("the listener to close", func() bool { return !lbtest.Accepts(lb.Addr("listen")) })
	if got := readinessOf(t, lb); got != readinessDown {
		t.Errorf("while stopping: %s", got)
	}
	lb.MustCLI("probe")
	close(backend.release)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !response.Close || lb.Wait() != 0 {
		t.Errorf("the last response: %+v", response)
	}
	expectWords(t, lb.Log(), "nothing was cut")
	expectWords(t, lb.CLI("status").Stderr, "no running lb")
}

func TestStopCutsAtTheDeadlineAndSaysHowMuch(t *testing.T) {
	t.Parallel()
	backend := startHolding(t)
	lb := lbtest.Start(t, operatedPool(backend.Addr)+`timeout.drain = "100ms"`)
	backend.hold(t, lb)
	backend.hold(t, lb)
	if code := lb.Stop(); code != 0 {
		t.Errorf("exit %d", code)
	}
	expectWords(t, lb.Log(), "that were cut: 2")
}

func TestStopDelayServesOnAndASecondSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	lb := lbtest.Start(t, operatedPool(lbtest.Named(t, "a").Addr)+"[health.readiness]\nstop_delay = '1h'")
	lb.Signal(syscall.SIGINT)
	lb.WaitLog("stopping")
	expectAnswers(t, lb, 1, "[a:1]")
	if ready, reload := lb.CLI("probe", "--ready").Code, lb.CLI("reload").Code; ready != 1 || reload != 1 {
		t.Errorf("while stopping, probe --ready exits %d and reload %d", ready, reload)
	}
	if code := lb.Stop(); code != 1 {
		t.Errorf("exit %d", code)
	}
}

const quickReadiness = `
[health.readiness]
allowed = 0
sampling = "20ms"
unready = "500ms"
`

func TestSheddingMakesLBUnreadyWhileItServesOn(t *testing.T) {
	t.Parallel()
	backend := startHolding(t)
	lb := lbtest.Start(t, operatedPool(backend.Addr)+"[[route]]\npath = '/hold'\nmax_concurrent = 1\n"+quickReadiness)
	backend.hold(t, lb)
	lb.Await("readiness to go down", func() bool {
		return lb.Get("/hold").Status == http.StatusServiceUnavailable && readinessOf(t, lb) == readinessDown
	})
	expectAnswers(t, lb, 1, "[held:1]")
	if live := lbtest.Get(t, lb.AdminURL("/health?live")); live.Status != http.StatusOK || lb.Metric("lb_route_shed_total") == 0 {
		t.Errorf("liveness: %+v", live)
	}
	lb.Await("readiness to return", func() bool { return readinessOf(t, lb) == readinessUp })
	close(backend.release)
}

func TestADeadPoolLeavesLBReady(t *testing.T) {
	t.Parallel()
	backend := lbtest.Named(t, "a")
	backend.Health.Store(http.StatusServiceUnavailable)
	lb := lbtest.Start(t, operatedPool(backend.Addr)+quickReadiness)
	lb.AwaitState(status.Down, backend.Addr)
	until := lb.Backend(backend.Addr).ProbesFailed + 4 // several sampling windows
	lb.Await("more probes", func() bool {
		if reply, ready := lb.Get("/"), readinessOf(t, lb); reply.Status != http.StatusServiceUnavailable || ready != readinessUp {
			t.Fatalf("the request got %d, and readiness is %s", reply.Status, ready)
		}
		return lb.Backend(backend.Addr).ProbesFailed >= until
	})
}

func TestHealthMovesAndIsTurnedOff(t *testing.T) {
	t.Parallel()
	file := operatedPool(lbtest.Named(t, "a").Addr) + "[health]\naddress = '{{health}}'\npath = '/up'\n"
	lb := lbtest.Start(t, file)
	expectWords(t, lbtest.Get(t, lb.Expand("http://{{health}}/up")).Body, `{"status":"UP"}`)
	if reply := lbtest.Get(t, lb.Expand("http://{{health}}/api/status")); reply.Status != http.StatusNotFound {
		t.Errorf("the API on the health address: %+v", reply)
	}
	lb.MustCLI("probe")
	lb.Write("lb.toml", file+"enabled = false")
	lb.MustCLI("reload")
	expectWords(t, lb.CLI("probe").Stderr, "turned off")
	if lbtest.Accepts(lb.Addr("health")) {
		t.Error("the health address is still open")
	}
}
