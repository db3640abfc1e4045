package pool

import (
	"cmp"
	"time"

	"lb/config"
	"lb/internal/clock"
)

const (
	maxHeld    = 10_000                // requests that wait for a backend to come up
	portRetry  = 50 * time.Millisecond // between tries of a closed port while they do
	briskLease = time.Second           // an ordinary request that ends within it shows that slots come free quickly
)

// queue holds the requests that wait, for capacity or for a backend to come up.
// Whatever may free a seat calls dispatch, so no waiter could be placed at any
// other time, and a newcomer that finds a seat has jumped nobody.
type queue struct {
	queued, held int
	// lending is set while a brisk request's seat is handed on. Only then may waiters borrow
	// from the reserve, so a pool whose requests hang or stream keeps all of it.
	lending bool
	lanes   [3]list[waiter] // critical, normal, low
}

type waiter struct {
	link    node[waiter]
	request Request // a copy, since other goroutines place it
	reason  Reason
	listed  bool
	seat    seat // found by dispatch, and not yet collected
}

func lane(priority config.Priority) int {
	switch priority {
	case config.PriorityCritical:
		return 0
	case config.PriorityLow:
		return 2
	default:
		return 1
	}
}

// holds reports whether r may wait for a backend to come up.
func (p *Pool) holds(r *Request, now clock.Instant) bool {
	if !p.awaited || r.open > 0 || now >= p.lostAt.Add(p.cfg.Hold) {
		return false
	}
	if h := r.history; h != nil && h.holdUntil != 0 && now >= h.holdUntil {
		return false
	}
	return p.serving() == 0 || p.rollout != nil && len(p.sides[oldSide].members) == 0
}

// await makes a request that place has turned away wait, if waiting can help.
func (p *Pool) await(r *Request, reason Reason, now clock.Instant) Admission {
	h := r.remember()
	var until clock.Instant
	switch {
	case r.open > 0:
		return p.deny(r, reason)
	case reason == AtCapacity:
		h.queueUntil = cmp.Or(h.queueUntil, now.Deadline(p.cfg.Queue.Timeout))
		if until = h.queueUntil; now >= until {
			return p.deny(r, QueueTimeout)
		}
	case p.holds(r, now):
		h.holdUntil = cmp.Or(h.holdUntil, now.Add(p.cfg.Hold))
		until = min(h.holdUntil, p.lostAt.Add(p.cfg.Hold))
	case p.backOff(r, now):
		p.dequeue(h.waiter)
		return Admission{Verdict: Wait, Reason: BackingOff, Until: h.notBefore}
	default:
		return p.deny(r, reason)
	}
	if !p.enqueue(r, reason, now) {
		if reason == AtCapacity {
			reason = QueueFull
		}
		return p.deny(r, reason)
	}
	if reason != AtCapacity && len(p.closed) > 0 && h.waiter.link.prev == nil {
		until = min(until, now.Add(portRetry))
	}
	return Admission{Verdict: Wait, Reason: reason, Until: until}
}

func (p *Pool) enqueue(r *Request, reason Reason, now clock.Instant) bool {
	h := r.history
	if h.waiter == nil {
		h.waiter = &waiter{}
		h.waiter.link.item = h.waiter
	}
	w := h.waiter
	w.request = *r
	if w.listed && (w.reason == AtCapacity) == (reason == AtCapacity) {
		w.reason = reason
		return true
	}
	// A request that was admitted once keeps its claim: it goes first, and past the bound.
	admitted := w.listed || r.retrying()
	if !admitted && !p.makeRoom(r, reason) {
		return false
	}
	if w.listed {
		p.count(w, -1)
	} else if admitted {
		p.lanes[lane(r.Priority)].pushFront(&w.link)
	} else {
		p.lanes[lane(r.Priority)].pushBack(&w.link)
	}
	w.reason, w.listed = reason, true
	if p.count(w, 1); reason != AtCapacity && p.held == 1 {
		p.nudgeAwaited(now)
	}
	return true
}

// makeRoom sheds the newest waiter of a priority below r's, if the queue is full.
func (p *Pool) makeRoom(r *Request, reason Reason) bool {
	if reason != AtCapacity {
		return p.held < maxHeld
	}
	if p.queued < p.cfg.Queue.Size {
		return true
	}
	for i := len(p.lanes) - 1; i > lane(r.Priority); i-- {
		if last := p.lanes[i].tail; last != nil && last.item.reason == AtCapacity {
			p.dequeue(last.item)
			last.item.reason = QueueFull
			last.item.request.wake()
			return true
		}
	}
	return false
}

func (p *Pool) dequeue(w *waiter) {
	if w != nil && w.listed {
		w.listed = false
		p.lanes[lane(w.request.Priority)].remove(&w.link)
		p.count(w, -1)
	}
}

func (p *Pool) count(w *waiter, n int) {
	if w.reason == AtCapacity {
		p.queued += n
	} else {
		p.held += n
		p.holding.Store(p.held > 0)
	}
}

func (p *Pool) nudgeAwaited(now clock.Instant) {
	for _, b := range p.down {
		switch b.health {
		case PortClosed:
			p.nudge(b, Refused, now)
		case Starting:
			p.nudge(b, Answered, now)
		default:
		}
	}
}

// dispatch gives seats to the waiters that can have one, by priority and then in order.
func (p *Pool) dispatch(now clock.Instant) {
	if p.queued+p.held > 0 {
		p.seatWaiters(now)
	}
}

func (p *Pool) seatWaiters(now clock.Instant) {
	for i := range p.lanes {
		for n := p.lanes[i].head; n != nil; {
			w := n.item
			n = n.next
			r := &w.request
			b, reason := p.place(r, now)
			switch {
			case b != nil:
				p.dequeue(w)
				w.seat = p.occupy(r, b, now)
				r.wake()
			case reason != AtCapacity && !p.holds(r, now):
				p.dequeue(w)
				r.wake()
			case (reason == AtCapacity) != (w.reason == AtCapacity):
				p.count(w, -1)
				w.reason = reason
				p.count(w, 1)
				r.wake() // to learn its new deadline
			case p.capacity > 0 && p.full(r), !r.retrying() && (r.Pin == "" || reason != AtCapacity):
				return // any backend would have suited it, so none is free for those behind it
			}
		}
	}
}
