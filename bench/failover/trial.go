package failover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"lb/bench/internal/proc"
	"lb/internal/freeport"
)

// trial is one setup facing one scenario once, with backends and ports of its own.
type trial struct {
	job      *Job
	scenario Scenario
	setup    Setup
	requests []request

	ports    freeport.Set
	dir      string
	backends []*backend
	proxy    *proc.Process
	client   client
	start    time.Time
}

// prepare starts the backends and the proxy. Call close even if it fails.
func (t *trial) prepare(ctx context.Context) error {
	settings := &t.job.Settings
	addresses, err := t.ports.Take(2 + 2*settings.Backends)
	if err != nil {
		return err
	}
	if t.dir, err = os.MkdirTemp("", "lb-failover-"); err != nil {
		return err
	}
	front, admin, members, upstreams := addresses[0], addresses[1], addresses[2:2+settings.Backends], addresses[2+settings.Backends:]
	t.client = newClient(front, settings.Path, t.scenario.Side)
	for i, address := range members {
		t.backends = append(t.backends, &backend{number: i + 1, address: address, upstream: upstreams[i], job: t.job})
	}
	if err := together(t.backends, func(b *backend) error { return b.load(ctx, t.scenario.Steps) })(); err != nil {
		return err
	}
	if err := t.tryBackend(ctx); err != nil {
		return err
	}
	if t.proxy, err = t.setup.start(ctx, settings, t.dir, front, admin, members); err != nil {
		return err
	}
	return t.proxy.Await(ctx, "serve a request", func() bool {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return t.client.send(ctx, &request{post: settings.PostPercent == 100}, unnumbered) == nil
	})
}

// tryBackend finds a path that the user's server does not serve before it is blamed on the proxies.
func (t *trial) tryBackend(ctx context.Context) error {
	settings := &t.job.Settings
	try := func(path string, post bool, hint string) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		direct := newClient(t.backends[0].address, path, "")
		defer direct.transport.CloseIdleConnections()
		if err := direct.send(ctx, &request{post: post}, unnumbered); err != nil {
			return fmt.Errorf("with no proxy and no fault: %w; %s", err, hint)
		}
		return nil
	}
	if len(settings.Command) == 0 {
		return nil
	}
	return cmp.Or(
		try(settings.CheckPath, false, "set --check-path"),
		try(settings.Path, settings.PostPercent == 100, "set --path"),
		try(settings.Path, settings.PostPercent > 0, "set --path, or --post-percent 0"))
}

func (t *trial) play(ctx context.Context) error {
	var warm []request
	for _, r := range t.requests {
		if r.due < warmUp {
			warm = append(warm, request{due: r.due, post: r.post})
		}
	}
	if err := t.client.sendAll(ctx, time.Now(), warm, false); err != nil {
		return err
	}

	t.start = time.Now()
	wait := together(t.backends, func(b *backend) error { return b.suffer(ctx, t.start, t.scenario.Steps) })
	sent := t.client.sendAll(ctx, t.start, t.requests, true)
	if err := cmp.Or(sent, wait()); err != nil {
		return err
	}
	running := []*proc.Process{t.proxy}
	for _, b := range t.backends {
		running = append(running, b.processes()...)
	}
	for _, process := range running {
		if process.Exited() {
			return process.Failure("ended by itself during the trial")
		}
	}
	return nil
}

// together starts an action on every item at once. Waiting gives the first error.
func together[T any](items []T, action func(T) error) (wait func() error) {
	var wg sync.WaitGroup
	errs := make([]error, len(items))
	for i, item := range items {
		wg.Go(func() { errs[i] = action(item) })
	}
	return func() error {
		wg.Wait()
		return cmp.Or(errs...)
	}
}

func (t *trial) close() {
	if t.proxy != nil {
		t.proxy.Kill()
		t.client.transport.CloseIdleConnections()
	}
	for _, b := range t.backends {
		b.close()
	}
	os.RemoveAll(t.dir)
	t.ports.Release()
}

// result may be asked only after close, when the backends' traces are whole.
func (t *trial) result() Result {
	for _, b := range t.backends {
		for _, life := range b.lives {
			for _, id := range life.arrivals {
				if id < len(t.requests) {
					r := &t.requests[id]
					r.backends = append(r.backends, b.number)
					r.died = r.died || life.struck && life.unfinished[id]
				}
			}
		}
	}
	result := t.score()
	if t.setup.IsLB() {
		result.Log = t.proxy.Output()
	}
	return result
}
