package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func answers(lb *lbtest.LB, n int) (names string) {
	for range n {
		names += lb.Get("/").Body
	}
	return names
}

func TestPoolWeightsAndBackups(t *testing.T) {
	t.Parallel()
	a, b, spare := lbtest.Named(t, "a"), lbtest.Named(t, "b"), lbtest.Named(t, "s")
	lb := lbtest.Start(t, fmt.Sprintf(`
[[listener]]
address = "{{listen}}"
pool = "web"
[pool.web]
backends = [{ address = %q, weight = 2 }, %q, { address = %q, backup = true }]
`+inTurn, a.Addr, b.Addr, spare.Addr))
	lb.AwaitState(status.Up, a.Addr, b.Addr)
	lb.AwaitState(status.Standby, spare.Addr)
	if got := answers(lb, 6); got != "abaaba" {
		t.Errorf("got %s", got)
	}
	a.Stop()
	b.Stop()
	if got := answers(lb, 3); got != "sss" {
		t.Errorf("with the others gone, got %s", got)
	}
}

func TestPoolSlowStartRunsFromRecovery(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := pooled(t, inTurn+"slow_start = '1h'\ncheck.interval = '20ms'", a, b)
	if got := answers(lb, 4); got != "abab" {
		t.Errorf("at the start, got %s", got)
	}
	b.Health.Store(503)
	lb.AwaitState(status.Down, b.Addr)
	b.Health.Store(200)
	lb.AwaitState(status.Up, b.Addr)
	if got := answers(lb, 44); strings.Count(got, "b") < 2 || strings.Count(got, "b") > 12 {
		t.Errorf("after its recovery, got %s", got)
	}
}

func TestPoolQueuesByPriorityAndShedsPastTheBound(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	web := lbtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	lb := pooled(t, `
max_concurrent = 1
queue = { size = 2, timeout = "1m" }
[[route]]
path = "/low"
pool = "web"
priority = "low"
[[route]]
path = "/critical"
pool = "web"
priority = "critical"
`, web)
	var clients sync.WaitGroup
	for i, c := range []struct {
		path   string
		status int
	}{{"/first", 200}, {"/low", 503}, {"/normal", 200}, {"/critical", 200}} {
		request := lbtest.NewRequest(t, http.MethodGet, lb.URL(c.path), "")
		clients.Go(func() { expectReply(t, lbtest.Try(request), c.status, "") })
		lbtest.Eventually(t, c.path+" is in the pool", func() bool {
			pool := lb.Status().Pools[0]
			return pool.Active+pool.Queued+int(pool.Shed) == i+1
		})
	}
	close(release)
	clients.Wait()
	var order string
	for _, r := range web.Requests() {
		order += r.URL.Path
	}
	if order != "/first/critical/normal" {
		t.Errorf("the backend got %s", order)
	}
}

func TestPoolRestsABackendThatAsks(t *testing.T) {
	t.Parallel()
	busy := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	lb := pooled(t, "", busy, lbtest.Named(t, "b"))
	if got := answers(lb, 6); got != "bbbbbb" || len(busy.Requests()) != 1 || lb.Backend(busy.Addr).State != status.Resting {
		t.Errorf("got %s, with %d requests to the busy backend", got, len(busy.Requests()))
	}
}

func TestRolloutIsJudgedByItsTraffic(t *testing.T) {
	t.Parallel()
	for code, want := range map[int32]struct {
		oldTakes time.Duration // so that a good release is the quicker one, even if this machine slows down
		state    status.Phase
		then     string
	}{200: {200 * time.Millisecond, status.Promoted, "newnew"}, 500: {0, status.RolledBack, "oldold"}} {
		fresh, old := lbtest.Named(t, "new"), lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(want.oldTakes)
			fmt.Fprint(w, "old")
		})
		fresh.Status.Store(code)
		lb := pooled(t, inTurn+fmt.Sprintf(`rollout = { backends = [%q], steps = [50, 100], step_time = "50ms", min_requests = 3 }`, fresh.Addr), old)
		lbtest.Eventually(t, "the verdict", func() bool {
			expectReply(t, lb.Get("/"), 200, "")
			return lb.Status().Pools[0].Rollout.Phase == want.state
		})
		if lb.MustCLI("reload"); answers(lb, 2) != want.then {
			t.Errorf("%s: a reload changed the verdict", want.state)
		}
		if want.state == status.RolledBack {
			expectWords(t, lb.MustCLI("why", fresh.Addr), "rolled back, has to be promoted or replaced")
		}
	}
}
