package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"lb/bench/internal/proc"
	"lb/bench/internal/stats"
)

// The origin's /work has this many workers, and each request takes one for workTime.
const (
	workers  = 20
	workTime = 50 * time.Millisecond
	capacity = float64(workers * time.Second / workTime) // requests a second
)

// overload offers a multiple of the origin's capacity, on schedule.
type overload struct{ factor, critical float64 } // both as multiples of the capacity

// offer is a stream of requests to one path, and how they fared.
type offer struct {
	path string
	rate float64

	mu        sync.Mutex
	sent      int
	latencies []time.Duration // of the successes
	inTime    int             // successes that ended while the load was on
}

func (o overload) run(ctx context.Context, t trial) (sample, error) {
	transport := t.transport()
	defer transport.CloseIdleConnections()
	duration := 4 * t.window
	unloaded := &offer{path: "/work/critical", rate: o.critical * capacity}
	critical := &offer{path: unloaded.path, rate: unloaded.rate}
	normal := &offer{path: "/work/normal", rate: o.factor*capacity - critical.rate}

	unloaded.send(ctx, t, transport, t.window)
	var wg sync.WaitGroup
	wg.Go(func() { critical.send(ctx, t, transport, duration) })
	normal.send(ctx, t, transport, duration)
	wg.Wait()

	goodput := float64(critical.inTime+normal.inTime) / duration.Seconds()
	p99, unloadedP99 := stats.Quantile(critical.latencies, 0.99), stats.Quantile(unloaded.latencies, 0.99)
	return sample{rate: goodput, p99: p99, note: fmt.Sprintf(
		"%d of %d critical requests succeeded, with p99 %.2f× unloaded; goodput %.0f%% of capacity",
		len(critical.latencies), critical.sent, float64(p99)/float64(unloadedP99), 100*goodput/capacity)}, ctx.Err()
}

func (o *offer) send(ctx context.Context, t trial, transport http.RoundTripper, duration time.Duration) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, duration+time.Second)
	defer cancel()
	var wg sync.WaitGroup
	defer wg.Wait()
	for ; o.sent < int(o.rate*duration.Seconds()); o.sent++ {
		due := start.Add(time.Duration(float64(o.sent) / o.rate * float64(time.Second)))
		if proc.Sleep(ctx, time.Until(due)) != nil {
			return
		}
		wg.Go(func() {
			if !succeeds(ctx, transport, t.url(o.path)) {
				return
			}
			o.mu.Lock()
			defer o.mu.Unlock()
			o.latencies = append(o.latencies, time.Since(due))
			if time.Since(start) <= duration {
				o.inTime++
			}
		})
	}
}

func succeeds(ctx context.Context, transport http.RoundTripper, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
