package pool

import (
	"flag"
	"slices"
	"testing"
	"time"

	"lb/config"
)

var long = flag.Bool("long", false, "simulate ten minutes of each fault-free case, and ten seeds of each fault")

// seeds gives quiet traffic more runs, since one says little.
func (s shape) seeds() uint64 {
	if *long || s.rate < 100 {
		return 10
	}
	return 1
}

func TestFaultsHarmAlmostNobodyInAnyShape(t *testing.T) {
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			if !*long {
				s.rate = min(s.rate, 800)
			}
			total, peerTotal := 0, 0
			for _, f := range nineFaults() {
				harmed, peer := 0, 0
				for seed := range s.seeds() {
					w := s.suffer(f, seed)
					if _, writes := w.repeats(); writes > 0 {
						t.Errorf("%s: %d writes ran twice", f.name, writes)
					}
					if s := w.pool.Snapshot(w.now); s.Active+s.Queued+s.Held > 0 {
						t.Errorf("%s: the pool is not idle afterwards: %+v", f.name, s)
					}
					if harmed += w.harmed(f); harmed > 0 || s.seeds() > 1 {
						peer += s.suffer(f, seed, likeTunedPeer).harmed(f)
					}
				}
				if harmed > peer {
					t.Errorf("%s harmed %d requests, and %d without inference", f.name, harmed, peer)
				}
				total, peerTotal = total+harmed, peerTotal+peer
			}
			// What is inside a backend when it freezes has to wait until that can be told.
			inside := s.rate * int(s.service/ms) / 1000 / s.backends
			if allowed := (6 + 3*inside) * int(s.seeds()); total > allowed {
				t.Errorf("%d requests were harmed, more than %d", total, allowed)
			}
			t.Logf("%.1f harmed, %.0f without inference", float64(total)/float64(s.seeds()), float64(peerTotal)/float64(s.seeds()))
		})
	}
}

func TestWithNoFaultNobodyIsEjectedAndNothingRepeated(t *testing.T) {
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			d := 10 * time.Minute
			if !*long {
				s.rate = min(s.rate, 200)
				d = 1600 * time.Second / time.Duration(s.rate)
			}
			for _, c := range calms() {
				w := s.endure(c, 1, d)
				if len(w.events) > 0 {
					t.Errorf("%s: after %s: %s", c.name, w.events[0].At.Sub(epoch), w.events[0].Text)
				}
				if repeats, _ := w.repeats(); repeats > 0 && !c.retries {
					t.Errorf("%s: %d requests ran twice", c.name, repeats)
				}
			}
		})
	}
}

// When a shared trouble ends, the backend with the most late requests is the last to be asked again.
func TestTheEndOfASharedLagConvictsNobody(t *testing.T) {
	t.Parallel()
	all := calms()
	c := all[slices.IndexFunc(all, func(c calm) bool { return c.name == "a shared database lags for most requests" })]
	for _, seed := range []uint64{3, 9} {
		if w := shapes()[0].endure(c, seed, 5*time.Second); len(w.events) > 0 {
			t.Errorf("seed %d: %s", seed, w.events[0].Text)
		}
	}
}

func TestRetriesMakeNoStormWhenEveryBackendFails(t *testing.T) {
	t.Parallel()
	for _, s := range shapes() {
		for _, chance := range []float64{0.6, 1} {
			w := s.world(1)
			w.offer(s.rate, true, 1000*time.Second/time.Duration(s.rate), s.jobs(w, nil))
			w.run(time.Minute)
			w.calls = nil // the budget is full
			for _, server := range w.servers {
				server.failChance = chance
			}
			requests := map[float64]int{0.6: 2500, 1: 500}[chance]
			w.offer(s.rate, true, time.Duration(requests*1000/s.rate)*ms, s.jobs(w, nil))
			w.run(3 * time.Minute)
			if load := w.load(); load > 1.25 {
				t.Errorf("%s, failing %.0f%%: backends saw %.2f times the load", s.name, 100*chance, load)
			}
			for _, c := range w.calls {
				if c.status == 0 {
					t.Fatalf("%s: a client got %s instead of a backend's own answer", s.name, c.reason)
				}
			}
		}
	}
}

