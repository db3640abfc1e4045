package failover

import (
	"slices"
	"time"

	"lb/bench/internal/stats"
)

// timelineSlices is how finely a trial is charted, if it has ten requests for each slice.
const timelineSlices = 90

// Result is how one trial went.
type Result struct {
	Started time.Time `json:"started"`
	Scored  int       `json:"scored"`
	// Harmed is Failed plus Late, which share no request.
	Harmed int `json:"harmed"`
	Failed int `json:"failed"`
	Late   int `json:"late"`
	// HarmedPosts is the part of Harmed that was writes.
	HarmedPosts int `json:"harmed_posts"`
	// DoomedPosts is the part of those that were inside a backend when it died, which no proxy can save.
	DoomedPosts int `json:"doomed_posts"`
	// RepeatedPosts reached backends more than once.
	RepeatedPosts int `json:"repeated_posts"`
	// Load is what the backends received over what was sent, from the first fault's start to the last one's end.
	Load float64       `json:"load"`
	P99  time.Duration `json:"p99_ns"`
	// Eject and Recover are nil unless the scenario is one fault on one backend.
	Eject   *Delay `json:"eject,omitempty"`
	Recover *Delay `json:"recover,omitempty"`
	// Lag is the sender's worst delay. A large one means that the machine was overloaded.
	Lag      time.Duration `json:"lag_ns"`
	Timeline []Slice       `json:"timeline"`
	// Log is the end of lb's log.
	Log string `json:"log,omitempty"`
}

// Delay is the time until an event, or the time for which it was awaited in vain.
type Delay struct {
	Time time.Duration `json:"time_ns"`
	Seen bool          `json:"seen"`
}

// Slice counts the requests that were due in one stretch of a trial.
type Slice struct {
	Sent   int `json:"sent"`
	Failed int `json:"failed"`
	Late   int `json:"late"`
	// First counts those that reached backend 1.
	First int `json:"first_backend"`
}

func (t *trial) verdict(r *request) (failed, late bool) {
	if r.side || t.scenario.Score == ScoreNothing {
		return false, false
	}
	return r.failed, !r.failed && r.took > t.job.Settings.Late && t.scenario.Score != ScoreFailed
}

func (t *trial) score() Result {
	result := Result{Started: t.start, Timeline: make([]Slice, min(timelineSlices, len(t.requests)/10+1)), Load: t.load()}
	var latencies []time.Duration
	for i := range t.requests {
		r := &t.requests[i]
		failed, late := t.verdict(r)
		slice := &result.Timeline[i*len(result.Timeline)/len(t.requests)]
		slice.Sent++
		slice.Failed += count(failed)
		slice.Late += count(late)
		slice.First += count(slices.Contains(r.backends, 1))
		result.Failed += count(failed)
		result.Late += count(late)
		result.HarmedPosts += count(r.post && (failed || late))
		result.DoomedPosts += count(r.post && failed && r.died)
		result.RepeatedPosts += count(r.post && len(r.backends) > 1)
		result.Lag = max(result.Lag, r.lag)
		if !r.side {
			latencies = append(latencies, r.took)
		}
	}
	result.Scored, result.Harmed = len(latencies), result.Failed+result.Late
	result.P99 = stats.Quantile(latencies, 0.99)
	if steps := t.scenario.Steps; len(steps) == 1 && steps[0].Backend != allBackends {
		result.Eject, result.Recover = t.timeToEject(steps[0]), t.timeToRecover(steps[0].Backend)
	}
	return result
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (t *trial) load() float64 {
	from, to := time.Duration(0), t.job.Settings.Duration
	for i, step := range t.scenario.Steps {
		if i == 0 {
			from, to = step.At, step.end()
		}
		from, to = min(from, step.At), max(to, step.end())
	}
	var sent, received int
	for _, r := range t.requests {
		if from <= r.due && r.due < to {
			sent++
			received += len(r.backends)
		}
	}
	return float64(received) / float64(max(sent, 1))
}

// quiet is how long a backend must go without a request to count as out of
// rotation. Chance alone almost never leaves a gap of ten of its turns.
func (t *trial) quiet() time.Duration {
	settings := &t.job.Settings
	return max(250*time.Millisecond, time.Duration(10*settings.Backends)*time.Second/time.Duration(settings.Rate))
}

// timeToEject is seen from outside, so that it means the same for every proxy:
// it ends when requests stop reaching the backend or, if it is gone, stop being harmed.
func (t *trial) timeToEject(step Step) *Delay {
	last := step.At
	for i := range t.requests {
		r := &t.requests[i]
		if r.due < step.At || r.due >= step.end() {
			continue
		}
		if r.due-last > t.quiet() {
			return &Delay{last - step.At, true}
		}
		failed, late := t.verdict(r)
		if slices.Contains(r.backends, step.Backend) || step.Fault.ends() && (failed || late) {
			last = r.due
		}
	}
	return &Delay{step.For, false}
}

// timeToRecover ends when the backend is back in rotation. A lone trial request is not that.
func (t *trial) timeToRecover(number int) *Delay {
	const inARow = 3
	mended := t.backends[number-1].mended.Sub(t.start)
	var streak []time.Duration
	for _, r := range t.requests {
		if r.due < mended || !slices.Contains(r.backends, number) {
			continue
		}
		if len(streak) > 0 && r.due-streak[len(streak)-1] > t.quiet() {
			streak = nil
		}
		if streak = append(streak, r.due); len(streak) == inARow {
			return &Delay{streak[0] - mended, true}
		}
	}
	return &Delay{max(0, t.job.Settings.Duration-mended), false}
}
