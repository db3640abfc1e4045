package pool

import (
	"errors"
	"fmt"
	"slices"

	"lb/config"
	"lb/internal/clock"
)

// ErrNoRollout is the answer to Promote and Abort in a pool without a rollout.
var ErrNoRollout = errors.New("the pool has no rollout")

type rollout struct {
	percent int // of the requests that go to the new side
	credit  int // spreads those without a key evenly
	state   RolloutState
	cfg     *config.Rollout
	release []string // the new backends as the config names them; other ones are another rollout
	step    int
	since   clock.Instant
	gate    string
	text    string
	before  [2]record // each side's totals when the step began
}

// loadRollout starts the configured rollout, unless it is the one already there.
func (p *Pool) loadRollout(now clock.Instant) {
	cfg := p.cfg.Rollout
	if cfg == nil {
		p.rollout = nil
		return
	}
	var release []string
	for _, b := range cfg.Backends {
		release = append(release, b.Address)
	}
	slices.Sort(release)
	if p.rollout == nil || !slices.Equal(release, p.rollout.release) {
		p.rollout = &rollout{state: RolloutWaiting, release: release, since: now, text: "waiting for the new backends to pass their probes"}
	}
	r := p.rollout
	if r.cfg = cfg; r.state == RolloutRunning {
		r.step = min(r.step, len(cfg.Steps)-1)
		r.percent = cfg.Steps[r.step]
	}
}

// assign chooses a request's side. A key that is on the new side stays there as the steps rise.
func (r *rollout) assign(request *Request) uint8 {
	if request.Hashed {
		if int(mix(^request.Hash)%100) < r.percent {
			return newSide
		}
	} else if r.credit += r.percent; r.credit >= 100 {
		r.credit -= 100
		return newSide
	}
	return oldSide
}

func (p *Pool) sideOf(b *Backend) int {
	if b.member.Canary && p.rollout != nil {
		return newSide
	}
	return oldSide
}

// sideFor returns the side for r's next attempt. Until the verdict, retries go to the old one.
func (p *Pool) sideFor(r *Request) int {
	switch {
	case p.rollout == nil:
		return oldSide
	case p.rollout.state == RolloutPromoted:
		return newSide
	case p.rollout.state == RolloutRunning && !r.retrying():
		return int(r.side)
	}
	return oldSide
}

// fallsBackTo reports whether a request may go to a side that is not its own.
func (p *Pool) fallsBackTo(side int, r *Request, busy bool, now clock.Instant) bool {
	switch {
	case p.rollout == nil:
		return false
	case side == oldSide && p.rollout.state == RolloutPromoted:
		return len(p.sides[newSide].members) == 0
	case side == oldSide:
		return !busy || !r.Hashed
	}
	// The new side steps in only for an old side that is gone, not for one that has yet to be probed.
	return len(p.sides[oldSide].members) == 0 && (!p.holds(r, now) ||
		!slices.ContainsFunc(p.down, func(b *Backend) bool { return !b.member.Canary && b.health == Starting }))
}

// shunned reports whether b belongs to a release that was rolled back.
func (p *Pool) shunned(b *Backend) bool {
	return p.sideOf(b) == newSide && p.rollout.state == RolloutRolledBack
}

// idleSide reports whether a side gets no new requests.
func (p *Pool) idleSide(side int) bool {
	if p.rollout == nil {
		return false
	}
	return len(p.sides[1-side].members) > 0 && p.rollout.percent == [...]int{oldSide: 100, newSide: 0}[side]
}

// Promote ends the rollout in favour of the new backends, whatever the evidence.
func (p *Pool) Promote(now clock.Instant) error {
	return p.overrule(RolloutPromoted, "promoted by an operator", now)
}

// Abort ends the rollout in favour of the old backends, for the given reason.
func (p *Pool) Abort(reason string, now clock.Instant) error {
	return p.overrule(RolloutRolledBack, "rolled back: "+reason, now)
}

func (p *Pool) overrule(verdict RolloutState, why string, now clock.Instant) (err error) {
	p.edit(now, func() {
		if p.rollout == nil {
			err = ErrNoRollout
		} else if p.rollout.state != verdict {
			p.conclude(verdict, why, now)
		}
	})
	return err
}

// Gate keeps the rollout from its next step, and says what it is waiting for. "" lets it go on.
func (p *Pool) Gate(waitingFor string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rollout != nil {
		p.rollout.gate = waitingFor
	}
}

func (p *Pool) conclude(verdict RolloutState, why string, now clock.Instant) {
	r := p.rollout
	r.state, r.since = verdict, now
	kind := EventPromoted
	r.percent, r.text = 100, why+"; to make it last, move the rollout's backends into the pool's and remove the rollout section"
	if verdict == RolloutRolledBack {
		kind = EventRolledBack
		r.percent, r.text = 0, why+"; to make it last, remove the rollout section"
	}
	p.changed(now)
	p.emit(kind, nil, r.text, now)
}

// canaryFailed rolls back if b is a new backend on trial, and there is an old one to go back to.
func (p *Pool) canaryFailed(b *Backend, how string, now clock.Instant) {
	if p.sideOf(b) == newSide && p.rollout.state == RolloutRunning && b.admin == Ready && len(p.sides[oldSide].members) > 0 {
		p.conclude(RolloutRolledBack, fmt.Sprintf("rolled back: %s %s", b.Name(), how), now)
	}
}

func (p *Pool) advanceRollout(now clock.Instant) {
	switch r := p.rollout; r.state {
	case RolloutWaiting:
		unready := func(b *Backend) bool { return b.member.Canary && b.admin == Ready && !b.health.passes() }
		switch {
		case len(p.sides[newSide].members) == 0 || slices.ContainsFunc(p.members, unready):
		case r.gate != "":
			r.text = "waiting for " + r.gate
		default:
			p.beginStep(0, now)
		}
	case RolloutRunning:
		p.judgeStep(now)
	default:
	}
}

func (p *Pool) beginStep(step int, now clock.Instant) {
	r := p.rollout
	r.state, r.step, r.percent, r.since, r.before = RolloutRunning, step, r.cfg.Steps[step], now, p.records()
	r.text = fmt.Sprintf("step %d of %d: %d%% of requests go to the new backends", step+1, len(r.cfg.Steps), r.percent)
	p.changed(now)
	p.emit(EventStep, nil, r.text, now)
}

func (p *Pool) judgeStep(now clock.Instant) {
	r := p.rollout
	old, fresh := p.evidence()
	worse, how := compare(old, fresh, r.cfg.MinRequests)
	switch {
	case worse >= surelyWorse && len(p.sides[oldSide].members) > 0:
		p.conclude(RolloutRolledBack, "rolled back: "+how, now)
	case now < r.since.Add(r.cfg.StepTime):
	case fresh.requests < uint64(r.cfg.MinRequests):
		r.text = fmt.Sprintf("waiting for traffic: the new backends have had %d of the %d requests that a step needs", fresh.requests, r.cfg.MinRequests)
	case worse >= possiblyWorse:
		r.text = "waiting for more evidence: " + how
	case r.gate != "":
		r.text = "waiting for " + r.gate
	case r.step+1 < len(r.cfg.Steps):
		p.beginStep(r.step+1, now)
	default:
		p.conclude(RolloutPromoted, "promoted: the new backends did as well as the old", now)
	}
}
