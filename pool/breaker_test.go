package pool

import (
	"strings"
	"testing"
	"time"

	"lb/config"
)

// until sends requests until one goes to the named backend first.
func (g *rig) until(name string, r Request) {
	g.t.Helper()
	for range 100 {
		if strings.HasPrefix(g.send(r), name) {
			return
		}
	}
	g.t.Fatalf("no request went to %s", name)
}

func (g *rig) ejectA() {
	g.t.Helper()
	for g.answers['a'] = err500; g.state('a') != StateEjected; {
		g.until("a", get())
	}
}

func TestAStreakEjectsAndOneTrialDecides(t *testing.T) {
	g := newRig(t, even(2), noOutliers)
	g.answers['a'] = err500
	expect(t, "five failures", g.sendMany(12, post()), "ababababab"+"bb")
	for _, cooldown := range []time.Duration{5000 * ms, 10_000 * ms, 20_000 * ms, 40_000 * ms, 40_000 * ms} {
		g.wait(cooldown - ms)
		expect(t, "in the cooldown", g.sendMany(2, post()), "bb")
		g.wait(ms)
		expect(t, "a failed trial", g.sendMany(3, post()), "abb")
	}
	g.wait(40 * time.Second)
	left := g.start(post())
	left.lease.End(ClientGone, g.now)
	trial := g.start(post())
	expect(t, "a trial whose client left is replaced, by one only", left.on()+trial.on()+g.sendMany(2, post()), "aabb")
	g.answer(trial, ok200)
	expect(t, "state", g.state('a'), StateUp)
}

func TestOnlyTheBackendsOwnFaultsCount(t *testing.T) {
	t.Parallel()
	for _, o := range []Outcome{{Sent: true, Status: 429}, {Cause: ClientGone}, {Cause: ClientFault}, {Cause: NoResources}, {Cause: Cut}} {
		g := rigOf(t, even(2))
		g.answers['a'] = o
		expectShare(t, o.Cause.String(), g.sendMany(40, get()), "a", 20, 20)
	}
}

func TestResponsesThatFailInTheirBodyEject(t *testing.T) {
	g := newRig(t, even(2), noOutliers)
	for range 10 {
		c := g.start(get())
		c.lease.Report(ok200, g.now)
		c.lease.End(map[string]Cause{"a": Truncated, "b": Answered}[c.on()], g.now)
	}
	expect(t, "state", g.state('a'), StateEjected)
}

func TestASuspectAndATrialGetNoWrites(t *testing.T) {
	g := newRig(t, even(2))
	g.answers['a'] = err500
	expect(t, "a read", g.send(get()), "ab")
	expect(t, "state", g.state('a'), StateSuspect)
	expectShare(t, "writes to a suspect", g.sendMany(100, post()), "a", 0, 0)
	g.ejectA()
	g.wait(5*time.Second - ms)
	g.send(get())
	g.wait(ms)
	clear(g.answers)
	expect(t, "writes, then a read", g.sendMany(3, post())+g.send(get()), "bbba")
	expectShare(t, "writes on probation", g.sendMany(10, post()), "a", 0, 0)
	g.sendMany(2*failureProofs, get())
	expectShare(t, "writes afterwards", g.sendMany(10, post()), "a", 5, 5)
}

func TestWritesAloneEjectAndRestore(t *testing.T) {
	g := newRig(t, even(2))
	g.answers['a'] = err500
	expectShare(t, "while it fails", g.sendMany(200, post()), "a", 3, 5)
	expect(t, "state", g.state('a'), StateEjected)
	clear(g.answers)
	g.wait(5 * time.Second)
	expectShare(t, "after the cooldown", g.sendMany(20, post()), "a", 10, 11)
}

func TestEjectionNeverEmptiesAPool(t *testing.T) {
	g := newRig(t, even(2))
	g.ejectA()
	g.answers['b'] = err500
	expect(t, "the last backend", g.sendMany(20, Request{Kind: 7}), strings.Repeat("b", 20))
	g.backends['b'].SetHealth(Down, g.now)
	expect(t, "the ejected one, when nothing else is left", g.sendMany(3, post()), "aaa")
}

func TestMaxEjected(t *testing.T) {
	t.Parallel()
	for percent, want := range map[int]int{0: 0, 25: 1, 90: 3, 100: 4} {
		g := rigOf(t, even(4), func(cfg *config.Pool) { cfg.Breaker.MaxEjected = percent })
		for name := range g.backends {
			g.answers[name] = Outcome{Cause: ConnectTimeout}
		}
		g.sendMany(50, get())
		expect(t, "ejections", len(g.events), want)
	}
	g := rigOf(t, even(2), func(cfg *config.Pool) { cfg.Breaker.MaxEjected = 100 })
	g.answers['a'], g.answers['b'] = err500, err500
	g.sendMany(30, get())
	expect(t, "when every request fails", g.start(get()).Admission, Admission{Verdict: Denied, Reason: AllEjected})
	clear(g.answers)
	g.wait(5 * time.Second)
	expectShare(t, "after the cooldown", g.sendMany(10, get()), "-", 0, 0)
}

