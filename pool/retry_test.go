package pool

import (
	"testing"
	"time"

	"lb/config"
)

func TestWhatMovesARequest(t *testing.T) {
	t.Parallel()
	status := func(code int) Outcome { return Outcome{Cause: ServerError, Sent: true, Status: code} }
	for name, c := range map[string]struct {
		Outcome
		read, write Decision
	}{
		"refused":            {refused, Retry, Retry},
		"connect timeout":    {Outcome{Cause: ConnectTimeout}, Retry, Retry},
		"TLS":                {Outcome{Cause: TLSFailed}, Retry, Retry},
		"closed":             {Outcome{Cause: Closed, Sent: true}, Retry, Deliver},
		"dead reused":        {Outcome{Cause: Closed, Sent: true, Reused: true}, Reconnect, Deliver},
		"dead reused unsent": {Outcome{Cause: Closed, Reused: true}, Reconnect, Reconnect},
		"timeout":            {Outcome{Cause: ResponseTimeout, Sent: true}, Retry, Deliver},
		"malformed":          {Outcome{Cause: Malformed, Sent: true}, Retry, Deliver},
		"500":                {status(500), Retry, Deliver},
		"502":                {status(502), Retry, Deliver},
		"503":                {status(503), Retry, Deliver},
		"504":                {status(504), Deliver, Deliver},
		"404":                {Outcome{Sent: true, Status: 404}, Deliver, Deliver},
		"no descriptors":     {Outcome{Cause: NoResources}, Deliver, Deliver},
		"cut":                {Outcome{Cause: Cut, Sent: true}, Deliver, Deliver},
	} {
		g := rigOf(t, even(2))
		expect(t, name+", read", g.answer(g.start(get()), c.Outcome), c.read)
		expect(t, name+", write", g.answer(g.start(post()), c.Outcome), c.write)
	}
}

func TestAttemptsAreCapped(t *testing.T) {
	t.Parallel()
	dead := Outcome{Cause: Closed, Sent: true, Reused: true}
	for name, c := range map[string]struct {
		edit func(*config.Retry)
		Outcome
		tries int
	}{
		"three sends":       {func(*config.Retry) {}, err500, 3},
		"one reconnect":     {func(*config.Retry) {}, dead, 4},
		"each backend once": {func(r *config.Retry) { r.Sends = 0 }, err500, 5},
		"attempts":          {func(r *config.Retry) { r.Attempts = 2 }, refused, 2},
		"no budget":         {func(r *config.Retry) { r.Budget = 0 }, err500, 1},
		"no causes":         {func(r *config.Retry) { r.On = nil }, refused, 1},
		"404 if listed":     {func(r *config.Retry) { r.Statuses = []int{404} }, Outcome{Sent: true, Status: 404}, 3},
	} {
		g := rigOf(t, even(5), func(cfg *config.Pool) { c.edit(&cfg.Retry) })
		for name := range g.backends {
			g.answers[name] = c.Outcome
		}
		expect(t, name, len(g.send(get())), c.tries)
	}
}

func TestRevisitsBackOffWithJitter(t *testing.T) {
	g := newRig(t, even(1), noOutliers, func(cfg *config.Pool) { cfg.Hold, cfg.Retry.Attempts = 0, 4 })
	c := g.start(post())
	for _, pause := range []time.Duration{400 * ms, 800 * ms, 1600 * ms} {
		expect(t, "decision", g.answer(c, refused), Retry)
		if waits := g.ask(c).Until.Sub(g.now); c.Reason != BackingOff || waits < pause*3/4 || waits > pause*5/4 || waits == pause {
			t.Fatalf("got %+v, a pause of %s; want about %s", c.Admission, waits, pause)
		}
		expect(t, "woken early", g.ask(c).Verdict, Wait)
		g.now = c.Until
		expect(t, "afterwards", g.ask(c).on(), "a")
	}
	expect(t, "the last attempt", g.answer(c, refused), Deliver)
}

func TestABadURLLeavesTheBudgetForRealFaults(t *testing.T) {
	g := newRig(t, even(2))
	for range 200 {
		g.answers['a'], g.answers['b'] = err500, err500
		g.send(Request{Kind: 99, Repeatable: true})
		clear(g.answers)
		g.send(get())
	}
	if g.budget.credit < 70*retryCost || len(g.events) > 0 {
		t.Errorf("credit %d, events %+v", g.budget.credit, g.events)
	}
}

