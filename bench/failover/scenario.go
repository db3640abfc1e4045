package failover

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"lb/config"
)

// Scenario is a timeline of faults.
type Scenario struct {
	// Name labels the scenario in flags and results.
	Name string `toml:"name" json:"name"`
	// About describes it on the page.
	About string `toml:"about" json:"about"`
	// Side sends a fifth of the requests, unscored, to a URL that is slow or broken on every backend.
	Side Side `toml:"side" json:"side,omitempty"`
	// Score says which requests count as harmed. Default: those that fail or are late.
	Score Score `toml:"score" json:"score,omitempty"`
	// Steps are the faults.
	Steps []Step `toml:"steps" json:"steps"`
}

// Step is one fault for a while.
type Step struct {
	// Fault is what goes wrong.
	Fault Fault `toml:"fault" json:"fault"`
	// Backend counts from 1; 0 is all of them.
	Backend int `toml:"backend" default:"1" json:"backend"`
	// At is when it starts.
	At time.Duration `toml:"at" default:"2s" json:"at_ns"`
	// For is how long it lasts. A backend that was ended is then started again.
	For time.Duration `toml:"for" default:"5s" min:"1ms" json:"for_ns"`
}

const allBackends = 0

func (s Step) end() time.Duration       { return s.At + s.For }
func (s Step) strikes(backend int) bool { return s.Backend == allBackends || s.Backend == backend }

// Fault is what a step does to a backend.
type Fault string

// The first three are signals. The others are faults of package faulty, which backends are told by name.
const (
	Crash  Fault = "crash"  // SIGKILL
	Stop   Fault = "stop"   // SIGTERM
	Freeze Fault = "freeze" // SIGSTOP
	Errors Fault = "errors"
	Flaky  Fault = "flaky"
	Slow   Fault = "slow"
)

// Values lists the valid faults.
func (Fault) Values() []Fault { return []Fault{Crash, Stop, Freeze, Errors, Flaky, Slow} }

func (f Fault) ends() bool { return f == Crash || f == Stop }

// Side is a URL that misbehaves on every backend.
type Side string

// The side URLs, by their last path segment.
const (
	SlowURL Side = "slow-url"
	BadURL  Side = "bad-url"
)

// Values lists the valid URLs.
func (Side) Values() []Side { return []Side{SlowURL, BadURL} }

func (s Side) path() string { return "/lb-bench/" + string(s) }

// Score is a rule for what counts as harm.
type Score string

// The rules.
const (
	ScoreFailedOrLate Score = "failed-or-late"
	ScoreFailed       Score = "failed"
	ScoreNothing      Score = "nothing"
)

// Values lists the valid rules.
func (Score) Values() []Score { return []Score{ScoreFailedOrLate, ScoreFailed, ScoreNothing} }

// standardCount is how many of the built-in scenarios run by default.
const standardCount = 9

func (s *Settings) builtinScenarios() []Scenario {
	one := func(fault Fault) []Step { return []Step{{fault, 1, s.FaultAt, s.FaultFor}} }
	return []Scenario{
		{Name: "none", About: "No fault. A fifth of the requests go, unscored, to a URL that takes 1.5 s.", Side: SlowURL},
		{Name: "crash", About: "One backend is killed.", Steps: one(Crash)},
		{Name: "freeze", About: "One backend is stopped with SIGSTOP: it accepts connections and answers nothing.", Steps: one(Freeze)},
		{Name: "errors", About: "One backend answers 500 while its probe passes.", Steps: one(Errors)},
		{Name: "flaky", About: "One backend fails every third request.", Steps: one(Flaky)},
		{Name: "slow", About: "One backend takes 500 ms longer while its probe stays quick.", Steps: one(Slow)},
		{Name: "bad-url", About: "A fifth of the requests go, unscored, to a URL that is 500 on every backend.", Side: BadURL},
		{Name: "rolling", About: "Each backend in turn gets SIGTERM and is started again.", Steps: s.rolling()},
		{Name: "restart-all", About: "Every backend gets SIGTERM and is gone for a moment. Only failures count.", Score: ScoreFailed,
			Steps: []Step{{Stop, allBackends, s.FaultAt, min(time.Second, s.FaultFor)}}},
		{Name: "flapping", About: "One backend goes back and forth between answering 500 and working.", Steps: s.flapping()},
		{Name: "chaos", About: fmt.Sprintf("Random faults on random backends, one at a time, from seed %d.", s.Seed), Steps: s.chaos()},
		{Name: "outage", About: "Every backend answers 500. Nothing is scored: see the extra load.", Score: ScoreNothing,
			Steps: []Step{{Errors, allBackends, s.FaultAt, s.FaultFor}}},
	}
}

func (s *Settings) rolling() (steps []Step) {
	turn := s.FaultFor / time.Duration(s.Backends)
	for i := range s.Backends {
		steps = append(steps, Step{Stop, i + 1, s.FaultAt + time.Duration(i)*turn, min(200*time.Millisecond, turn/2)})
	}
	return steps
}

func (s *Settings) flapping() (steps []Step) {
	const flaps = 5
	period := s.FaultFor / flaps
	for i := range flaps {
		steps = append(steps, Step{Errors, 1, s.FaultAt + time.Duration(i)*period, period / 2})
	}
	return steps
}

func (s *Settings) chaos() (steps []Step) {
	random := rand.New(rand.NewPCG(s.Seed, 0))
	faults := Crash.Values()
	between := func(least, most int) time.Duration {
		return time.Duration(least+random.IntN(most-least)) * time.Millisecond
	}
	for at, end := s.FaultAt, s.FaultAt+s.FaultFor; at < end && len(steps) < maxSteps; {
		step := Step{faults[random.IntN(len(faults))], 1 + random.IntN(s.Backends), at, min(between(300, 1500), end-at)}
		steps = append(steps, step)
		at = step.end() + between(100, 500)
	}
	return steps
}

// Choose returns the named scenarios. With no names they are the file's own, or
// else the nine standard ones; "all" is every one.
func (s *Settings) Choose(names []string) ([]Scenario, error) {
	builtin := s.builtinScenarios()
	known := slices.Concat(s.Scenarios, builtin)
	var chosen []Scenario
	switch {
	case slices.Contains(names, "all"):
		chosen = known
	case len(names) > 0:
		var err error
		if chosen, err = pick("fault", names, known, func(s Scenario) string { return s.Name }); err != nil {
			return nil, err
		}
	case len(s.Scenarios) > 0:
		chosen = s.Scenarios
	default:
		chosen = builtin[:standardCount]
	}
	for _, scenario := range chosen {
		if slices.ContainsFunc(scenario.Steps, func(step Step) bool { return step.end() > s.Duration }) {
			return nil, fmt.Errorf("%s would end after the duration of %s: lower --fault-at or --fault-for", scenario.Name, s.Duration)
		}
	}
	return chosen, nil
}

// pick finds each name among the known things.
func pick[T any](what string, names []string, known []T, nameOf func(T) string) ([]T, error) {
	var valid []string
	for _, thing := range known {
		valid = append(valid, nameOf(thing))
	}
	var picked []T
	for _, name := range names {
		i := slices.Index(valid, name)
		if i < 0 {
			return nil, errors.New(config.Unknown(what, name, valid))
		}
		picked = append(picked, known[i])
	}
	return picked, nil
}
