//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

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
