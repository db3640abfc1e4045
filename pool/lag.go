package pool

import (
	"fmt"
	"time"

	"lb/config"
	"lb/internal/clock"
)

// A frozen backend and a slow one look alike: a run of late requests that no prompt
// answer to a later request has broken. The run ejects the backend when
//   - it has been witnessed: another backend promptly answered a request begun after its first,
//   - its surprise passes the threshold, half of it from requests begun since then,
//     so that no single stall or burst is enough, and
//   - it is witnessed again after its last, so the trouble was never the whole pool's.

const (
	maxReviews  = 6
	maxTests    = 8                     // requests steered to a backend in one run
	ownStall    = 30 * time.Millisecond // a review later than this shows that lb itself was held up
	overloadRun = 20                    // late requests, with no prompt answer anywhere, that show a pool short of backends
	uploadPoll  = 500 * time.Millisecond
)

// lag is a backend's run of late requests.
type lag struct {
	prompt uint64 // its latest lease that was answered promptly
	late   int    // requests in the run

	run      uint32 // tells this run from earlier ones
	first    uint64 // its first lease
	doubtAt  uint64 // the pool's latest lease when the run was witnessed; 0 until then
	latest   uint64 // the latest lease in the run
	early    float32
	bits     float32 // early is from leases up to doubtAt, bits from later ones
	longest  time.Duration
	usual    time.Duration
	overdue  bool // one of them has taken twice the patience
	tests    int  // to be steered here now
	tested   int
	lastTest uint64 // the lease of the latest test
}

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
func (l *Lease) ReviewAt() clock.Instant { return clock.Instant(l.reviewAt.Load()) }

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
	l.reviewAt.Store(int64(at))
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
	if l.reported {
		l.reviewAt.Store(int64(clock.Never))
		return false
	}
	if sent && b.out.cause == portClosed {
		l.passTrial(now)
	}
	if sent && waited <= 0 {
		l.reviewAt.Store(int64(now.Add(uploadPoll)))
		return false
	}
	if now.Sub(l.ReviewAt()) > ownStall+l.patience/4 {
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
	if l.lateness.raced || r.open > 1 || sent && !r.Repeatable {
		return false
	}
	l.lateness.raced = true
	r.leave(l.backend, r.Repeatable) // one that is still connecting may yet be sent
	r.history.attempts++
	r.history.failed = l.backend
	return p.mayMove(r, r.Repeatable) && (!sent || p.spend(r, false))
}

// rescue has every unanswered request on b reviewed now, to move those that can.
func (b *Backend) rescue(now clock.Instant) {
	for n := b.leases.head; n != nil; n = n.next {
		if l := n.item; !l.reported && !l.lateness.stuck {
			l.lateness.stuck = true
			l.reviewAt.Store(int64(now))
			l.request.wake()
		}
	}
}

// timed learns from the time that an answer took.
func (p *Pool) timed(l *Lease, o Outcome, now clock.Instant) {
	b := l.backend
	if o.Cause == Answered && (b.out.cause != lagging || l.lateness.level == 0) {
		own, judged := p.kinds.find(l.request.Kind)
		if own.learn(o.Latency); own != judged {
			judged.learn(o.Latency)
		}
		if own.futile > 0 && own != &p.kinds.rest {
			own.futile = 0
		}
	}
	if l.lateness.level > 0 || l.patience > 0 && o.Latency >= l.patience {
		return
	}
	p.prompt = max(p.prompt, l.number)
	if l.number > b.lag.prompt {
		if b.lag.prompt = l.number; b.lag.late > 0 {
			b.endRun()
		}
	}
	if p.doubted != nil {
		p.judgeRun(p.doubted, now)
	}
}

func (b *Backend) endRun() {
	b.lag = lag{prompt: b.lag.prompt, run: b.lag.run}
	if b.doubt.lagging {
		b.doubt = doubt{}
	}
	if b.pool.doubted == b {
		b.pool.doubted = nil
	}
}

func (p *Pool) foundLate(l *Lease, waited time.Duration, now clock.Instant) {
	b, s := l.backend, &l.lateness
	level := int(s.level)
	s.level++
	own, judged := p.kinds.find(l.request.Kind)
	var bits float32
	for i := range min(level+1, levels) {
		bits = max(bits, judged.late[i].bits(b, judged.tally, 1/float64(int(1)<<i)))
	}
	if b.out.cause != notEjected {
		l.lateTrial(bits, waited, now)
		return
	}
	if level < levels {
		if own.late[level].note(b, own.tally); own != judged {
			judged.late[level].note(b, judged.tally)
		}
	}
	if l.number > b.lag.prompt {
		b.extendRun(l, bits, waited, judged.usual)
		p.doubtRun(b, now)
		p.judgeRun(b, now)
	}
}

func (b *Backend) extendRun(l *Lease, bits float32, waited, usual time.Duration) {
	run, s := &b.lag, &l.lateness
	if run.late == 0 {
		run.run++
		run.first = l.number
	}
	if s.run != run.run {
		s.run, s.bits = run.run, 0
		run.late++
		run.latest = max(run.latest, l.number)
	}
	gain := max(bits-s.bits, 0)
	if s.bits += gain; run.doubtAt == 0 || l.number <= run.doubtAt {
		run.early += gain
	} else {
		run.bits += gain
	}
	if waited > run.longest {
		run.longest, run.usual = waited, usual
	}
	run.overdue = run.overdue || s.level > 1
}

// doubtRun keeps writes away from b, and steers a few safe requests to it, since
// least-conn would leave a frozen backend with too few to prove anything.
func (p *Pool) doubtRun(b *Backend, now clock.Instant) {
	run := &b.lag
	if run.early+run.bits < suspicious {
		return
	}
	if !b.suspect(now) || b.doubt.lagging {
		b.suspectFor("late answers", 1, skipsFor(run.early+run.bits), now)
		b.doubt.lagging = true
	}
	if p.doubted == nil || p.doubted.lag.early+p.doubted.lag.bits < run.early+run.bits {
		p.doubted = b
	}
}

func (p *Pool) judgeRun(b *Backend, now clock.Instant) {
	run := &b.lag
	threshold := p.threshold()
	if run.doubtAt == 0 && p.prompt > run.first {
		run.doubtAt, run.tests = p.sequence, 2
	}
	switch {
	case p.prompt <= run.latest:
		if run.late == overloadRun {
			p.recallLagging(now)
		}
	case min(run.early, threshold/2)+run.bits < threshold || run.late < minFailures:
		if run.tested > 0 && run.tested < maxTests && run.lastTest <= run.latest {
			run.tests = 1
		}
	case run.overdue:
		b.eject(lagging, fmt.Sprintf("%d requests in a row were late or unanswered, one for %s where %s is usual, while other backends kept up",
			run.late, run.longest.Round(time.Millisecond), run.usual.Round(time.Millisecond)), now)
	}
}
