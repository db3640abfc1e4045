//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"lb/internal/lbtest"
)

func TestStopAnnouncesCloseFinishesRequestsAndCutsAtTheDeadline(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", `timeout.drain = "4s"`)
		unused := r.dial()
		answered, answering := r.open(plainGET)
		forgotten, _ := r.open(plainGET)
		tunnel, tunnelEnd := r.open("GET / HTTP/1.1\nHost: a\nConnection: upgrade\nUpgrade: x\n\n")
		tunnelEnd.send("HTTP/1.1 101 OK\nUpgrade: x\n\n")
		tunnel.head()

		r.Signal(syscall.SIGTERM)
		unused.expectEnd()
		answering.send(plainOK)
		answered.expectHead("HTTP/1.1 200", "Connection: close")
		tunnel.send("still here")
		tunnelEnd.expect("still here")

		forgotten.expectHead("HTTP/1.1 503", "outlasted a drain")
		forgotten.Close()
		tunnel.expectEnd()
		if code := r.Wait(); code != 0 || !strings.Contains(r.Log(), `"cut":2`) {
			t.Errorf("exit code %d, log:\n%s", code, r.Log())
		}
	})
}

func TestStopWaitsForAnHTTP2ClientToReadTheEndOfItsResponse(t *testing.T) {
	t.Parallel()
	const size = 50_000 // it fits in the pipe, so the exchange ends before the client has it
	backend := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, size)) })
	lb := frontBackend(lbtest.New(t), backend.Addr, "", "")
	client := h2cClient()
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 4096}
	response, err := client.Get(lb.URL("/"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lb.Signal(syscall.SIGTERM)
	time.Sleep(3 * time.Second)
	if n, err := io.Copy(io.Discard, response.Body); n != size || err != nil {
		t.Errorf("got %d bytes, %v", n, err)
	}
	if code := lb.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestMaxConnectionsMakesClientsWait(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "max_connections = 1", "keep_alive = false")
		first, backend := r.open(plainGET)
		second := r.dial().send(plainGET)
		backend.send(plainOK)
		first.expect(plainOK)
		if accepted := r.Status().Listeners[0].Accepted; accepted != 1 {
			t.Errorf("%d connections were accepted", accepted)
		}
		first.Close()
		r.accept().send(plainOK)
		second.expect(plainOK)
	})
}
