package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/discovery/dnstest"
	"lb/internal/lbtest"
	"lb/internal/status"
	"lb/pool"
)

func TestPrepareChangesNothing(t *testing.T) {
	r := newRig(t, unprobed+"backends = ['127.0.0.1:1']")
	change := r.prepare("[pool.web]\nbackends = ['127.0.0.1:2']\n[pool.api]\nbackends = ['127.0.0.1:3']")
	if change.Pool("web") != r.web || change.Pool("api") == nil || len(r.Status().Pools) != 1 {
		t.Errorf("pools: %+v", r.Status().Pools)
	}
	r.expect("127.0.0.1:1 up 1")
}

func TestTheOperatorsWordLastsUntilTheFileChangesThatBackend(t *testing.T) {
	const file = unprobed + "backends = ['127.0.0.1:1', '127.0.0.1:2', '127.0.0.1:3']"
	r := newRig(t, file)
	r.must(r.Drain(Target{Backend: "1"}))
	r.must(r.SetWeight(Target{Backend: "web/127.0.0.1:2"}, 7))
	r.must(r.Remove(Target{Backend: "http://127.0.0.1:3/"}))
	r.must(r.Add(Target{Backend: "127.0.0.1:4"}, new(2), false))
	r.load("hold = '1s'\n" + file)
	r.expect("127.0.0.1:1 drained 1, 127.0.0.1:2 up 7, 127.0.0.1:4 up 2")

	r.load(unprobed + `backends = [{address = '127.0.0.1:1', weight = 3}, {address = '127.0.0.1:2', weight = 3},
		{address = '127.0.0.1:3', weight = 3}, {address = '127.0.0.1:4', weight = 3}]`)
	r.expect("127.0.0.1:1 up 3, 127.0.0.1:2 up 3, 127.0.0.1:3 up 3, 127.0.0.1:4 up 3")
	r.load(file)
	r.expect("127.0.0.1:1 up 1, 127.0.0.1:2 up 1, 127.0.0.1:3 up 1")
}

func TestAForcedStateHoldsAsSoonAsTheCallReturns(t *testing.T) {
	r := newRig(t, unprobed+"backends = ['127.0.0.1:1']")
	for range 100 {
		for _, state := range []healthcheck.State{healthcheck.Down, healthcheck.Up} {
			r.must(r.ForceHealth(Target{Backend: "1"}, state))
			r.expect(fmt.Sprint("127.0.0.1:1 ", state, " 1"))
		}
	}
}

