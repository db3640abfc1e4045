package pool

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"lb/config"
	"lb/internal/clock"
)

const ms = time.Millisecond

// world is a discrete-event simulation of lb's request path, its prober and its
// backends around a real Pool. A seed decides everything that happens in it.
type world struct {
	pool    *Pool
	cfg     *config.Pool
	now     clock.Instant
	rand    *rand.Rand
	agenda  agenda
	servers []*server
	calls   []*call
	events  []Event
	thawAt  clock.Instant // lb is stalled until then
	busiest int           // the most leases at once
}

const epoch = clock.Instant(1000 * time.Hour)

type appointment struct {
	at    clock.Instant
	order int
	do    func()
}

type agenda struct {
	items []appointment
	made  int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }
func (a *agenda) Pop() any      { a.items = a.items[:len(a.items)-1]; return nil }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.items[i], &a.items[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func defaults(edits ...func(*config.Pool)) *config.Pool {
	cfg := config.Defaults[config.Pool]()
	for _, edit := range edits {
		edit(&cfg)
	}
	return &cfg
}

func members(n int) []Member {
	list := make([]Member, n)
	for i := range list {
		list[i].Address, list[i].Weight = fmt.Sprintf("10.0.%d.%d:80", i/250, i%250+1), 1
	}
	return list
}

func newWorld(cfg *config.Pool, list []Member, seed uint64) *world {
	w := &world{cfg: cfg, now: epoch.Add(time.Duration(seed)), rand: rand.New(rand.NewPCG(seed, 1))}
	w.pool = New(cfg, Hooks{
		Event: func(e Event) { w.events = append(w.events, e) },
		Probe: func(b *Backend, _ Cause) { w.after(0, w.serverOf(b).probeSoon) },
	}, w.now)
	for _, b := range w.pool.SetMembers(list, w.now) {
		s := &server{world: w, backend: b, health: Up}
		w.servers = append(w.servers, s)
		b.SetHealth(Up, w.now)
		w.after(time.Duration(w.rand.Int64N(int64(probeInterval))), s.probeForever)
	}
	w.every(250*ms, func() { w.pool.Tick(w.now) })
	return w
}

func (w *world) serverOf(b *Backend) *server { return w.servers[b.index] }

func (w *world) at(when clock.Instant, do func()) {
	w.agenda.made++
	heap.Push(&w.agenda, appointment{max(when, w.now), w.agenda.made, do})
}

func (w *world) after(d time.Duration, do func()) { w.at(w.now.Add(d), do) }

func (w *world) every(d time.Duration, do func()) {
	w.after(d, func() { do(); w.every(d, do) })
}

func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	for w.agenda.Len() > 0 && w.agenda.items[0].at <= end {
		next := w.agenda.items[0]
		heap.Pop(&w.agenda)
		if w.now = next.at; w.now < w.thawAt {
			// All that fell due in a stall comes at its end, in no useful order.
			w.at(w.thawAt.Add(time.Duration(w.rand.Int64N(int64(2*ms)))), next.do)
		} else {
			next.do()
		}
	}
	w.now = end
}

func (w *world) count(kind EventKind) (n int) {
	for _, e := range w.events {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

// job is what a request asks of a backend.
type job struct {
	path     uint64
	write    bool
	takes    func() time.Duration
	broken   bool          // it gets 500 everywhere
	body     time.Duration // how long the response streams
	cached   bool          // a backend's delay does not apply to it
	unscored bool
	leaves   time.Duration // when the client hangs up; 0 is never
	edit     func(*Request)
}

// offer sends jobs for d: evenly spaced, or else at random times.
func (w *world) offer(rate int, even bool, d time.Duration, next func() job) {
	end, gap := w.now.Add(d), time.Second/time.Duration(rate)
	var send func(due clock.Instant)
	send = func(due clock.Instant) {
		w.at(due, func() {
			w.call(next())
			pause := gap
			if !even {
				pause = time.Duration(w.rand.ExpFloat64() * float64(gap))
			}
			if due.Add(pause) < end {
				send(due.Add(pause))
			}
		})
	}
	send(w.now)
}
