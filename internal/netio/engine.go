package netio

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"lb/internal/clock"
)

// flushGrace is how long Close lets portable connections finish their last writes.
const flushGrace = time.Second

// Options configure an Engine.
type Options struct {
	// Portable chooses the portable implementation even on Linux.
	Portable bool
	// AlwaysBatch makes an idle loop work in the passes of a busy one, so that tests reach them.
	AlwaysBatch bool
	// Loops is the number of loops. Default: GOMAXPROCS.
	Loops int
	// OnPanic hears of a panic that was stopped at the task that raised it.
	OnPanic func(cause any, stack []byte)
}

// Engine is a set of running loops. Any goroutine may use it.
type Engine struct {
	loops   []*Loop
	onPanic func(cause any, stack []byte)
	turn    atomic.Uint32
	helpers atomic.Int32 // goroutines that a loop is waiting for
	writers atomic.Int32 // portable connections that may still hold output
	running sync.WaitGroup
	stopped chan struct{}
}

// Start runs the loops.
func Start(o Options) (*Engine, error) {
	e := &Engine{onPanic: o.OnPanic, stopped: make(chan struct{})}
	if o.Loops == 0 {
		o.Loops = runtime.GOMAXPROCS(0)
	}
	for i := range o.Loops {
		l := &Loop{engine: e, index: i, now: clock.Now(), bell: make(chan struct{}, 1), alarm: time.NewTimer(0)}
		for class := range l.buffers {
			l.buffers[class].Bind(l)
		}
		if !o.AlwaysBatch {
			l.batchFrom = batchFrom
		}
		if !o.Portable {
			var err error
			if l.poller, err = newPoller(l); err != nil {
				e.Close()
				return nil, err
			}
		}
		e.loops = append(e.loops, l)
		e.running.Go(l.run)
	}
	return e, nil
}

// Loops returns every loop.
func (e *Engine) Loops() []*Loop { return e.loops }

// Next returns the loops in turn, which spreads connections evenly.
func (e *Engine) Next() *Loop { return e.loops[e.turn.Add(1)%uint32(len(e.loops))] }

// Help runs f on a goroutine whose result a loop is waiting for.
func (e *Engine) Help(f func()) {
	done := e.Expect()
	go func() {
		defer done()
		e.loops[0].guard(f)
	}()
}

// Expect says that goroutines may bring the loops work until done is called. Meanwhile
// no loop waits in the kernel, where it would keep those goroutines from its thread.
func (e *Engine) Expect() (done func()) {
	e.helpers.Add(1)
	return func() { e.helpers.Add(-1) }
}

// Close stops the loops. Their connections should be closed first.
func (e *Engine) Close() {
	for end := time.Now().Add(flushGrace); e.writers.Load() > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	for _, l := range e.loops {
		l.Post(func() { l.stopped = true })
	}
	e.running.Wait()
	close(e.stopped)
	for _, l := range e.loops {
		l.poller.close()
	}
}
