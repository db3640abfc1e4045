package pool

import (
	"time"

	"lb/config"
	"lb/internal/clock"
)

const (
	maxReviews = 6
	ownStall   = 30 * time.Millisecond  // a review later than this shows that lb itself was held up
	uploadPoll = 500 * time.Millisecond // between reviews while the client is still sending
)

// lateness is one lease's part in a run.
type lateness struct {
	run   uint32
	bits  float32
	level uint8 // reviews that found it late
	raced bool  // another attempt was started beside it
	stuck bool  // its backend was found dead
}

// ReviewAt is when to call Review if the attempt still has no answer. It may
// move earlier, and then the request is woken. It takes no lock.
func (l *Lease) ReviewAt() clock.Instant {
	if l.summoned.Load() {
		return l.began
	}
	return l.reviewAt
}

func (l *Lease) schedule(waited time.Duration, now clock.Instant) {
	at := clock.Never
	if l.patience > 0 && l.lateness.level < maxReviews {
		at = now.Add(l.patience<<l.lateness.level - waited)
	}
	if r := l.request; r.Hedge > waited && r.Repeatable && !l.lateness.raced {
		at = min(at, now.Add(r.Hedge-waited))
	}
	if l.trial && l.backend.out.cause == portClosed {
		at = min(at, now.Add(portRetry)) // to learn that it connected, should the answer take long
	}
	l.reviewAt = at
}

// Review looks at an attempt that has no answer after waited: since the end of the
// request if it was sent (0 while the client is still sending), else since the connect began.
// It reports whether to Acquire a second lease and race the two. If the request
// is not Repeatable, this attempt must end before the second can send.
func (l *Lease) Review(waited time.Duration, sent bool, now clock.Instant) bool {
	b, r := l.backend, l.request
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.dispatch(now)
	l.summoned.Store(false)
	if l.reported {
		l.reviewAt = clock.Never
		return false
	}
	if sent && b.out.cause == portClosed {
		l.passTrial(now)
	}
	if sent && waited <= 0 {
		l.reviewAt = now.Add(uploadPoll)
		return false
	}
	if now.Sub(l.reviewAt) > ownStall+l.patience/4 {
		l.began = now // its answer may be waiting unread, so the time so far proves nothing
	}
	waited = min(waited, now.Sub(l.began))
	if s := &l.lateness; l.patience > 0 && s.level < maxReviews && waited >= l.patience<<s.level {
		p.foundLate(l, waited, now)
	}
	l.schedule(waited, now)
	stuck := l.lateness.stuck && p.retriesOn(config.RetryStuck)
	return (stuck || r.Hedge > 0 && waited >= r.Hedge && r.Repeatable) && p.race(l, sent)
}

// race prepares a second attempt beside l.
func (p *Pool) race(l *Lease, sent bool) bool {
	r := l.request
	if l.lateness.raced || r.unanswered > 1 || sent && !r.Repeatable {
		return false
	}
	l.lateness.raced = true
	r.leave(l.backend, r.Repeatable) // one that is still connecting may yet be sent
	r.history.attempts++
	r.history.failed = l.backend
	outlook := fair
	if l.lateness.stuck {
		outlook = good
	}
	return p.mayMove(r, r.Repeatable) && (!sent || p.spend(r, outlook))
}

// rescue has every unanswered request on b reviewed now, to move those that can.
func (b *Backend) rescue(now clock.Instant) {
	for n := b.leases.head; n != nil; n = n.next {
		if l := n.item; !l.reported && !l.lateness.stuck {
			l.lateness.stuck = true
			l.summoned.Store(true)
			l.request.wake()
		}
	}
}
