package pool

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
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

// call is a request on its way through lb. It uses the pool as the balancer does.
type call struct {
	job
	world   *world
	request Request
	began   clock.Instant
	tries   []*try // under way
	kept    *try   // a failed answer, in case no better one comes
	turn    int    // grows when a pending wake-up or timer stops mattering
	waiting bool
	done    bool

	status int // 0 for an error of lb's own
	reason Reason
	took   time.Duration
	work   time.Duration // what its latest run needed of a sound backend
	runs   int           // times a backend received it
	doomed bool          // a write that was inside a backend when it died
}

type try struct {
	call   *call
	lease  Lease
	server *server
	sentAt clock.Instant
	status int
	fresh  bool // on a new connection
	over   bool
}

func (w *world) call(j job) *call {
	c := &call{job: j, world: w, began: w.now}
	c.request = Request{Kind: mix(j.path), Repeatable: !j.write, Waker: c}
	if j.write {
		c.request.Kind = mix(^j.path)
	}
	if j.edit != nil {
		j.edit(&c.request)
	}
	w.calls = append(w.calls, c)
	if j.leaves > 0 {
		w.after(j.leaves, func() { c.finish(nil, ClientGone) })
	}
	c.acquire()
	return c
}

func (c *call) Wake() {
	c.world.after(0, func() {
		if c.waiting && !c.done {
			c.acquire()
		}
		for _, t := range slices.Clone(c.tries) {
			if t.lease.Backend().Cut() {
				c.finish(nil, Cut)
			} else {
				t.watch()
			}
		}
	})
}

func (c *call) acquire() {
	w, t := c.world, &try{call: c}
	a := w.pool.Acquire(&c.request, &t.lease, w.now)
	c.turn++
	turn := c.turn
	switch c.waiting = a.Verdict == Wait; {
	case a.Verdict == Granted:
		t.server = w.serverOf(t.lease.Backend())
		c.tries = append(c.tries, t)
		t.send()
	case a.Verdict == Wait:
		w.at(a.Until, func() {
			if c.turn == turn && !c.done {
				c.acquire()
			}
		})
	case len(c.tries) == 0:
		c.reason = a.Reason
		c.finish(c.kept, ClientGone)
	}
}

func (t *try) send() {
	t.sentAt = t.call.world.now
	t.server.receive(t)
	t.watch()
}

func (t *try) watch() {
	w, due := t.call.world, t.lease.ReviewAt()
	if due == clock.Never {
		return
	}
	w.at(due, func() {
		if t.over || t.status != 0 || t.lease.ReviewAt() != due {
			return
		}
		if t.lease.Review(w.now.Sub(t.sentAt), true, w.now) {
			t.call.acquire()
		}
		t.watch()
	})
}

// conclude takes the attempt's answer or failure.
func (t *try) conclude(o Outcome) {
	c, w := t.call, t.call.world
	if t.over {
		return
	}
	if t.status = o.Status; o.Status != 0 {
		o.Latency = w.now.Sub(t.sentAt)
	}
	decision := t.lease.Report(o, w.now)
	if decision == Reconnect {
		t.fresh = true
		t.send()
		return
	}
	c.tries = slices.DeleteFunc(c.tries, func(other *try) bool { return other == t })
	if o.Status != 0 && decision == Retry && len(c.tries) == 0 {
		c.kept.end(Superseded)
		c.kept = t
	} else if o.Status == 0 || decision == Retry {
		t.end(o.Cause)
	}
	switch {
	case decision == Deliver && o.Status != 0:
		c.finish(t, Superseded)
	case len(c.tries) > 0:
	case decision == Retry:
		c.acquire()
	default:
		c.finish(c.kept, Superseded)
	}
}

func (t *try) end(cause Cause) {
	if t != nil && !t.over {
		t.over = true
		t.lease.End(cause, t.call.world.now)
	}
}

// finish gives the client an answer, if there is one, and ends the other attempts with a cause.
func (c *call) finish(answer *try, others Cause) {
	if c.done {
		return
	}
	w := c.world
	c.done, c.took = true, w.now.Sub(c.began)
	for _, t := range append(c.tries, c.kept) {
		if t != answer {
			t.end(others)
		}
	}
	c.tries = nil
	release := func() {
		answer.end(Answered)
		w.pool.Finish(&c.request, w.now)
	}
	if answer != nil {
		c.status = answer.status
	}
	if c.status == 200 && c.body > 0 {
		w.after(c.body, release)
	} else {
		release()
	}
}