func TestBadOrdersNameTheirCauseAndChangeNothing(t *testing.T) {
	r := newRig(t, unprobed+"backends = [{address = '127.0.0.1:1', name = 'alpha'}]\n[pool.xyz]\n"+unprobed+"backends = ['127.0.0.1:2']")
	cause := func(_ string, err error) error { return err }
	for want, err := range map[string]error{
		`did you mean "alpha"`:     cause(r.Drain(Target{Backend: "alfa"})),
		`did you mean "web"`:       cause(r.Drain(Target{Pool: "wbe", Backend: "alpha"})),
		"the backend is missing":   cause(r.Enable(Target{})),
		"from 0 to 65535":          cause(r.SetWeight(Target{Backend: "alpha"}, -1)),
		"name one of the pools":    cause(r.Add(Target{Backend: "127.0.0.1:5"}, nil, false)),
		"already has 127.0.0.1:1":  cause(r.Add(Target{"web", "127.0.0.1:1"}, nil, false)),
		"the port is missing":      cause(r.Add(Target{"web", "nowhere"}, nil, false)),
		"pool web has no rollout":  cause(r.Promote("web")),
		`unknown backend "alpha";`: cause(r.Remove(Target{"xyz", "alpha"})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	r.expect("127.0.0.1:1 up 1")
}

func TestARemovedBackendFinishesItsRequestsAndKeepsItsCounts(t *testing.T) {
	r := newRig(t, unprobed+"backends = ['127.0.0.1:1']")
	end := r.begin()
	r.load(unprobed + "backends = ['127.0.0.1:2']")
	r.expect("127.0.0.1:2 up 1, 127.0.0.1:1 leaving 1")
	end()
	r.await("127.0.0.1:2 up 1")
	if web := r.Status().Pools[0]; web.Requests != 1 {
		t.Errorf("the pool counts %d requests, want 1", web.Requests)
	}
}

func TestABackendThatComesBackWhileLeavingIsListedOnce(t *testing.T) {
	r := newRig(t, unprobed+"backends = ['127.0.0.1:1']")
	end := r.begin()
	r.must(r.Remove(Target{Backend: "127.0.0.1:1"}))
	r.must(r.Add(Target{Backend: "127.0.0.1:1"}, new(4), false))
	end()
	r.await("127.0.0.1:1 up 4")
}

func TestADroppedPoolServesWhatWasRoutedToItAndThenGoes(t *testing.T) {
	r := newRig(t, unprobed+"backends = ['127.0.0.1:1']")
	end := r.begin()
	r.prepare("").Commit()
	r.await("127.0.0.1:1 leaving 1")
	end()
	lbtest.Eventually(t, "the pool to go", func() bool { return len(r.Status().Pools) == 0 })
}

func TestANameIsASetOfAddresses(t *testing.T) {
	server := dnstest.Start(t)
	file := fmt.Sprintf(unprobed+"backends = ['app.test:80']\ndns = {nameservers = [%q], refresh = '20ms'}", server.Address)
	r := newRig(t, "%s", file)
	unresolved := func() bool { return len(r.Status().Pools[0].Unresolved) == 1 }
	lbtest.Eventually(t, "the look-up to fail", unresolved)
	if stories, err := r.Why(Target{Backend: "app.test:80"}); err != nil || !strings.Contains(stories[0].Summary, "does not resolve") {
		t.Errorf("why: %+v, %v", stories, err)
	}

	server.Set("app.test. 1 A 127.0.0.2")
	r.await("127.0.0.2:80 up 1")
	r.begin()()
	r.must(r.Drain(Target{Backend: "app.test:80"}))
	server.Set("app.test. 1 A 127.0.0.3")
	r.await("127.0.0.3:80 drained 1")
	if departed := r.Status().Pools[0].Departed; departed["app.test:80"].Requests != 1 {
		t.Errorf("the old address took its counts along: %+v", departed)
	}
	if _, err := r.Remove(Target{Backend: "127.0.0.3:80"}); err == nil || errors.As(err, new(NotFoundError)) {
		t.Errorf("removing an address that DNS gives: %v", err)
	}

	server.Fail(dns.TypeA, dns.TypeAAAA)
	lbtest.Eventually(t, "the look-up to fail", unresolved)
	r.load("%s", file)
	r.expect("127.0.0.3:80 drained 1")
}

func TestADrainOutlastsAChangeOfSRVWeight(t *testing.T) {
	server := dnstest.Start(t, "_http._tcp.app.test. 1 SRV 0 2 80 a.test.", "a.test. 1 A 127.0.0.2")
	r := newRig(t, unprobed+"backends = ['srv:_http._tcp.app.test']\ndns = {nameservers = [%q], refresh = '20ms'}", server.Address)
	r.await("127.0.0.2:80 up 2")
	r.must(r.Drain(Target{Backend: "127.0.0.2:80"}))
	server.Set("_http._tcp.app.test. 1 SRV 0 5 80 a.test.", "a.test. 1 A 127.0.0.2")
	r.await("127.0.0.2:80 drained 5")
}

func TestWhyListsAllThatStandsInTheWay(t *testing.T) {
	backend := lbtest.Named(t, "a")
	backend.Health.Store(404)
	r := newRig(t, "backends = [%q]\ncheck = {path = '/health?key=secret', interval = '20ms', timeout = '30s'}", backend.Addr)
	r.await(backend.Addr + " down 1")
	r.must(r.Drain(Target{Backend: backend.Addr}))
	stories, err := r.Why(Target{Backend: backend.Addr})
	if err != nil {
		t.Fatal(err)
	}
	story := fmt.Sprintf("%+v", stories)
	for _, want := range []string{"has been down for", "HTTP 404", "GET /health every 20ms", "path may be wrong", "lb enable", "2 probes in a row"} {
		if !strings.Contains(story, want) || strings.Contains(story, "secret") {
			t.Errorf("want %q, and no secret, in %s", want, story)
		}
	}
	if !slices.ContainsFunc(r.Status().Events, func(e status.Event) bool { return e.State == status.Down && e.Backend == backend.Addr }) {
		t.Errorf("events: %+v", r.Status().Events)
	}
}

func TestReplacingEveryUnprobedBackendLeavesNoGap(t *testing.T) {
	const file = unprobed + "hold = '0s'\nbackends = ['127.0.0.1:%d']"
	r := newRig(t, file, 1)
	var stop atomic.Bool
	var client sync.WaitGroup
	web := r.web
	client.Go(func() {
		for !stop.Load() {
			if web.Snapshot(clock.Now()).Eligible == 0 {
				t.Error("the pool had no eligible backend for a moment")
				return
			}
		}
	})
	for port := range 200 {
		r.load(file, port+2)
	}
	stop.Store(true)
	client.Wait()
}

// The backend never stops, so only the requests' outcomes can tell of a restart.
func TestARefusedRequestAloneBringsTheStartupCheckBack(t *testing.T) {
	backend := lbtest.Named(t, "a")
	r := newRig(t, "backends = [%q]\ncheck.interval = '1h'\nstartup = {path = '/deep', interval = '20ms', fall = 10000}", backend.Addr)
	for _, causes := range [][]pool.Cause{{pool.Refused}, {pool.TLSFailed, pool.Refused}} {
		r.await(backend.Addr + " up 1")
		backend.Status.Store(503)
		now := clock.Now().Add(time.Duration(len(causes)) * time.Minute) // one moment, long after the round before
		for _, cause := range causes {
			request, lease := &pool.Request{}, &pool.Lease{}
			r.web.Acquire(request, lease, now)
			lease.Report(pool.Outcome{Cause: cause}, now)
			lease.End(cause, now)
			r.web.Finish(request, now)
		}
		r.await(backend.Addr + " starting 1")
		backend.Status.Store(200)
	}
}
