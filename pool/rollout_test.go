package pool

import (
	"errors"
	"strings"
	"testing"
	"time"

	"lb/config"
)

func rollingOut(steps ...int) func(*config.Pool) {
	return func(cfg *config.Pool) {
		cfg.Rollout = new(config.Defaults[config.Rollout]())
		if cfg.Rollout.Backends = []config.Backend{{Address: "new"}}; steps != nil {
			cfg.Rollout.Steps = steps
		}
	}
}

// release runs a rollout of one new backend beside two old ones to its verdict.
func release(seed uint64, s shape, setUp func(old []*server, fresh *server), edits ...func(*config.Pool)) (*world, *RolloutSnapshot) {
	list := members(3)
	list[2].Canary = true
	w := newWorld(defaults(edits...), list, seed)
	setUp(w.servers[:2], w.servers[2])
	for range 1000 {
		w.offer(s.rate, false, time.Second, s.jobs(w, nil))
		w.run(time.Second)
		if r := w.pool.rollout; r.state == RolloutPromoted || r.state == RolloutRolledBack {
			break
		}
	}
	return w, w.pool.Snapshot(w.now).Rollout
}

func TestAnEquallyGoodReleaseIsAlwaysPromoted(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		s := shape{rate: 20, service: 20 * ms, heavy: seed%2 == 0, writes: 0.2}
		_, r := release(seed, s, func(old []*server, fresh *server) {
			chance := []float64{0, 0.002, 0.02}[seed%3]
			old[0].failChance, old[1].failChance, fresh.failChance = chance, chance, chance
		}, rollingOut())
		if r.State != RolloutPromoted {
			t.Errorf("seed %d: %s", seed, r.Text)
		}
	}
}

func TestAReleaseThatFailsAFifthIsRolledBackInItsFirstStep(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		edits := []func(*config.Pool){rollingOut()}
		if seed%4 == 1 {
			edits[0] = rollingOut(100)
		}
		if seed%2 == 1 {
			edits = append(edits, noOutliers) // so that the comparison alone must find it
		}
		w, r := release(seed, shape{rate: 20, service: 5 * ms, writes: 0.2}, func(_ []*server, fresh *server) { fresh.failChance = 0.2 }, edits...)
		if r.State != RolloutRolledBack || r.Step != 1 {
			t.Errorf("seed %d, step %d: %s", seed, r.Step, r.Text)
		}
		for _, c := range w.calls {
			if c.done && !c.write && c.status != 200 {
				t.Fatalf("seed %d: a read was not retried on the old side", seed)
			}
		}
	}
}

func TestASlowerReleaseIsRolledBack(t *testing.T) {
	t.Parallel()
	_, r := release(1, shape{rate: 50, service: 8 * ms}, func(_ []*server, fresh *server) { fresh.delay = 25 * ms }, rollingOut())
	if r.State != RolloutRolledBack || r.Step != 1 || !strings.Contains(r.Text, "on average, the old 8ms") {
		t.Errorf("got %+v", r)
	}
}

// newRollout has the old backend a and the new one b, which is still starting.
func newRollout(t *testing.T, steps ...int) *rig {
	g := newRig(t, even(1), rollingOut(steps...))
	g.list = append(g.list, Member{Backend: config.Backend{Address: "b", Weight: 1}, Canary: true})
	g.reload()
	return g
}

func (g *rig) progress() string {
	r := g.Snapshot(g.now).Rollout
	return string(r.State) + " " + strings.Repeat("*", r.Step)
}

func (g *rig) beginRollout() {
	g.backends['b'].SetHealth(Up, g.now)
	g.wait(ms)
}

func TestARolloutNeedsHealthTimeTrafficAndAnOpenGate(t *testing.T) {
	g := newRollout(t, 25, 100)
	g.wait(time.Minute)
	expect(t, "while b starts", g.progress()+g.sendMany(4, get()), "waiting aaaa")
	g.beginRollout()
	expectShare(t, "the first step", g.sendMany(196, get()), "b", 49, 49)
	g.wait(time.Hour)
	expect(t, "with too little traffic", g.progress(), "running *")
	g.sendMany(4, get())
	g.Gate("a synthetic")
	g.reload()
	g.wait(ms)
	expect(t, "gated", g.Snapshot(g.now).Rollout.Text, "waiting for a synthetic")
	g.Gate("")
	g.wait(ms)
	expectShare(t, "the second step", g.sendMany(50, get()), "b", 50, 50)
	g.wait(29 * time.Second)
	expect(t, "before its time", g.progress(), "running **")
	g.wait(time.Second)
	g.reload()
	expect(t, "at the end", g.progress(), "promoted **")
	expect(t, "the old side", g.state('a'), StateStandby)
}

func TestAKeyStaysOnItsSide(t *testing.T) {
	g := newRollout(t, 10, 50, 100)
	g.beginRollout()
	first := g.owners(1000)
	expectShare(t, "the first step", first, "b", 70, 130)
	expect(t, "again", g.owners(1000), first)
	g.wait(30 * time.Second)
	for key, side := range g.owners(1000) {
		if first[key] == 'b' && side != 'b' {
			t.Fatalf("key %d went back", key)
		}
	}
}

func TestARolledBackReleaseGetsNothingUntilItIsReplaced(t *testing.T) {
	g := newRollout(t, 100)
	g.beginRollout()
	g.answers['b'] = refused
	expect(t, "a crash", g.send(post())+" "+g.progress(), "ba rolled_back *")
	clear(g.answers)
	g.wait(time.Minute)
	g.reload()
	g.backends['a'].SetHealth(Down, g.now)
	expect(t, "even with the old side down", g.send(get()), "-")
	next := *g.cfg
	rollingOut(100)(&next)
	next.Rollout.Backends[0].Address = "newer"
	g.Configure(&next, g.now)
	g.reload()
	expect(t, "another release", g.progress(), "waiting ")
}

func TestTheNewSideServesAtOnceIfNoOldBackendIsUp(t *testing.T) {
	g := newRollout(t)
	g.backends['a'].SetHealth(Starting, g.now)
	g.beginRollout()
	c := g.start(get())
	expect(t, "while the old side may yet start", c.Verdict, Wait)
	g.backends['a'].SetHealth(PortClosed, g.now)
	expect(t, "once it has not", g.ask(c).on()+g.sendMany(3, get()), "bbbb")
}

func TestAnOperatorOverrules(t *testing.T) {
	g := newRollout(t)
	g.beginRollout()
	expect(t, "promote", g.Promote(g.now), nil)
	expect(t, "promoted", g.sendMany(3, get()), "bbb")
	expect(t, "abort", g.Abort("told to", g.now), nil)
	expect(t, "aborted", g.sendMany(3, get()), "aaa")
	expect(t, "no rollout", errors.Is(rigOf(t, even(1)).Promote(epoch), ErrNoRollout), true)
}
