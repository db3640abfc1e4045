package healthcheck

import (
	"container/heap"
	"context"
	"sync"
	"time"

	"lb/internal/clock"
	"lb/internal/rlimit"
)

const (
	// While probes are under way the prober wakes this often, to see whether the process lags.
	pulse = 25 * time.Millisecond
	// A wake-up this late is no lag yet.
	punctual = 2 * time.Millisecond
	// At most this many of the probes begun since the last pulse are under way, so
	// that a start with thousands of targets floods neither this process nor a listen queue.
	burst = 128
)

// Prober runs the probes of any number of targets. It keeps no goroutine while none is under way.
type Prober struct {
	ctx    context.Context
	cancel context.CancelFunc
	probes sync.WaitGroup

	mu    sync.Mutex
	timer *time.Timer
	// Targets whose last probe timed out have the second lane, so that
	// they cannot use up the descriptors and starve the rest.
	lanes     [2]lane
	laneLimit int
	wakeAt    clock.Instant
	burstEnd  clock.Instant
	inBurst   int
	lag       time.Duration // how late all wake-ups have been, together
	retrying  int           // targets that are being retried quickly
	watched   int
}

// New returns a Prober with no targets. Its probes use at most a quarter of the process's descriptors.
func New() *Prober {
	p := &Prober{wakeAt: clock.Never, laneLimit: min(max(rlimit.Descriptors()/8, 1), 4096)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.timer = time.AfterFunc(time.Hour, p.tick)
	p.timer.Stop()
	return p
}

// Watch starts to probe a target, which begins in spec.InitialState().
func (p *Prober) Watch(spec Spec) *Target {
	t := &Target{prober: p, spec: &spec}
	t.change(func(now clock.Instant) {
		t.machine = newMachine(spec.Check, spec.startup(), now)
		t.machine.patient, t.reported = spec.Patient, t.machine.state
		t.notBefore = now.Add(t.machine.active().InitialDelay)
		t.phase = p.watched * 3 % phases // neighbours in a small pool end up far apart
		p.watched++
	})
	return t
}

// Close stops every target and waits for the probes and callbacks under way.
func (p *Prober) Close() {
	p.mu.Lock()
	p.cancel()
	p.timer.Stop()
	p.mu.Unlock()
	p.probes.Wait()
}

func (p *Prober) wake(at, now clock.Instant) {
	p.wakeAt = at
	if at != clock.Never && p.ctx.Err() == nil {
		p.timer.Reset(at.Sub(now))
	}
}

// lagged returns the total time for which the process has been unable to run.
func (p *Prober) lagged(now clock.Instant) time.Duration {
	return p.lag + max(0, now.Sub(p.wakeAt)-punctual)
}

func (p *Prober) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := clock.Now()
	p.lag = p.lagged(now)
	if now >= p.burstEnd {
		p.burstEnd, p.inBurst = now.Add(pulse), 0
	}
	next := clock.Never
	for i := range p.lanes {
		l := &p.lanes[i]
		for l.running < p.laneLimit && p.inBurst < burst {
			t := p.take(l, now)
			if t == nil {
				break
			}
			l.running++
			p.inBurst++
			p.probes.Go(func() { p.work(l, t) })
		}
		if l.running > 0 || l.firstDue() <= now {
			next = min(next, now.Add(pulse))
		}
		if l.firstDue() > now {
			next = min(next, l.firstDue())
		}
	}
	p.wake(next, now)
}

// take returns a target of the lane that is due, or nil.
func (p *Prober) take(l *lane, now clock.Instant) *Target {
	if l.firstDue() > now || p.ctx.Err() != nil {
		return nil
	}
	t := heap.Pop(l).(*Target)
	t.running = true
	return t
}

// work visits t, and then whatever else is due in its lane.
func (p *Prober) work(l *lane, t *Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t != nil {
		p.visit(t)
		now := clock.Now()
		t.running = false
		p.plan(t, now)
		t = p.take(l, now)
	}
	l.running--
	p.inBurst = max(0, p.inBurst-1)
}

// visit reports a pending change of state, or else probes. It lets go of the mutex meanwhile.
func (p *Prober) visit(t *Target) {
	var r Result
	if t.reported == t.machine.state {
		if r = p.probe(t); r.Cause == NotProbed {
			return
		}
	}
	e := t.event(r)
	if notify := t.spec.Notify; notify != nil && !t.stopped {
		p.mu.Unlock()
		defer p.mu.Lock()
		notify(e)
	}
}

func (p *Prober) probe(t *Target) Result {
	began := clock.Now()
	if t.probeDue(began) > began {
		return Result{}
	}
	spec, check, deep, lagBefore := t.spec, t.machine.active(), t.machine.deep, p.lagged(began)
	allowed := check.Timeout + t.patience
	ctx, cancel := context.WithTimeout(p.ctx, allowed)
	t.began, t.asked, t.cancel = began, false, cancel

	p.mu.Unlock()
	r := spec.run(ctx, check, deep)
	cancel()
	p.mu.Lock()

	t.ended = clock.Now()
	abandoned := t.cancel == nil || p.ctx.Err() != nil || deep != t.machine.deep || !t.probes()
	if t.cancel = nil; abandoned {
		return Result{}
	}
	r.At, r.Took, r.Startup = began, t.ended.Sub(began), deep
	lag := p.lagged(t.ended) - lagBefore
	r = judge(r, check, allowed, lag)
	t.inconclusive, t.patience = r.Cause == Inconclusive, 0
	if t.inconclusive {
		t.patience = min(2*lag, 4*check.Timeout)
	}
	t.record(r, t.ended)
	return r
}
