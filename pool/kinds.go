package pool

import (
	"math"
	"time"
)

// All evidence against a backend is measured in bits of surprise: trouble that
// befalls one such request in 2^n on the other backends is worth n bits. So a bad
// URL, a slow route and a long poll are worth nothing, and need no rule of their own.

const (
	kindSlots  = 256
	knownAfter = 16   // requests after which a kind is judged by its own record
	memory     = 4096 // requests that the long record covers
	levels     = 4    // of lateness, each twice the one before
	lately     = 256  // requests of a kind within which trouble elsewhere is recent

	minPatience = 50 * time.Millisecond
)

// kinds records how each kind of request usually goes. Frequent and troubled kinds
// keep a slot; the rest, such as paths with ids in them, share one record.
type kinds struct {
	rest      kind
	confirmed odds // failures that another backend did not share, of any kind
	all       tally
	slots     [kindSlots]*kind
}

type kind struct {
	key uint64
	tally
	usual   time.Duration // about the 33rd percentile of the time to a good answer; 0 before the first
	answers uint8         // good ones, up to 255
	tenure  uint8         // other kinds that must claim the slot before this one loses it
	futile  uint8         // requests in a row whose retries failed too
	lastOK  bool
	failed  odds
	late    [levels]odds
}

// tally counts requests.
type tally struct {
	seen   uint64
	halved uint64 // how much of seen the long record has forgotten
}

// odds is how often one sort of trouble happens.
type odds struct {
	backend    *Backend // where it happened last
	count      float32
	own        float32 // the part of count since it last happened anywhere else
	at, before uint64  // seen, when it last happened there, and anywhere else
}

// begin counts a request, and returns the record that it is judged by.
func (ks *kinds) begin(key uint64) *kind {
	if ks.all.count() {
		ks.confirmed.halve()
	}
	slot := &ks.slots[key%kindSlots]
	k := *slot
	switch {
	case k == nil:
		k = &kind{key: key}
		*slot = k
	case k.key == key:
		k.tenure = min(k.tenure, 63) + 1
	case k.tenure > 0:
		k.tenure--
	default:
		*k = kind{key: key}
	}
	if k.key == key {
		if k.count(); k.seen > knownAfter {
			return k
		}
	}
	ks.rest.count()
	return &ks.rest
}

// find returns a kind's own record and the one that it is judged by. Without
// a record of its own, or once that is enough, the two are the same.
func (ks *kinds) find(key uint64) (own, judged *kind) {
	switch k := ks.slots[key%kindSlots]; {
	case k == nil || k.key != key:
		return &ks.rest, &ks.rest
	case k.seen > knownAfter:
		return k, k
	default:
		return k, &ks.rest
	}
}

// count reports whether the long record is due to be halved.
func (t *tally) count() bool {
	if t.seen++; t.seen-t.halved < memory {
		return false
	}
	t.halved += memory / 2
	return true
}

func (k *kind) count() {
	if k.tally.count() {
		k.failed.halve()
		for i := range k.late {
			k.late[i].halve()
		}
	}
}

// learn moves the usual time towards a good answer's: down twice as fast as up,
// so that it stays with the quick answers even when half the backends are slow.
func (k *kind) learn(latency time.Duration) {
	latency = max(latency, time.Millisecond)
	step := k.usual >> min(k.answers/4+1, 5)
	switch {
	case k.usual == 0:
		k.usual = latency
	case latency > k.usual:
		k.usual = min(k.usual+step, latency)
	default:
		k.usual = max(k.usual-2*step, latency)
	}
	k.answers, k.lastOK = min(k.answers, 254)+1, true
}

// patience is how long an answer may take and still be prompt; 0 if nothing is known.
func (k *kind) patience() time.Duration {
	if k.usual == 0 {
		return 0
	}
	return max(2*k.usual, minPatience)
}

func (o *odds) halve() { o.count, o.own = o.count/2, o.own/2 }

func (o *odds) note(b *Backend, t tally) {
	if b != o.backend {
		o.backend, o.before, o.own = b, o.at, 0
	}
	o.at = t.seen
	o.count++
	o.own++
}

// gap is the number of requests since the trouble last befell a backend other than b.
func (o *odds) gap(b *Backend, t tally) uint64 {
	last := o.at
	if b == o.backend {
		last = o.before
	}
	if last == 0 {
		return math.MaxUint64
	}
	return t.seen - last
}

// bits is the surprise of the trouble befalling b, given a prior count of it.
func (o *odds) bits(b *Backend, t tally, prior float64) float32 {
	count := o.count
	if b == o.backend {
		count -= o.own
	}
	return max(log2(float64(t.seen-t.halved+1)/(float64(count)+prior)), 0)
}

// freshBits is bits, but less when the trouble has just become common, which the long record is slow to show.
func (o *odds) freshBits(b *Backend, t tally) float32 {
	return min(o.bits(b, t, 1), max(log2(float64(o.gap(b, t))/2), 0))
}

func log2(x float64) float32 { return float32(math.Log2(x)) }

// threshold is the evidence that ejects a backend. It grows with the requests
// seen, since each is a chance for bad luck to look like a fault.
func (p *Pool) threshold() float32 { return min(10+log2(float64(p.sequence)), 30) }
