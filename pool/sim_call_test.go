package pool

import (
	"slices"
	"time"

	"lb/config"
	"lb/internal/clock"
)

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

	status     int // 0 for an error of lb's own
	reason     Reason
	took       time.Duration
	work       time.Duration // what its latest run needed of a sound backend
	runs       int           // times a backend received it
	reconnects int
	doomed     bool // a write that was inside a backend when it died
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
	c.request = Request{Kind: mix(j.path), Repeatable: !j.write, Hash: w.rand.Uint64(), Hashed: w.cfg.Balance == config.ByHash, Waker: c}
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
		c.tries, w.busiest = append(c.tries, t), max(w.busiest, w.pool.active)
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
		c.reconnects++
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
