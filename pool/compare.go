package pool

import (
	"fmt"
	"math"
	"time"

	"lb/internal/latency"
)

// A release is judged by the log-likelihood ratio of "the new side is worse" to
// "the two are alike". It is looked at many times, so rolling back takes odds of e^11.
const (
	surelyWorse   = 11
	possiblyWorse = 2

	errorMargin   = 0.01 // a rise in the error rate that does not matter
	slowerFactor  = 1.5  // and a rise in mean latency, which must pass both of these
	latencyMargin = 10 * time.Millisecond
)

// record is the traffic of one side of a rollout.
type record struct {
	requests, failures uint64
	latency            latency.Histogram
}

// records sums the backends' counters, so a rollout adds nothing to a request's work.
func (p *Pool) records() (sides [2]record) {
	for _, b := range p.members {
		r := &sides[p.sideOf(b)]
		for cause, n := range b.counters.Causes {
			switch Cause(cause).Blame() {
			case BlameBackend:
				r.requests, r.failures = r.requests+n, r.failures+n
			case BlameNobody:
				r.requests += n
			default:
			}
		}
		r.latency.Add(&b.counters.Latency)
	}
	return sides
}

// since returns what r has gained. A member that has left takes its counts along, so none may go below zero.
func (r record) since(before record) record {
	r.requests -= min(r.requests, before.requests)
	r.failures = min(r.failures-min(r.failures, before.failures), r.requests)
	r.latency.Sum -= min(r.latency.Sum, before.latency.Sum)
	for i, n := range before.latency.Counts {
		r.latency.Counts[i] -= min(r.latency.Counts[i], n)
	}
	return r
}

// evidence returns each side's traffic in this step. An old side that gets no share is judged by its past.
func (p *Pool) evidence() (old, fresh record) {
	r, totals := p.rollout, p.records()
	if old = totals[oldSide]; r.state == RolloutRunning && r.percent < 100 {
		old = old.since(r.before[oldSide])
	}
	return old, totals[newSide].since(r.before[newSide])
}

// compare returns the evidence that the fresh side is worse, and says in what way.
func compare(old, fresh record, minRequests int) (worse float64, how string) {
	if fresh.requests == 0 {
		return 0, ""
	}
	baseline := old
	if old.requests < uint64(minRequests) { // too little is known, so take it to be sound
		baseline.requests, baseline.failures = old.requests+100, old.failures+1
	}
	worse = excess(baseline.failures, baseline.requests, fresh.failures, fresh.requests, errorMargin)
	how = fmt.Sprintf("the new backends failed %d of %d requests, the old %d of %d", fresh.failures, fresh.requests, old.failures, old.requests)
	was, is := old.latency.Mean(), fresh.latency.Mean()
	// The first few requests to a new process are slow, and prove nothing.
	if fresh.requests < uint64(minRequests) || was == 0 || is < time.Duration(float64(was)*slowerFactor) || is < was+latencyMargin {
		return worse, how
	}
	// Means say how much slower; counts above a bound say how surely, whatever the tails.
	for _, quantile := range []float64{0.5, 0.95} {
		bound := bucketAt(&old.latency, quantile)
		slower := excess(above(&old.latency, bound), old.latency.Count(), above(&fresh.latency, bound), fresh.latency.Count(), 0.1)
		if slower > worse {
			worse, how = slower, fmt.Sprintf("the new backends take %s on average, the old %s", is.Round(time.Millisecond), was.Round(time.Millisecond))
		}
	}
	return worse, how
}

// excess is the evidence that the rate bad/all is above oldBad/oldAll; 0 unless it is so by the margin.
func excess(oldBad, oldAll, bad, all uint64, margin float64) float64 {
	if oldAll == 0 || all == 0 || float64(bad)/float64(all) <= float64(oldBad)/float64(oldAll)+margin {
		return 0
	}
	return likelihood(oldBad, oldAll) + likelihood(bad, all) - likelihood(oldBad+bad, oldAll+all)
}

// likelihood is the log of the chance of these counts under the rate that fits them best.
func likelihood(bad, all uint64) (sum float64) {
	for _, n := range []uint64{bad, all - bad} {
		if n > 0 {
			sum += float64(n) * math.Log(float64(n)/float64(all))
		}
	}
	return sum
}

// above counts the durations in the buckets after i.
func above(h *latency.Histogram, i int) (n uint64) {
	for _, count := range h.Counts[i+1:] {
		n += count
	}
	return n
}

// bucketAt returns the bucket that holds the quantile q.
func bucketAt(h *latency.Histogram, q float64) (i int) {
	for float64(above(h, i)) > (1-q)*float64(h.Count()) {
		i++
	}
	return i
}

func (r *record) snapshot() SideSnapshot {
	return SideSnapshot{Requests: r.requests, Failures: r.failures, Latency: r.latency.Mean()}
}
