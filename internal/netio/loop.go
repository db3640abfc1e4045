package netio

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"lb/internal/clock"
)

const (
	// A loop with steady traffic waits in the kernel and keeps its thread, since
	// waiting through Go's scheduler costs three more system calls. Traffic is
	// steady after steadyFrom waits in a row that were shorter than shortWait.
	steadyFrom = 8
	shortWait  = time.Millisecond
	// kernelWait bounds such a wait. A timeout nearer than the kernel's next tick
	// would reprogram the timer chip each time, which is slow in a virtual machine.
	kernelWait = 8 * time.Millisecond
	// yieldEvery is how often a loop that keeps its thread lets other goroutines run.
	yieldEvery = time.Millisecond

	// readsPerStep makes a connection that never runs dry take turns with the others.
	readsPerStep = 16
)

type sleepState = int32

const (
	awake sleepState = iota
	inKernel
	parked
)

// posted is something that another goroutine hands to a loop.
type posted interface{ arrive() }

type postedFunc func()

func (f postedFunc) arrive() { f() }

// Loop runs tasks on one goroutine.
type Loop struct {
	engine *Engine
	index  int
	poller *poller // nil in the portable implementation

	now        clock.Instant
	yielded    clock.Instant
	ready      []*Task
	running    []*Task
	batchFrom  int
	batching   bool
	unsent     []*Conn
	timers     timerHeap
	readsLeft  int
	shortWaits int
	buffers    [bufferClasses]FreeList[Buffer]
	stopped    bool
	alarm      *time.Timer
	arrived    []posted

	sleep   atomic.Int32
	bell    chan struct{}
	hasMail atomic.Bool
	mailbox struct {
		sync.Mutex
		items []posted
	}
}

// Now is the time at which the loop last woke.
func (l *Loop) Now() clock.Instant { return l.now }

// Index is the loop's place among its engine's loops.
func (l *Loop) Index() int { return l.index }

// Busy reports whether the loop is working in passes, or has lately had work at least every millisecond.
func (l *Loop) Busy() bool { return l.shortWaits >= steadyFrom || l.batching }

// Post runs f on the loop. Any goroutine may call it.
func (l *Loop) Post(f func()) { l.post(postedFunc(f)) }

// Call runs f on the loop and waits for it, or for the engine to close. No loop may call it.
func (l *Loop) Call(f func()) {
	done := make(chan struct{})
	l.Post(func() { defer close(done); f() })
	select {
	case <-done:
	case <-l.engine.stopped:
	}
}

func (l *Loop) post(item posted) {
	l.mailbox.Lock()
	l.mailbox.items = append(l.mailbox.items, item)
	l.mailbox.Unlock()
	l.hasMail.Store(true)
	switch l.sleep.Swap(awake) {
	case inKernel:
		l.poller.interrupt()
	case parked:
		l.ring()
	}
}

func (l *Loop) ring() {
	select {
	case l.bell <- struct{}{}:
	default:
	}
}

func (l *Loop) run() {
	for !l.stopped {
		l.wait()
		l.readMail()
		l.expireTimers()
		l.batching = len(l.ready) >= l.batchFrom
		l.runReady()
		if l.batching = false; len(l.unsent) > 0 {
			l.sendUnsent()
			l.runReady()
		}
	}
}

func (l *Loop) runReady() {
	l.ready, l.running = l.running[:0], l.ready
	for next := 0; next < len(l.running); {
		l.step(&next)
	}
}

// wait returns when there may be work. Every socket's readiness is noted before
// any task runs, so no task picks a connection that is already known to be closed.
func (l *Loop) wait() {
	if l.now.Sub(l.yielded) >= yieldEvery {
		l.yielded = l.now
		runtime.Gosched()
	}
	// Goroutines that feed a loop need the thread more than the loop needs the saving.
	steady := l.shortWaits >= steadyFrom && l.poller != nil && l.engine.helpers.Load() == 0
	if steady && len(l.ready) == 0 && l.doze(inKernel, l.waitInKernel) {
		return
	}
	if l.poll(0); len(l.ready) == 0 && l.doze(parked, l.park) {
		l.poll(0)
	}
}

func (l *Loop) poll(timeout time.Duration) {
	events := l.poller.wait(timeout)
	l.now = clock.Now()
	l.poller.note(events, events >= l.batchFrom)
}

func (l *Loop) waitInKernel() {
	timeout := min(kernelWait, l.timers.earliest().Sub(l.now))
	l.poll(max(timeout+time.Millisecond-1, 0))
}

// doze sleeps unless there is mail, and reports whether it slept.
func (l *Loop) doze(state sleepState, sleep func()) bool {
	l.sleep.Store(state)
	idle := !l.hasMail.Load()
	if idle {
		before := clock.Now()
		sleep()
		if l.shortWaits++; l.now.Sub(before) >= shortWait {
			l.shortWaits = 0
		}
	}
	l.sleep.Store(awake)
	return idle
}

func (l *Loop) park() {
	l.poller.ringWhenReady()
	l.alarm.Reset(l.timers.earliest().Sub(clock.Now()))
	select {
	case <-l.bell:
	case <-l.alarm.C:
	}
	l.now = clock.Now()
	l.yielded = l.now
}

func (l *Loop) readMail() {
	if !l.hasMail.Load() {
		return
	}
	l.hasMail.Store(false)
	l.mailbox.Lock()
	l.arrived, l.mailbox.items = l.mailbox.items, l.arrived[:0]
	l.mailbox.Unlock()
	for _, item := range l.arrived {
		l.guard(item.arrive)
	}
	clear(l.arrived)
}

// step runs tasks from next on. It returns early after a panic, having aborted the task that raised it.
func (l *Loop) step(next *int) {
	var task *Task
	defer func() {
		if cause := recover(); cause != nil {
			l.engine.onPanic(cause, debug.Stack())
			l.guard(func() { task.handler.Abort() })
		}
	}()
	for *next < len(l.running) {
		task, l.running[*next] = l.running[*next], nil
		*next++
		if task.queued = false; !task.stopped {
			l.readsLeft = readsPerStep
			task.handler.Step()
		}
	}
}

func (l *Loop) guard(f func()) {
	defer func() {
		if cause := recover(); cause != nil {
			l.engine.onPanic(cause, debug.Stack())
		}
	}()
	f()
}
