//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func TestHealthOwnStallIsNotTheBackendsFault(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	var trap atomic.Bool
	caught, release := make(chan bool), make(chan bool)
	a := lbtest.Serve(t, func(http.ResponseWriter, *http.Request) {
		if trap.CompareAndSwap(true, false) {
			caught <- true
			<-release
		}
	})
	defer close(release)
	lb := startChecked(t, "check = { path = '/', interval = '50ms', fall = 1, timeout = '"+timeout.String()+"' }", a.Addr)
	lb.AwaitState(status.Up, a.Addr)
	trap.Store(true)
	<-caught
	lb.Signal(syscall.SIGSTOP)
	time.Sleep(timeout) // the stall is the input, not a wait
	lb.Signal(syscall.SIGCONT)
	lb.awaitProbes(a.Addr, 1)
	if strings.Contains(lb.Log(), "is down") {
		t.Error("the backend was blamed")
	}
	lb.says("why "+a.Addr, "did not count")
}
