package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"lb/bench/internal/proc"
)

// h2load is a load of HTTP/2 clients.
type h2load struct{ connections, streams int }

func (h h2load) run(ctx context.Context, t trial) (sample, error) {
	if err := t.check(ctx); err != nil {
		return sample{}, err
	}
	duration := settle + t.window + 200*time.Millisecond
	process, err := proc.Start(exec.Command("h2load", "--clients", fmt.Sprint(h.connections),
		"--max-concurrent-streams", fmt.Sprint(h.streams), "--duration", fmt.Sprint(duration.Milliseconds(), "ms"), t.url(t.request.path)))
	if err != nil {
		return sample{}, err
	}
	defer process.Kill()
	result, err := t.meterWindow(ctx, t.origin.served)
	if err != nil {
		return result, err
	}
	<-process.Done()
	for _, want := range []string{"protocol: h2\n", " 0 failed, 0 errored, 0 timeout", " 0 3xx, 0 4xx, 0 5xx"} {
		if !strings.Contains(process.Output(), want) {
			return result, process.Failure(fmt.Sprintf("did not report %q", want))
		}
	}
	return result, nil
}