func TestErrorRate(t *testing.T) {
	g := newRig(t, even(2), noOutliers, func(cfg *config.Pool) { cfg.Breaker.ErrorRate = 40 })
	alternate := func(n int, pause time.Duration) {
		for i := range n {
			g.answers['a'] = []Outcome{ok200, err500}[i%2]
			g.sendMany(2, post())
			g.wait(pause)
		}
	}
	alternate(40, time.Second)
	expect(t, "too few in any window", g.state('a'), StateUp)
	alternate(20, ms)
	expect(t, "enough", g.state('a'), StateEjected)
}

func TestMaxFailsAsInNginx(t *testing.T) {
	g := newRig(t, even(2), noOutliers, balance(config.RoundRobin), func(cfg *config.Pool) {
		cfg.Hold, cfg.Breaker.Streak, cfg.Breaker.MaxEjected, cfg.Retry.Statuses = 0, 0, 100, nil
	})
	for i := range g.list {
		g.list[i].MaxFails, g.list[i].FailTimeout = 2, 10*time.Second
	}
	g.reload()
	g.answers['a'] = err500
	expect(t, "a status that is not listed", g.sendMany(6, get()), "ababab")
	g.answers['a'] = refused
	g.until("a", get())
	g.wait(11 * time.Second)
	g.until("a", get())
	expect(t, "two failures far apart", g.state('a'), StateUp)
	g.until("a", get())
	expect(t, "two close together", g.sendMany(3, get()), "bbb")
	for range 2 {
		g.wait(10 * time.Second)
		expect(t, "one request tests it", g.sendMany(3, post()), "abbb")
	}
	g.answers['b'] = refused
	g.sendMany(2, get())
	expect(t, "no live backend", g.start(get()).Reason, AllEjected)
}

func TestRetryAfterEarnsRestWhileOthersCanTakeTheLoad(t *testing.T) {
	g := newRig(t, even(2))
	busy := Outcome{Cause: ServerError, Sent: true, Status: 503, RetryAfter: 2 * time.Second}
	g.answers['a'] = busy
	expect(t, "resting", g.sendMany(4, get()), "abbbb")
	expect(t, "state", g.state('a'), StateResting)
	clear(g.answers)
	g.backends['b'].SetHealth(Down, g.now)
	expect(t, "with no other", g.send(get()), "a")
	g.backends['b'].SetHealth(Up, g.now)
	g.wait(2 * time.Second)
	expectShare(t, "rested", g.sendMany(10, post()), "a", 5, 5)
	g.answers['a'], g.answers['b'] = busy, busy
	g.send(get())
	expect(t, "when all ask", g.state('a')+g.state('b'), StateUp+StateUp)
}

func TestARestartClearsAnEjectionButAPassingProbeDoesNot(t *testing.T) {
	t.Parallel()
	for health, want := range map[Health]State{Down: StateEjected, PortClosed: StateUp} {
		g := rigOf(t, even(2))
		g.ejectA()
		g.backends['a'].SetHealth(health, g.now)
		g.backends['a'].SetHealth(Up, g.now)
		expect(t, "state", g.state('a'), want)
	}
}

func TestASnapshotExplains(t *testing.T) {
	g := newRig(t, even(2))
	g.wait(time.Minute)
	g.ejectA()
	g.wait(time.Second)
	s := g.Snapshot(g.now)
	a := s.Backends[0]
	expect(t, "evidence", a.Evidence, "5 requests in a row failed, the last with HTTP 500")
	expect(t, "return", a.Return, "a trial request must succeed; the next is due in 4s")
	expect(t, "since", a.Since, epoch.Add(time.Minute))
	expect(t, "counters", [...]uint64{a.Attempts, a.Causes[ServerError], a.Statuses[5], a.Retried, s.Retries}, [...]uint64{5, 5, 5, 5, 5})
	expect(t, "eligible", s.Eligible, 1)
}

func TestAWritePrefersALateSuspectToAFailingOne(t *testing.T) {
	g := newRig(t, even(2))
	g.sendMany(100, get())
	g.answers['a'] = err500
	expect(t, "a fails", g.send(get()), "ab")
	expect(t, "a write avoids it", g.send(post()), "b")
	g.backends['b'].suspectFor("late answers", 1, 0, g.now)
	expect(t, "and still does when b is late", g.send(post()), "b")
}
