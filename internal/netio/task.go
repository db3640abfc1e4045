package netio

import (
	"container/heap"
	"sync/atomic"

	"lb/internal/clock"
)

// Handler is the code that a Task runs.
type Handler interface {
	// Step does whatever can be done without waiting.
	Step()
	// Abort releases everything after Step has panicked.
	Abort()
}

// Task schedules a Handler on a loop. It is meant to be embedded in the handler.
type Task struct {
	loop     *Loop
	handler  Handler
	deadline clock.Instant
	alarm    clock.Instant // when its timer rings; never later than deadline
	slot     int32         // one more than its place in the timer heap
	woken    atomic.Bool
	queued   bool
	stopped  bool
}

// Bind ties the task to its loop and handler.
func (t *Task) Bind(l *Loop, h Handler) {
	t.loop, t.handler, t.deadline, t.alarm = l, h, clock.Never, clock.Never
}

// Wake asks for a Step. Any goroutine may call it, also after Stop.
func (t *Task) Wake() {
	if !t.woken.Swap(true) {
		t.loop.post(t)
	}
}

func (t *Task) arrive() {
	t.woken.Store(false)
	t.Again()
}

// Again asks for a Step from the task's own loop.
func (t *Task) Again() {
	if !t.queued {
		t.queued = true
		t.loop.ready = append(t.loop.ready, t)
	}
}

// WakeAt replaces the task's deadline. Moving it later, as every request does,
// only stores it: the timer catches up when it rings.
func (t *Task) WakeAt(deadline clock.Instant) {
	if t.deadline = deadline; deadline < t.alarm {
		t.setAlarm(deadline)
	}
}

// Stop ends the task. Its handler is not called again.
func (t *Task) Stop() {
	t.setAlarm(clock.Never)
	t.stopped, t.alarm = true, 0 // no deadline is earlier, so none sets a timer
}

func (t *Task) setAlarm(at clock.Instant) {
	timers := &t.loop.timers
	switch t.alarm = at; {
	case t.slot == 0 && at != clock.Never:
		heap.Push(timers, t)
	case t.slot != 0 && at == clock.Never:
		heap.Remove(timers, int(t.slot-1))
	case t.slot != 0:
		(*timers)[t.slot-1].at = at
		heap.Fix(timers, int(t.slot-1))
	}
}

func (l *Loop) expireTimers() {
	for l.timers.earliest() <= l.now {
		t := l.timers[0].task
		if t.deadline <= l.now {
			t.deadline = clock.Never
			t.Again()
		}
		t.setAlarm(t.deadline)
	}
}

// timer repeats its task's alarm so that comparing two touches neither task.
type timer struct {
	at   clock.Instant
	task *Task
}

type timerHeap []timer

func (h *timerHeap) earliest() clock.Instant {
	if len(*h) == 0 {
		return clock.Never
	}
	return (*h)[0].at
}

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *timerHeap) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].task.slot, timers[j].task.slot = int32(i+1), int32(j+1)
}

func (h *timerHeap) Push(item any) {
	t := item.(*Task)
	*h = append(*h, timer{t.alarm, t})
	t.slot = int32(len(*h))
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last].task
	(*h)[last], t.slot = timer{}, 0
	*h = (*h)[:last]
	return t
}
