package healthcheck

import (
	"container/heap"
	"context"
	"time"

	"lb/internal/clock"
)

const (
	// Steady probes fall on one of this many phases of their interval. That spreads
	// the load, while the process wakes once for each phase and not for each probe.
	phases = 8
	// Each closed port adds this much to the time between the quick retries of
	// all of them, so together they stay under 2,000 a second.
	retrySpacing = 500 * time.Microsecond
	// The wait after a probe that lacked descriptors or time.
	inconclusiveRetry = 250 * time.Millisecond
)

// schedule is a target's place in the prober's plan.
type schedule struct {
	phase        int
	notBefore    clock.Instant // the end of the initial delay
	began, ended clock.Instant // the last probe; zero before the first
	due          clock.Instant
	lane         *lane // the queue that the target is in, or nil
	index        int
	asked        bool          // ProbeNow was called
	retrying     bool          // counted in Prober.retrying
	inconclusive bool          // the last probe counted for nothing
	patience     time.Duration // added to the timeout, to make up for lag
	running      bool
	cancel       context.CancelFunc // ends the probe under way; nil once that is abandoned
}

// abandon ends the probe under way and drops its result.
func (s *schedule) abandon() {
	if s.cancel != nil {
		s.cancel()
		s.cancel = nil
	}
}

// probeDue returns when the next probe should begin.
func (t *Target) probeDue(now clock.Instant) clock.Instant {
	gap, how := t.machine.next(now, t.spec.Waiting != nil && t.spec.Waiting())
	t.prober.countRetrying(t, t.probes() && how == retrying)
	switch {
	case !t.probes():
		return clock.Never
	case t.began == 0:
		return t.notBefore
	}
	var due clock.Instant
	switch how {
	case steady:
		due = onPhase(t.began, gap, t.phase)
	case exact:
		due = t.began.Add(gap)
	case retrying:
		due = t.ended.Add(max(gap, time.Duration(t.prober.retrying)*retrySpacing))
		due = clock.Instant(time.Duration(due).Round(gap / 2)) // so that retries, too, share wake-ups
	case prompt:
		due = t.ended.Add(gap)
	}
	switch {
	case t.inconclusive:
		return t.ended.Add(min(t.machine.active().Interval, inconclusiveRetry))
	case t.asked:
		return min(due, t.began.Add(quickRetry))
	}
	return due
}

// onPhase returns the first instant after last that lies on the given phase of the interval.
func onPhase(last clock.Instant, interval time.Duration, phase int) clock.Instant {
	period := clock.Instant(interval)
	offset := period / phases * clock.Instant(phase)
	return last.Add(interval - time.Duration((last-offset)%period))
}

// lane is a queue of targets by due time, with a count of its probes under way.
type lane struct {
	targets []*Target
	running int
}

func (l *lane) Len() int           { return len(l.targets) }
func (l *lane) Less(i, j int) bool { return l.targets[i].due < l.targets[j].due }

func (l *lane) Swap(i, j int) {
	l.targets[i], l.targets[j] = l.targets[j], l.targets[i]
	l.targets[i].index, l.targets[j].index = i, j
}

func (l *lane) Push(x any) {
	t := x.(*Target)
	t.lane, t.index = l, len(l.targets)
	l.targets = append(l.targets, t)
}

func (l *lane) Pop() any {
	last := len(l.targets) - 1
	t := l.targets[last]
	l.targets[last], l.targets, t.lane = nil, l.targets[:last], nil
	return t
}

func (l *lane) firstDue() clock.Instant {
	if len(l.targets) == 0 {
		return clock.Never
	}
	return l.targets[0].due
}

// plan puts t where it belongs in the queues. A running target is planned when its probe ends.
func (p *Prober) plan(t *Target, now clock.Instant) {
	if t.running {
		return
	}
	if t.lane != nil {
		heap.Remove(t.lane, t.index)
	}
	t.due = t.probeDue(now)
	if t.reported != t.machine.state && !t.stopped {
		t.due = now
	}
	if t.due == clock.Never {
		return
	}
	l := &p.lanes[0]
	if c := t.status.Last.Cause; c == Timeout || c == ConnectTimeout {
		l = &p.lanes[1]
	}
	heap.Push(l, t)
	if t.due < p.wakeAt {
		p.wake(max(t.due, now), now)
	}
}

func (p *Prober) countRetrying(t *Target, retrying bool) {
	switch {
	case retrying && !t.retrying:
		p.retrying++
	case !retrying && t.retrying:
		p.retrying--
	}
	t.retrying = retrying
}
