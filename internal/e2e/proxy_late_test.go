package e2e

import (
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

func TestWaitingForABackendIsNotTheClientsStall(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, `timeout.stall = "100ms"`, "")
		client, backend := r.open(plainGET)
		for range 2 {
			time.Sleep(200 * time.Millisecond)
			backend.send(plainOK)
			client.expect(plainOK)
			client.send(plainGET)
			backend.expectRequest(plainGET)
		}
	})
}

// Node answers Expect by itself, so a handler's head can come before the body has begun.
func TestUploadFollowsAContinueAndAnEarlyAnswer(t *testing.T) {
	const answer = "HTTP/1.1 100 Continue\n\n" + chunkedOK
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "").open("PUT / HTTP/1.1\nHost: a\nExpect: 100-continue\nContent-Length: 2\n\n")
		backend.send(answer)
		client.expect(answer)
		client.send("hi")
		backend.expect("hi")
	})
}

func TestBodyPastTheLimitNeverReachesABackendWhole(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "[[route]]\npool = \"web\"\nmax_body = 4").open(chunkedPOST + "3\nabc\n")
		backend.expect("3\nabc\n")
		client.send("2\nde\n0\n\n")
		client.expectHead("HTTP/1.1 413")
		if rest, _ := backend.rest(); strings.Contains(rest, "de") {
			t.Errorf("the backend got %q", rest)
		}
	})
}

func TestBackendThatGivesUpOnASilentUploadIsNotBlamed(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "").open(chunkedPOST)
		time.Sleep(1200 * time.Millisecond)
		backend.Close()
		client.expectHead("HTTP/1.1 408")
	})
}