func TestOutliersAreFoundUnderEveryAlgorithmAndInCompany(t *testing.T) {
	t.Parallel()
	all := nineFaults()
	slowRoute, badURL := all[0].other, all[6].other
	for _, balance := range []config.Balance{config.LeastConn, config.RoundRobin, config.ByHash, config.Random} {
		for _, f := range all[2:6] {
			for name, other := range map[string]func(*job){"alone": nil, "beside a slow route": slowRoute, "beside a bad URL": badURL} {
				s := shape{backends: 2, rate: 100, service: 5 * ms, writes: 0.1, balance: balance}
				f.other = other
				w := s.suffer(f, 3)
				if len(w.events) == 0 && w.harmed(f) == 0 {
					continue // least-conn kept everything that matters away
				}
				if len(w.events) == 0 || w.events[0].Backend != w.servers[0].backend || w.events[0].At > epoch.Add(3*time.Second) {
					t.Errorf("%s, %s %s: events %+v", balance, f.name, name, w.events)
				}
			}
		}
	}
}

func TestBackendsThatFailTogetherDoNotExcuseEachOther(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*server){
		"frozen": func(s *server) { s.frozen = true },
		"errors": func(s *server) { s.failEvery = 1 },
	} {
		for _, writes := range []float64{0.1, 1} {
			s := shape{backends: 3, rate: 400, service: 5 * ms, writes: writes, balance: config.RoundRobin}
			w := s.suffer(fault{begin: func(w *world) { breakIt(w.servers[0]); breakIt(w.servers[1]) }}, 1)
			// Without inference it would be two thirds of 2,000.
			if harmed := w.harmed(fault{}); harmed > int(120*writes) {
				t.Errorf("%s, %.0f%% writes: %d were harmed; events %+v", name, 100*writes, harmed, w.events)
			}
		}
	}
}

func TestABackendThatIsBadFromTheStartIsFound(t *testing.T) {
	t.Parallel()
	for _, f := range nineFaults()[2:6] {
		s := shape{backends: 2, rate: 20, service: 5 * ms, balance: config.RoundRobin}
		w := s.world(1)
		f.begin(w)
		w.offer(s.rate, true, 4*time.Second, s.jobs(w, nil))
		if w.run(4 * time.Second); w.count(EventEjected) != 1 || w.servers[0].received > 25 {
			t.Errorf("%s: it got %d requests; events %+v", f.name, w.servers[0].received, w.events)
		}
	}
}

func TestALaggingBackendIsRecalledWhenTheRestAreNoQuicker(t *testing.T) {
	t.Parallel()
	s := shapes()[1]
	w := s.world(1)
	w.offer(s.rate, true, 4*time.Second, s.jobs(w, nil))
	w.after(time.Second, func() { w.servers[0].frozen = true })
	w.after(2*time.Second, func() { w.servers[0].mend(); w.servers[1].frozen = true })
	w.run(4 * time.Second)
	if len(w.events) != 3 || w.events[1].Kind != EventRestored || w.events[2].Backend != w.servers[1].backend {
		t.Errorf("events %+v", w.events)
	}
}

func TestOnlyAnUnansweredProbeMovesALoneStuckRequest(t *testing.T) {
	t.Parallel()
	for health, runs := range map[Health]int{Unresponsive: 2, Down: 1, PortClosed: 1} {
		w := newWorld(defaults(), members(2), 1)
		read := w.call(job{takes: fixed(time.Second)})
		write := w.call(job{takes: fixed(time.Second), write: true})
		w.run(ms)
		w.servers[0].backend.SetHealth(health, w.now)
		w.run(ms)
		w.servers[1].backend.SetHealth(health, w.now)
		if w.run(time.Minute); read.runs != runs || write.runs != 1 || read.status != 200 || write.status != 200 {
			t.Errorf("health %d: the read ran %d times and the write %d", health, read.runs, write.runs)
		}
	}
}

func TestHedgingIsOptInAndForRepeatableRequestsOnly(t *testing.T) {
	t.Parallel()
	hedged := func(r *Request) { r.Hedge = 20 * ms }
	for name, c := range map[string]struct {
		job
		runs int
	}{"plain": {job{}, 1}, "hedged": {job{edit: hedged}, 2}, "hedged write": {job{edit: hedged, write: true}, 1}} {
		w := newWorld(defaults(), members(2), 1)
		w.servers[0].delay, c.takes = time.Second, fixed(ms)
		call := w.call(c.job)
		if w.run(time.Minute); call.runs != c.runs || (call.took < 30*ms) != (c.runs == 2) {
			t.Errorf("%s: ran %d times and took %s", name, call.runs, call.took)
		}
	}
}
