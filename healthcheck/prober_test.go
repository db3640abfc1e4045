package healthcheck

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lb/config"
)

const ms = time.Millisecond

// onFakeClock runs a test with a prober whose time passes only while everything waits.
func onFakeClock(t *testing.T, test func(*testing.T, *Prober)) {
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // the fake clock starts before package clock's origin
		p := New()
		defer p.Close()
		test(t, p)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// fake is a target whose answer the test sets, and which notes when it is asked.
type fake struct {
	*Target
	answer  atomic.Int32
	waiting atomic.Bool
	mu      sync.Mutex
	asked   []time.Time
	events  []Event
}

func watchFake(p *Prober, answer rune, edit func(*config.Check)) *fake {
	f := new(fake)
	f.answer.Store(answer)
	f.Target = p.Watch(f.specWith(edit))
	return f
}

func (f *fake) specWith(edit func(*config.Check)) Spec {
	return Spec{Check: checkWith(edit), Waiting: f.waiting.Load, Probe: f.probe, Notify: func(e Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, e)
	}}
}

func (f *fake) probe(ctx context.Context) Result {
	f.mu.Lock()
	f.asked = append(f.asked, time.Now())
	f.mu.Unlock()
	answer := f.answer.Load()
	if answer == 't' {
		<-ctx.Done()
	}
	return resultOf[answer]
}

// during lets time pass and returns when the probes came.
func (f *fake) during(d time.Duration) (times []time.Duration) {
	start := time.Now()
	f.mu.Lock()
	f.asked = nil
	f.mu.Unlock()
	pass(d)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, at := range f.asked {
		times = append(times, at.Sub(start))
	}
	return times
}

func (f *fake) is(t *testing.T, want State) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got, heard := f.Status().State, f.events[len(f.events)-1].To; got != want || heard != want {
		t.Fatalf("the target is %s and was reported %s; want %s", got, heard, want)
	}
}

func wantProbes(t *testing.T, what string, times []time.Duration, least, most int) {
	t.Helper()
	if len(times) < least || len(times) > most {
		t.Fatalf("%s: %d probes, want %d to %d: %v", what, len(times), least, most, times)
	}
}

func TestIntervals(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f := watchFake(p, '+', func(c *config.Check) {
			c.InitialDelay, c.FastInterval, c.DownInterval, c.Rise = time.Second, 300*ms, 10*time.Second, 3
		})
		if got := f.during(1020 * ms); !slices.Equal(got, []time.Duration{1000 * ms, 1010 * ms, 1020 * ms}) {
			t.Fatalf("the first probes came at %v", got)
		}
		f.is(t, Up)
		wantProbes(t, "up", f.during(20*time.Second), 10, 10)
		f.answer.Store('-')
		if got := f.during(2600 * ms); got[1]-got[0] != 300*ms || got[2]-got[1] != 300*ms {
			t.Fatalf("falling probes came at %v", got)
		}
		f.is(t, Down)
		wantProbes(t, "down", f.during(100*time.Second), 10, 10)
		f.answer.Store('+')
		if got := f.during(10600 * ms); got[1]-got[0] != 300*ms {
			t.Fatalf("rising probes came at %v", got)
		}
		f.is(t, Up)
		if s := f.Status(); s.Downs != 1 || s.Failures < 13 || len(f.History()) != historySize {
			t.Errorf("%+v", s)
		}
	})
}

func TestClosedPortIsRetriedQuickly(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f := watchFake(p, 'r', nil)
		wantProbes(t, "at first", f.during(time.Second), 9, 13)
		pass(time.Minute)
		wantProbes(t, "later", f.during(10*time.Second), 5, 5)
		f.waiting.Store(true)
		f.ProbeNow()
		wantProbes(t, "while requests wait", f.during(time.Second), 9, 13)
		f.answer.Store('+')
		pass(110 * ms)
		f.is(t, Up)
		if rising := f.events[len(f.events)-2]; !rising.Returning {
			t.Errorf("requests would not wait for %+v", rising)
		}
	})
}

func TestIntervalPacesFallUnlessTrafficAgrees(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		alone, witnessed := watchFake(p, '+', nil), watchFake(p, '+', nil)
		pass(time.Minute)
		alone.answer.Store('r')
		witnessed.answer.Store('r')
		witnessed.PortClosed()
		pass(300 * ms)
		witnessed.is(t, Down)
		pass(3600 * ms)
		alone.is(t, Up)
		pass(2100 * ms)
		alone.is(t, Down)
	})
}