func TestAllThatIsInsideOneBackendMayMove(t *testing.T) {
	g := newRig(t, even(2))
	var clients []*client
	for range 200 {
		clients = append(clients, g.start(get()))
	}
	for _, c := range clients {
		if c.on() == "a" && (g.answer(c, err500) != Retry || g.ask(c).on() != "b") {
			t.Fatalf("a request did not move, with a credit of %d", g.budget.credit)
		}
	}
}

func TestAQuietPoolEarnsRetriesWithTime(t *testing.T) {
	g := newRig(t, even(2))
	g.budget.credit = 0
	g.wait(3 * time.Second)
	g.send(get())
	expect(t, "credit", g.budget.credit, 3*retryCost)
}

func TestRequestsWaitForAClosedPortThenFailFast(t *testing.T) {
	g := newRig(t, even(1))
	g.wait(time.Minute)
	first := g.start(post())
	expect(t, "refused", g.answer(first, refused), Retry)
	expect(t, "the first looks again soon", g.ask(first).Admission, Admission{Wait, AllDown, g.now.Add(portRetry)})
	second := g.start(post())
	expect(t, "the others wait for it", second.Admission, Admission{Wait, AllDown, g.now.Add(5 * time.Second)})
	expect(t, "holding", g.Holding(), true)
	expect(t, "the prober was asked", g.nudges[0], Refused)

	g.now = first.Until
	expect(t, "the trial", g.ask(first).on(), "a")
	expect(t, "it connected but has no answer yet", first.lease.Review(ms, true, first.lease.ReviewAt()), false)
	expect(t, "woken", second.wakes, 1)
	expect(t, "the second", g.ask(second).on(), "a")
	expect(t, "holding", g.Holding(), false)

	g.answers['a'] = refused
	expect(t, "closed again", g.send(post()), "a-")
	g.wait(5 * time.Second)
	c := g.start(post())
	g.answer(c, refused)
	expect(t, "after the hold", g.ask(c).Admission, Admission{Verdict: Denied, Reason: AllDown})
}

func TestWhoIsWaitedFor(t *testing.T) {
	t.Parallel()
	for health, want := range map[Health]Admission{
		Starting:     {Wait, AllStarting, epoch.Add(time.Minute + 5*time.Second)},
		PortClosed:   {Wait, AllDown, epoch.Add(time.Minute + 5*time.Second)},
		Down:         {Denied, AllDown, 0},
		Unresponsive: {Denied, AllDown, 0},
		Stopping:     {Denied, AllDisabled, 0},
	} {
		g := rigOf(t, even(1))
		g.wait(time.Minute)
		g.backends['a'].SetHealth(health, g.now)
		expect(t, "admission", g.start(get()).Admission, want)
	}
}

func TestTheHoldIsBoundedInCountAndEndsForAll(t *testing.T) {
	g := newRig(t, nil)
	var clients []*client
	for range maxHeld {
		clients = append(clients, g.start(get()))
	}
	expect(t, "one too many", g.start(get()).Admission, Admission{Verdict: Denied, Reason: NoBackends})
	g.wait(5 * time.Second)
	for _, c := range clients {
		if g.Finish(&g.ask(c).Request, g.now); c.Verdict != Denied || c.wakes != 1 {
			t.Fatalf("got %+v after %d wakes", c.Admission, c.wakes)
		}
	}
}

func TestFailOpenUsesBackendsThatFailTheirProbes(t *testing.T) {
	g := newRig(t, even(3), func(cfg *config.Pool) { cfg.FailOpen = true })
	g.backends['a'].SetHealth(Down, g.now)
	g.backends['c'].SetAdmin(Maintenance, g.now)
	expect(t, "with one up", g.sendMany(3, get()), "bbb")
	g.backends['b'].SetHealth(Down, g.now)
	paths := g.sendMany(100, get())
	expectShare(t, "with none up", paths, "a", 35, 65)
	expectShare(t, "in maintenance", paths, "c", 0, 0)
}
