package pool

import (
	"cmp"
	"slices"
	"time"

	"lb/config"
	"lb/internal/clock"
)

// rampSteps is the number of steps in a slow start, and so the unit of a backend's share.
const rampSteps = 10

// roster sorts the members by how willing the pool is to use them. It is derived
// from their states, and rebuilt when one changes.
type roster struct {
	staleAt   clock.Instant // when the roster stops being true; 0 once something has changed
	changedAt clock.Instant
	capacity  int // the most leases at once; 0 is no limit
	shared    int // the part of capacity that is not reserved
	nextTrial clock.Instant
	sides     [2]group // the backends that get new requests, by side of the rollout

	standby []*Backend // backups that are not needed yet
	resting []*Backend
	ejected []*Backend // for any cause but a closed port
	closed  []*Backend // traffic found the port closed, and the probes have not yet
	down    []*Backend // by their probes, or still starting
	cutting []*Backend // with a drain deadline ahead
	healthy int        // members that serve, or would but for their traffic evidence
	awaited bool       // a backend that is out may be about to come up
	tokens  map[string]*Backend
	stamp   uint64 // marks backends during one pass over them
}

// The sides of a rollout. A pool without one has only the old side.
const (
	oldSide = iota
	newSide
)

func (p *Pool) changed(now clock.Instant) {
	if p.staleAt != 0 {
		p.staleAt, p.changedAt = 0, min(p.staleAt, now)
	}
}

func (p *Pool) refresh(now clock.Instant) {
	if now >= p.staleAt {
		p.rebuild(now)
	}
}

func (p *Pool) rebuild(now clock.Instant) {
	changedAt, wasHealthy := cmp.Or(p.staleAt, p.changedAt, now), p.healthy
	p.roster = roster{
		staleAt: clock.Never, nextTrial: clock.Never, sides: p.sides, stamp: p.stamp,
		awaited: len(p.members) == 0,
	}
	var primaries, backups [2][]*Backend
	for _, b := range p.members {
		state, side := b.condition(now), p.sideOf(b)
		p.ramp(b, now)
		switch {
		case p.shunned(b):
		case state != StateUp:
			p.setAside(b, state)
		case b.member.Backup:
			backups[side] = append(backups[side], b)
		default:
			primaries[side] = append(primaries[side], b)
		}
	}
	p.stamp++
	for side, serving := range primaries {
		spare := backups[side]
		p.healthy += len(serving) + len(spare)
		if len(serving) == 0 && len(spare) > 0 {
			if serving, spare = spare, nil; p.cfg.Backups == config.FirstBackup {
				serving, spare = serving[:1], serving[1:]
			}
		}
		if !p.idleSide(side) {
			p.standby = append(p.standby, spare...)
		}
		p.sides[side].set(serving, p.cfg.Balance)
		for _, b := range serving {
			b.stamp = p.stamp
		}
	}
	p.healthy += len(p.resting) + len(p.ejected)
	if p.healthy == 0 && wasHealthy > 0 {
		p.lostAt = max(p.lostAt, changedAt)
	}
	p.publishStates(changedAt, now)
	p.measureCapacity()
}

func (p *Pool) setAside(b *Backend, state State) {
	switch {
	case state == StateResting:
		p.resting = append(p.resting, b)
		p.staleAt = min(p.staleAt, b.restUntil)
	case state == StateEjected:
		p.nextTrial = min(p.nextTrial, b.out.trialAt)
		if b.out.cause == portClosed {
			p.closed, p.awaited = append(p.closed, b), true
		} else {
			p.ejected = append(p.ejected, b)
		}
	case (state == StateDown || state == StateStarting) && b.admin == Ready && b.weight > 0:
		p.down = append(p.down, b)
		p.awaited = p.awaited || b.health == Starting || b.health == PortClosed
	}
}

// publishStates records each member's state, given that those in a group carry the current stamp.
func (p *Pool) publishStates(changedAt, now clock.Instant) {
	for _, b := range slices.Concat(p.members, p.leaving) {
		state := b.condition(now)
		if state == StateUp && (b.stamp != p.stamp || p.idleSide(p.sideOf(b))) {
			state = StateStandby
		}
		if state != b.state {
			b.state, b.since = state, changedAt
		}
		if b.cutAt != 0 {
			p.cutting = append(p.cutting, b)
		}
	}
}

// ramp sets b's share, which rises in steps during slow start.
func (p *Pool) ramp(b *Backend, now clock.Instant) {
	steps, stepTime := rampSteps, p.cfg.SlowStart/(rampSteps-1)
	if age := max(now.Sub(b.rampFrom), 0); b.rampFrom != 0 && age < stepTime*(rampSteps-1) {
		steps = 1 + int(age/stepTime)
		p.staleAt = min(p.staleAt, b.rampFrom.Add(stepTime*time.Duration(steps)))
	}
	b.share = b.weight * steps
}

func (p *Pool) measureCapacity() {
	p.capacity = p.cfg.MaxConcurrent
	p.shared = p.capacity
	if !p.reserving || p.cfg.Queue.Reserve == 0 {
		return
	}
	// The backends' own limits are the capacity too, if each that serves has one.
	slots, limited := 0, true
	for _, b := range p.members {
		if b.state == StateUp {
			slots, limited = slots+b.limit, limited && b.limit > 0
		}
	}
	if limited && slots > 0 && (p.capacity == 0 || slots < p.capacity) {
		p.capacity = slots
	}
	p.shared = max(1, p.capacity-max(1, p.capacity*p.cfg.Queue.Reserve/100))
}

func (p *Pool) serving() int { return len(p.sides[oldSide].members) + len(p.sides[newSide].members) }

// byToken returns the backend that a client with this cookie stays with, if it can.
func (p *Pool) byToken(token string) *Backend {
	if p.tokens == nil {
		p.tokens = make(map[string]*Backend, len(p.members))
		for _, b := range slices.Backward(p.members) { // the first of several with one token wins
			if b.health.passes() && b.admin != Maintenance && !b.Cut() && b.out.cause == notEjected && !p.shunned(b) {
				p.tokens[b.Token()] = b
			}
		}
	}
	return p.tokens[token]
}
