package main

import (
	"context"
	"errors"
	"time"

	"lb/bench/internal/proc"
)

// settle is how long a load runs before it is measured, so that its connections are open.
const settle = 400 * time.Millisecond

// reading is the proxy's CPU time and a count of requests at one moment.
type reading struct {
	at    time.Time
	cpu   time.Duration
	count int64
}

// counter says how many requests have been served.
type counter func() (int64, error)

func (t trial) read(count counter) (r reading, err error) {
	if r.count, err = count(); err != nil {
		return r, err
	}
	r.at = time.Now()
	if t.process != nil {
		var usage proc.Usage
		usage, err = t.process.Usage()
		r.cpu = usage.CPU
	}
	return r, err
}

// meter measures the proxy across some work.
func (t trial) meter(count counter, work func() error) (sample, error) {
	before, err := t.read(count)
	if err != nil {
		return sample{}, err
	}
	if err := work(); err != nil {
		return sample{}, err
	}
	after, err := t.read(count)
	if err != nil {
		return sample{}, err
	}
	requests := after.count - before.count
	if requests <= 0 {
		return sample{}, errors.New("no request was served")
	}
	return sample{
		cpu:  (after.cpu - before.cpu) / time.Duration(requests),
		rate: float64(requests) / after.at.Sub(before.at).Seconds(),
	}, nil
}

// meterWindow measures a load that has just been started, and checks a reply while it runs.
func (t trial) meterWindow(ctx context.Context, count counter) (sample, error) {
	if err := proc.Sleep(ctx, settle); err != nil {
		return sample{}, err
	}
	result, err := t.meter(count, func() error { return proc.Sleep(ctx, t.window) })
	if err == nil && t.request.path != "" {
		err = t.check(ctx)
	}
	return result, err
}
