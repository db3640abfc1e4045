package pool

import (
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lb/config"
	"lb/internal/clock"
)

// chaos is a random pool under random traffic, faults and operator's actions.
func chaos(r *rapid.T) *world {
	cfg := defaults(sticky, func(cfg *config.Pool) {
		cfg.Balance = rapid.SampledFrom(config.LeastConn.Values()).Draw(r, "balance")
		cfg.MaxConcurrent = rapid.SampledFrom([]int{0, 0, 1, 8}).Draw(r, "limit")
		cfg.Queue.Size = rapid.SampledFrom([]int{0, 3, 1000}).Draw(r, "queue")
		cfg.Breaker.MaxEjected = rapid.SampledFrom([]int{50, 90, 100}).Draw(r, "max ejected")
		cfg.Breaker.Outliers = rapid.IntRange(0, 3).Draw(r, "outliers") > 0
		cfg.Breaker.Cooldown = 500 * ms
		cfg.Retry.Attempts = rapid.SampledFrom([]int{0, 0, 4}).Draw(r, "attempts")
		cfg.Hold = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(r, "hold")
		cfg.SlowStart = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(r, "slow start")
		cfg.FailOpen, cfg.CutWhenDown = rapid.Bool().Draw(r, "fail open"), rapid.Bool().Draw(r, "cut")
	})
	list := members(rapid.IntRange(1, 5).Draw(r, "backends"))
	for i := range list {
		list[i].MaxConcurrent = rapid.SampledFrom([]int{0, 0, 2}).Draw(r, "backend's limit")
	}
	w := newWorld(cfg, list, rapid.Uint64Range(0, 1<<30).Draw(r, "seed"))
	w.pool.ReserveForCritical(rapid.Bool().Draw(r, "reserve"), w.now)
	writes := rapid.SampledFrom([]float64{0, 0.3, 1}).Draw(r, "writes")
	w.offer(80, false, 4*time.Second, func() job { return w.anyJob(writes) })
	for range rapid.IntRange(1, 8).Draw(r, "mishaps") {
		s := rapid.SampledFrom(w.servers).Draw(r, "server")
		mishaps := []func(){
			s.kill, s.mend, func() { s.frozen = !s.dead }, func() { s.failEvery = 1 }, func() { s.failChance = 0.4 },
			func() { s.delay = 400 * ms }, func() { w.thawAt = w.now.Add(200 * ms) },
			func() { s.backend.SetAdmin(Drain, w.now); s.backend.CutAt(w.now.Add(100*ms), w.now) },
			func() { s.backend.SetWeight(0, w.now) }, func() { w.pool.SetMembers(list, w.now) },
		}
		w.after(time.Duration(rapid.IntRange(0, 3500).Draw(r, "at"))*ms, mishaps[rapid.IntRange(0, len(mishaps)-1).Draw(r, "mishap")])
	}
	w.run(4 * time.Second)
	w.mendAll()
	for _, s := range w.servers {
		s.backend.SetAdmin(Ready, w.now)
		s.backend.SetWeight(-1, w.now)
	}
	w.run(20 * time.Second)
	return w
}

func (w *world) anyJob(writes float64) job {
	j := job{path: w.rand.Uint64N(3), write: w.rand.Float64() < writes, takes: fixed(5 * ms)}
	switch w.rand.IntN(12) {
	case 0:
		j.path, j.broken = 9, true
	case 1:
		j.leaves = time.Duration(1+w.rand.IntN(100)) * ms
	case 2:
		j.body = 300 * ms
	case 3:
		j.edit = func(r *Request) { r.Hedge = 2 * ms }
	case 4:
		j.edit = func(r *Request) { r.Pin = w.servers[0].backend.Token() }
	case 5, 6:
		j.edit = func(r *Request) { r.Priority = config.PriorityLow.Values()[w.rand.IntN(3)] }
	}
	return j
}

func TestInvariantsHoldUnderChaos(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		w := chaos(r)
		s := w.pool.Snapshot(w.now)
		if s.Active+s.Queued+s.Held+w.pool.critical != 0 {
			r.Fatalf("the gauges are not zero: %+v", s)
		}
		for _, b := range s.Backends {
			var ended uint64
			for _, n := range b.Causes {
				ended += n
			}
			if ended != b.Attempts || b.Active != 0 || b.Limit > 0 && b.MaxActive > b.Limit {
				r.Fatalf("%d leases ended of those on %+v", ended, b)
			}
		}
		resent := 0
		for _, c := range w.calls {
			if !c.done || c.write && c.runs > 1 || c.runs-c.reconnects > w.cfg.Retry.Sends {
				r.Fatalf("a request (write: %v) ran %d times; done: %v", c.write, c.runs, c.done)
			}
			resent += max(c.runs-c.reconnects-1, 0)
		}
		if allowed := len(w.calls)/5 + 10 + 4 + w.busiest; resent > allowed {
			r.Fatalf("%d requests were sent again, and the budget allows %d", resent, allowed)
		}
	})
}

func TestARecoveredBackendAlwaysReturns(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		w := chaos(r)
		writes := rapid.SampledFrom([]float64{0, 0.9, 1}).Draw(r, "later writes")
		w.offer(10, true, 15*time.Second, func() job { return job{write: w.rand.Float64() < writes, takes: fixed(5 * ms)} })
		w.run(15 * time.Second)
		for _, b := range w.pool.Snapshot(w.now).Backends {
			if b.State != StateUp {
				r.Fatalf("%s is %s: %s; %s", b.Address, b.State, b.Evidence, b.Return)
			}
		}
	})
}

type signal chan struct{}

func (s signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// With no deadline on the queue, a lost wake-up hangs this test.
func TestManyGoroutinesShareAPool(t *testing.T) {
	t.Parallel()
	p, backends := upPool(defaults(limit(3), func(cfg *config.Pool) { cfg.Queue.Timeout = 0 }), members(3))
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			woken := make(signal, 1)
			for i := range 500 {
				r, l := &Request{Repeatable: true, Waker: woken}, new(Lease)
				for p.Acquire(r, l, epoch).Verdict != Granted {
					<-woken
				}
				if worker == 0 {
					backends[0].SetHealth([]Health{Unresponsive, Up}[i%2], epoch)
				}
				if l.ReviewAt() <= epoch {
					l.Review(ms, true, epoch)
				}
				l.Report(ok200, epoch)
				l.End(Answered, epoch)
				p.Finish(r, epoch)
			}
		})
	}
	workers.Wait()
	expect(t, "active", p.Snapshot(clock.Now()).Active, 0)
}