func TestProbeNowIsRateLimited(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f := watchFake(p, '+', func(c *config.Check) { c.Interval = time.Hour })
		pass(time.Second)
		before := f.Status().Passes
		for range 950 {
			f.ProbeNow()
			pass(ms)
		}
		if n := f.Status().Passes - before; n != 10 {
			t.Errorf("%d probes in a second", n)
		}
	})
}

func TestUpdatePauseForceStop(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f := watchFake(p, '-', nil)
		pass(time.Minute)
		before := f.Status()
		for range 200 { // reloads that come faster than the interval neither add probes nor starve them
			f.Update(f.specWith(nil))
			pass(100 * ms)
		}
		if after := f.Status(); after.Since != before.Since || after.Failures != before.Failures+10 {
			t.Fatalf("from %+v to %+v", before, after)
		}
		f.Pause(true)
		f.Force(Up)
		wantProbes(t, "paused", f.during(time.Minute), 0, 0)
		f.is(t, Up)
		f.Pause(false)
		pass(5 * time.Second)
		f.is(t, Down)
		f.Update(f.specWith(func(c *config.Check) { c.Enabled = false }))
		wantProbes(t, "switched off", f.during(time.Minute), 0, 0)
		f.is(t, Up)
		f.answer.Store('t')
		f.Update(f.specWith(nil))
		wantProbes(t, "switched on", f.during(time.Second), 1, 1)
		f.Stop()
		heard := len(f.events)
		wantProbes(t, "stopped", f.during(time.Minute), 0, 0)
		if len(f.events) != heard {
			t.Error("a stopped target was reported")
		}
	})
}

func TestRestartTakesATargetOutWhileItsStartupCheckRuns(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f, startup := watchFake(p, '+', nil), config.Defaults[config.Startup]()
		pass(time.Second)
		spec := f.specWith(nil)
		spec.Startup = &startup
		f.Update(spec)
		pass(time.Second)
		f.is(t, Up)
		f.answer.Store('t')
		f.PortClosed()
		pass(ms)
		f.is(t, Starting)
	})
}

func TestSteadyProbesAreSpreadAndShareWakeUps(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		var fakes []*fake
		for range 1000 {
			fakes = append(fakes, watchFake(p, '+', nil))
		}
		pass(10 * time.Second)
		batches := map[time.Time]int{}
		for _, f := range fakes {
			batches[f.asked[len(f.asked)-1]]++
		}
		for _, size := range batches {
			if size != 1000/phases {
				t.Fatalf("batches: %v", batches)
			}
		}
	})
}

func TestManyClosedPortsShareABudget(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		f := watchFake(p, 'r', nil)
		for range 1999 {
			watchFake(p, 'r', nil)
		}
		pass(2 * time.Second)
		wantProbes(t, "one of 2,000", f.during(3*time.Second), 2, 4)
	})
}

func TestSilentTargetsNeitherExhaustDescriptorsNorStarveTheRest(t *testing.T) {
	onFakeClock(t, func(t *testing.T, p *Prober) {
		p.laneLimit = 10
		for range 100 {
			watchFake(p, 't', nil)
		}
		f := watchFake(p, '+', nil)
		pass(30 * time.Second)
		wantProbes(t, "the sound target", f.during(10*time.Second), 5, 5)
		p.mu.Lock()
		defer p.mu.Unlock()
		if n := p.lanes[0].running + p.lanes[1].running; n != 10 {
			t.Errorf("%d probes are under way", n)
		}
	})
}

func TestLagIsNotTheTargetsFault(t *testing.T) {
	check := checkWith(func(c *config.Check) { c.ExpectLatency = 100 * ms })
	for _, c := range []struct {
		got                Cause
		took, allowed, lag time.Duration
		want               Cause
	}{
		{Timeout, 2000 * ms, 2000 * ms, 100 * ms, Timeout},
		{Timeout, 2000 * ms, 2000 * ms, 1900 * ms, Inconclusive},
		{ConnectTimeout, 9000 * ms, 2000 * ms, 8000 * ms, Inconclusive},
		{Timeout, 4000 * ms, 4000 * ms, 2000 * ms, Timeout}, // under lasting lag, a longer wait gives a verdict
		{Refused, 9000 * ms, 2000 * ms, 8000 * ms, Refused},
		{Passed, 90 * ms, 2000 * ms, 0, Passed},
		{Passed, 150 * ms, 2000 * ms, 10 * ms, TooSlow},
		{Passed, 150 * ms, 2000 * ms, 60 * ms, Inconclusive},
	} {
		if r := judge(Result{Cause: c.got, Took: c.took}, check, c.allowed, c.lag); r.Cause != c.want {
			t.Errorf("%v: got %s", c, r.Cause)
		}
	}
}
