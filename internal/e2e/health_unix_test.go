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
)

func TestHealthOwnStallIsNotTheBackendsFault(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	var probed atomic.Bool
	caught := make(chan bool, 1)
	a := lbtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if !probed.Swap(true) {
			caught <- true
			<-r.Context().Done()
		}
	})
	// A first probe that fails takes a backend down. The long interval keeps that probe in the history.
	lb := checkedLB{lbtest.New(t), t}
	lb.Write("lb.toml", checkedConfig("check = { path = '/', interval = '1h', rise = 1, timeout = '"+timeout.String()+"' }", a.Addr))
	lb.Launch("run", "--admin", "{{admin}}")
	lb.Await("the first probe", func() bool { return len(caught) > 0 })
	lb.Signal(syscall.SIGSTOP)
	time.Sleep(timeout) // the stall is the input, not a wait
	lb.Signal(syscall.SIGCONT)
	lb.WaitLog(a.Addr + " is up")
	if strings.Contains(lb.Log(), "is down") {
		t.Error("the backend was blamed")
	}
	lb.Await("why to tell of the stall", func() bool {
		return strings.Contains(strings.Join(strings.Fields(lb.CLI("why", a.Addr).Stdout), " "), "did not count")
	})
}
