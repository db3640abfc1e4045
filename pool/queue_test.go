package pool

import (
	"slices"
	"testing"
	"time"

	"lb/config"
)

func limit(n int) func(*config.Pool) { return func(cfg *config.Pool) { cfg.MaxConcurrent = n } }

func with(priority config.Priority) Request { return Request{Priority: priority} }

func TestTheQueueServesByPriorityAndShedsTheLowest(t *testing.T) {
	g := newRig(t, even(1), limit(1), func(cfg *config.Pool) { cfg.Queue.Size = 3 })
	running := g.start(get())
	low, lower, normal := g.start(with(config.PriorityLow)), g.start(with(config.PriorityLow)), g.start(get())
	expect(t, "queued", low.Admission, Admission{Wait, AtCapacity, g.now.Add(5 * time.Second)})
	expect(t, "past the bound", g.start(with(config.PriorityLow)).Reason, QueueFull)
	critical := g.start(with(config.PriorityCritical))
	expect(t, "shed for a critical one", lower.wakes == 1 && g.ask(lower).Reason == QueueFull, true)
	for _, next := range []*client{critical, normal, low} {
		g.answer(running, ok200)
		newcomer := g.start(with(config.PriorityLow))
		expect(t, "a newcomer", newcomer.Verdict, Wait)
		g.Finish(&newcomer.Request, g.now)
		expect(t, "the next in line", next.wakes == 1 && g.ask(next).Verdict == Granted, true)
		running = next
	}
}

func TestAWaiterTimesOutOrLeavesWithoutATrace(t *testing.T) {
	g := newRig(t, even(1), limit(1))
	running, late := g.start(get()), g.start(get())
	g.wait(5 * time.Second)
	expect(t, "reason", g.ask(late).Reason, QueueTimeout)
	leaves, next := g.start(get()), g.start(get())
	g.answer(running, ok200)
	g.Finish(&leaves.Request, g.now) // it had been given the seat
	expect(t, "the seat goes on", next.wakes == 1 && g.ask(next).Verdict == Granted, true)
	g.answer(next, ok200)
	s := g.Snapshot(g.now)
	expect(t, "active and queued", s.Active+s.Queued, 0)
	expect(t, "shed", s.Denied[QueueTimeout], 1)
}

func TestCapacityIsReservedForCriticalRequests(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pool, backend, shared int }{
		"a fifth": {10, 0, 8}, "at least one": {2, 0, 1}, "of the backends' limits": {0, 5, 8},
	} {
		g := rigOf(t, even(2), limit(c.pool))
		g.ReserveForCritical(true, g.now)
		for _, b := range g.backends {
			b.SetLimit(c.backend, g.now)
		}
		granted := func(r Request) (n int) {
			for g.start(r).Verdict == Granted {
				n++
			}
			return n
		}
		expect(t, name+", normal", granted(get()), c.shared)
		expect(t, name+", critical", granted(with(config.PriorityCritical)), max(c.pool, 2*c.backend)-c.shared)
	}
}

func TestHalfOfAnIdleReserveIsLentWhileRequestsEndQuickly(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		slots, free int
		takes       time.Duration
	}{"quick": {20, 2, ms}, "slow": {20, 4, time.Second}, "a reserve of one": {5, 1, ms}} {
		g := rigOf(t, even(2), limit(c.slots))
		g.ReserveForCritical(true, g.now)
		first := g.start(get())
		for range 2 * c.slots {
			g.start(get())
		}
		g.wait(c.takes)
		g.answer(first, ok200)
		free := 0
		for g.start(with(config.PriorityCritical)).Verdict == Granted {
			free++
		}
		expect(t, name+": slots left for critical requests", free, c.free)
	}
}

func TestAStickyRequestWaitsForItsOwnBackendAndBlocksNobody(t *testing.T) {
	g := newRig(t, even(2), sticky)
	for _, b := range g.backends {
		b.SetLimit(1, g.now)
	}
	onA, onB := g.start(get()), g.start(get())
	stuck, free := g.start(Request{Pin: g.backends['a'].Token()}), g.start(get())
	g.answer(onB, ok200)
	expect(t, "with b free", g.ask(stuck).on()+g.ask(free).on(), "-b")
	g.answer(onA, ok200)
	expect(t, "with a free", g.ask(stuck).on(), "a")
}

func TestAKeptAnswerDoesNotBlockItsOwnRetry(t *testing.T) {
	g := newRig(t, even(2), limit(1))
	c := g.start(get())
	expect(t, "decision", c.lease.Report(err500, g.now), Retry)
	expect(t, "the retry", g.Acquire(&c.Request, new(Lease), g.now).Verdict, Granted)
}

func TestAtFiveTimesCapacityCriticalRequestsDoNotSuffer(t *testing.T) {
	t.Parallel()
	for _, percent := range []int{5, 10, 20} {
		overload(t, percent)
	}
}

// overload offers five times the capacity, with critical requests for a percentage of the capacity.
func overload(t *testing.T, percent int) {
	const slots, service, capacity = 20, 50 * ms, 400
	w := newWorld(defaults(limit(slots)), members(2), 1)
	w.pool.ReserveForCritical(true, w.now)
	w.offer(5*capacity, false, 5*time.Second, func() job {
		priority := []config.Priority{config.PriorityLow, config.PriorityNormal}[w.rand.IntN(2)]
		if w.rand.IntN(5*100) < percent {
			priority = config.PriorityCritical
		}
		return job{takes: fixed(service), edit: func(r *Request) { r.Priority = priority }}
	})
	w.run(5 * time.Second)
	served := 0
	for _, c := range w.calls {
		if c.status == 200 {
			served++
		}
	}
	w.run(time.Minute)
	critical := slices.DeleteFunc(w.calls, func(c *call) bool { return c.request.Priority != config.PriorityCritical })
	if i := slices.IndexFunc(critical, func(c *call) bool { return c.status != 200 || c.took > 2*service }); i >= 0 {
		t.Errorf("%d%%: a critical request got %d after %s", percent, critical[i].status, critical[i].took)
	}
	if served < 5*capacity*9/10 {
		t.Errorf("%d%%: %d requests were served in 5 s", percent, served)
	}
}
