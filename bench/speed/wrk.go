package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"lb/bench/internal/proc"
)

// wrk is a load of clients that each send the next request when the last is answered.
type wrk struct {
	connections int
	reconnect   bool          // a new connection for each request
	manyPaths   bool          // so that hashing spreads the requests
	pause       time.Duration // a client's mean wait between requests
}

const wrkReport = `
function done(s, latency)
  local e = s.errors
  io.write(string.format("result %d %d %d %d %d\n", s.requests, s.bytes, s.duration,
    e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(99)))
end
`

// Requests are built once, because building them in Lua would halve wrk's speed.
const wrkManyPaths = `
local requests, n = {}, 0
function init() for i = 1, 10000 do requests[i] = wrk.format(nil, "/page" .. i) end end
function request() n = n % #requests + 1; return requests[n] end
`

func (w wrk) script(r request) string {
	script := wrkReport
	for name, value := range r.headers() {
		script += fmt.Sprintf("wrk.headers[%q] = %q\n", name, value)
	}
	if r.bodySize > 0 {
		script += fmt.Sprintf("wrk.method, wrk.body = 'POST', string.rep('b', %d)\n", r.bodySize)
	}
	if w.reconnect {
		script += "wrk.headers.Connection = 'close'\n"
	}
	if w.manyPaths {
		script += wrkManyPaths
	}
	if w.pause > 0 {
		script += fmt.Sprintf("function delay() return math.floor(math.random() * %f + 0.5) end\n", 2*w.pause.Seconds()*1000)
	}
	return script
}

func (w wrk) run(ctx context.Context, t trial) (sample, error) {
	script := filepath.Join(t.dir, "wrk.lua")
	if err := os.WriteFile(script, []byte(w.script(t.request)), 0o600); err != nil {
		return sample{}, err
	}
	if err := t.check(ctx); err != nil {
		return sample{}, err
	}
	process, err := proc.Start(exec.Command("wrk", "--threads", "1", "--connections", fmt.Sprint(w.connections),
		"--duration", "1h", "--timeout", "10s", "--script", script, t.url(t.request.path)))
	if err != nil {
		return sample{}, err
	}
	defer process.Kill()

	count := t.origin.served
	if t.setup.Cache { // hits never reach the origin, so count milliseconds and convert below
		count = func() (int64, error) { return time.Now().UnixMilli(), nil }
	}
	result, err := t.meterWindow(ctx, count)
	if err != nil {
		return result, err
	}
	process.Signal(proc.Interrupt)
	<-process.Done()

	var requests, bytes, elapsed, failed, p99 int64
	_, report, _ := strings.Cut(process.Output(), "result ")
	if _, err := fmt.Sscan(report, &requests, &bytes, &elapsed, &failed, &p99); err != nil {
		return result, process.Failure("gave no result")
	}
	if requests == 0 || failed > 0 || bytes/requests < int64(t.request.replySize) {
		return result, process.Failure("got failed or short replies")
	}
	if t.setup.Cache {
		rate := float64(requests) / (time.Duration(elapsed) * time.Microsecond).Seconds()
		result.cpu, result.rate = time.Duration(float64(result.cpu)*result.rate/rate), rate
	}
	result.p99 = time.Duration(p99) * time.Microsecond
	return result, nil
}

// halfLoad offers every contender the same rate: half of what the slowest one
// managed when it was first run flat out.
type halfLoad struct {
	capacity map[*contender]float64
}

func (h *halfLoad) run(ctx context.Context, t trial) (sample, error) {
	if h.capacity == nil {
		h.capacity = map[*contender]float64{}
	}
	slowest, known := h.capacity[t.contender]
	if !known {
		result, err := usual.run(ctx, t)
		h.capacity[t.contender] = result.rate
		return result, err
	}
	for _, rate := range h.capacity {
		slowest = min(slowest, rate)
	}
	paced := usual
	paced.pause = time.Duration(float64(paced.connections) / (slowest / 2) * float64(time.Second))
	return paced.run(ctx, t)
}
