package netio

import (
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"

	"lb/internal/clock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type testTask struct {
	Task
	step, abort func()
}

func (t *testTask) Step()  { t.step() }
func (t *testTask) Abort() { t.abort() }

func onBothIO(t *testing.T, onPanic func(any, []byte), test func(t *testing.T, e *Engine)) {
	for name, portable := range map[string]bool{"native": false, "portable": true} {
		t.Run(name, func(t *testing.T) {
			e, err := Start(Options{Portable: portable, Loops: 1, OnPanic: onPanic})
			if err != nil {
				t.Fatal(err)
			}
			defer e.Close()
			test(t, e)
		})
	}
}

func TestPanicAbortsOnlyItsTask(t *testing.T) {
	causes := make(chan any, 1)
	onBothIO(t, func(cause any, _ []byte) { causes <- cause }, func(t *testing.T, e *Engine) {
		events := make(chan string, 2)
		faulty := &testTask{step: func() { panic("bug") }, abort: func() { events <- "aborted" }}
		sound := &testTask{step: func() { events <- "ran" }}
		l := e.Next()
		l.Call(func() {
			for _, task := range []*testTask{faulty, sound} {
				task.Bind(l, task)
				task.Again()
			}
		})
		if cause, first, second := <-causes, <-events, <-events; cause != "bug" || first != "aborted" || second != "ran" {
			t.Errorf("got %v, then %s and %s", cause, first, second)
		}
	})
}

func TestNoWakeIsLost(t *testing.T) {
	onBothIO(t, nil, func(t *testing.T, e *Engine) {
		stepped := make(chan struct{})
		task := &testTask{step: func() { stepped <- struct{}{} }}
		task.Bind(e.Next(), task)
		for i := range 2000 {
			if i%100 == 0 {
				time.Sleep(2 * kernelWait) // long enough for the loop to park
			}
			task.Wake()
			select {
			case <-stepped:
			case <-time.After(time.Minute):
				t.Fatalf("wake %d was lost", i)
			}
		}
	})
}

// Tasks get a Step exactly when their latest deadline has passed, however it was moved.
func TestDeadlinesOnAFakeClock(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 2)), &Loop{now: 1}
	tasks, due := make([]Task, 50), map[*Task]clock.Instant{}
	for i := range tasks {
		tasks[i].Bind(l, nil)
	}
	for range 20_000 {
		switch task := &tasks[random.IntN(len(tasks))]; random.IntN(20) {
		case 0:
			task.Stop()
			task.WakeAt(l.now)
			*task = Task{}
			task.Bind(l, nil)
			delete(due, task)
		default:
			due[task] = l.now + clock.Instant(random.IntN(200))
			task.WakeAt(due[task])
		}
		l.now += clock.Instant(random.IntN(5))
		l.expireTimers()
		for i := range tasks {
			task := &tasks[i]
			if at, armed := due[task]; task.queued != (armed && at <= l.now) {
				t.Fatalf("at %d, a task due at %d has queued = %v", l.now, at, task.queued)
			} else if task.queued {
				task.queued = false
				delete(due, task)
			}
		}
		l.ready = l.ready[:0]
	}
}

func TestBusyConnectionTakesTurns(t *testing.T) {
	onBothIO(t, nil, func(t *testing.T, e *Engine) {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer ln.Close()
		sender, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		accepted, _ := ln.Accept()
		const size = 60_000
		go func() {
			sender.Write(make([]byte, size))
			sender.Close()
		}()

		var conn Conn
		total, most, done := 0, 0, make(chan struct{})
		task := &testTask{}
		task.step = func() {
			reads, err := 0, conn.Fill(1)
			for ; err == nil; err = conn.Fill(1) {
				reads++
				total += len(conn.Input())
				conn.Consume(len(conn.Input()))
			}
			if most = max(most, reads); !Blocked(err) {
				conn.Close()
				task.Stop()
				close(done)
			}
		}
		l := e.Next()
		l.Call(func() {
			task.Bind(l, task)
			if err := conn.Adopt(&task.Task, accepted); err != nil {
				t.Error(err)
			}
			task.Again()
		})
		if <-done; total != size || most > readsPerStep {
			t.Errorf("read %d bytes, with up to %d reads in one step", total, most)
		}
	})
}

func TestFreeListKeepsOnlyWhatTheLoadUses(t *testing.T) {
	var list FreeList[int]
	l := &Loop{now: 1}
	list.Bind(l)
	for range 10 {
		list.Put(new(int))
	}
	for period, want := range []struct{ used, kept int }{{0, 10}, {3, 3}, {0, 0}} {
		var taken []*int
		for range want.used {
			taken = append(taken, list.Get())
		}
		for _, value := range taken {
			list.Put(value)
		}
		l.now = l.now.Add(spareIdle)
		l.expireTimers()
		if l.runReady(); len(list.free) != want.kept {
			t.Errorf("after period %d it keeps %d, want %d", period, len(list.free), want.kept)
		}
	}
	if l.timers.earliest() != clock.Never {
		t.Error("an empty list still wakes the loop")
	}
}
