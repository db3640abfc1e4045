package pool

import (
	"fmt"
	"math"
	"time"

	"lb/internal/clock"
)

// A frozen backend and a slow one look alike: a run of late requests that no prompt
// answer to a later request has broken. The run ejects the backend when
//   - it has been witnessed: another backend promptly answered a request begun after its first,
//   - its surprise passes the threshold, half of it from requests begun since then,
//     so that no single stall or burst is enough, and
//   - it is witnessed again after its last, so the trouble was never the whole pool's.

const (
	maxTests    = 8  // requests steered to a backend in one run
	overloadRun = 20 // late requests, with no prompt answer anywhere, that show a pool short of backends
)

// pace counts a pool's prompt answers and late requests.
type pace struct{ prompt, late int }

// lag is a backend's run of late requests.
type lag struct {
	prompt uint64 // its latest lease that was answered promptly
	late   int    // requests in the run

	run      uint32 // tells this run from earlier ones
	pace     pace   // the pool's when the run began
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
	p.pace.prompt++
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
	if level == 0 && l.number <= b.lag.prompt {
		p.pace.late++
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
		run.first, run.pace = l.number, b.pool.pace
	}
	if s.run != run.run {
		s.run, s.bits = run.run, 0
		run.late++
		b.pool.pace.late++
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

// bitsNow is the run's surprise judged only by how the other backends have fared since it
// began, in so many requests at most. It is small when they are late too, as when a database
// that they share slows down.
func (run *lag) bitsNow(now pace, most int) float32 {
	prompt, late := now.prompt-run.pace.prompt, now.late-run.pace.late-run.late
	if late == 0 {
		return math.MaxFloat32
	}
	return float32(run.late) * log2(max(float64(min(prompt+late, most))/float64(late), 1))
}

// beside counts the other backends' requests that began during the run. Only these can
// convict: later ones may be prompt because a trouble that all shared has ended.
func (run *lag) beside() int { return int(run.latest-run.first) + 1 - run.late }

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
	case min(min(run.early, threshold/2)+run.bits, run.bitsNow(p.pace, run.beside())) < threshold || run.late < minFailures:
		if run.tested > 0 && run.tested < maxTests && run.lastTest <= run.latest {
			run.tests = 1
		}
	case run.overdue:
		b.eject(lagging, fmt.Sprintf("%d requests in a row were late or unanswered, one for %s where %s is usual, while other backends kept up",
			run.late, run.longest.Round(time.Millisecond), run.usual.Round(time.Millisecond)), now)
		b.endRun()
		b.rescue(now)
	}
}
