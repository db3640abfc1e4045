// Package failover measures what users notice when backends fail, behind lb and
// behind its peers. docs/benchmarks.md has the method.
package failover

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// Job is a whole benchmark: every setup faces every scenario Runs times.
type Job struct {
	Settings  Settings
	Scenarios []Scenario
	Setups    []Setup
	Runs      int
	// Parallel is how many trials run at once; 0 is as many as the machine carries with ease.
	Parallel int
	// LB is lb's binary, which is also the built-in backend and the relay.
	LB string
	// Progress gets a line for each trial.
	Progress io.Writer
}

// turn names one trial.
type turn struct{ run, scenario, setup int }

// Run measures. When it returns, for whatever reason, every process that it started has ended.
func (j *Job) Run(ctx context.Context) (*Report, error) {
	report := j.emptyReport()
	turns := j.turns()
	waves := slices.Collect(slices.Chunk(turns, report.Parallel))
	estimate := time.Duration(len(waves)) * (j.Settings.Duration + 2*time.Second)
	fmt.Fprintf(j.Progress, "%s\nTrials: %d, %d at a time, in about %s.\n\n",
		report.Shape(), len(turns), report.Parallel, estimate.Round(time.Second))

	done := 0
	for _, wave := range waves {
		trials := make([]*trial, len(wave))
		for i, turn := range wave {
			scenario := j.Scenarios[turn.scenario]
			trials[i] = &trial{job: j, scenario: scenario, setup: j.Setups[turn.setup], requests: j.Settings.plan(scenario, turn.run)}
		}
		if err := runInStep(ctx, trials); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		for i, turn := range wave {
			t, result := trials[i], trials[i].result()
			report.Rows[turn.scenario].Cells[turn.setup].Runs[turn.run] = result
			done++
			fmt.Fprintf(j.Progress, "%3d/%d  %-11s  %-13s  %s\n", done, len(turns), t.scenario.Name, t.setup.Title, result.summary())
		}
	}
	return report, nil
}

// runInStep lets no trial play while another starts or ends its processes, which is what loads the machine most.
func runInStep(ctx context.Context, trials []*trial) error {
	defer func() { _ = together(trials, func(t *trial) error { t.close(); return nil })() }()
	for _, phase := range []func(*trial, context.Context) error{(*trial).prepare, (*trial).play} {
		if err := together(trials, func(t *trial) error {
			if err := phase(t, ctx); err != nil {
				return fmt.Errorf("%s, %s: %w", t.scenario.Name, t.setup.Title, err)
			}
			return nil
		})(); err != nil {
			return err
		}
	}
	return nil
}

// turns puts the setups of a scenario next to each other, so that they meet the same machine.
func (j *Job) turns() (turns []turn) {
	for run := range j.Runs {
		for scenario := range j.Scenarios {
			for i := range j.Setups {
				turns = append(turns, turn{run, scenario, (i + run) % len(j.Setups)})
			}
		}
	}
	return turns
}

func (j *Job) parallel() int {
	const easyRatePerCore, mostBackendsPerCore = 800, 10
	n := j.Parallel
	if n == 0 {
		n = min(runtime.NumCPU()*easyRatePerCore/j.Settings.Rate, runtime.NumCPU()*mostBackendsPerCore/j.Settings.Backends, 8)
	}
	return max(1, min(n, j.Runs*len(j.Scenarios)*len(j.Setups)))
}
