package failover

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"lb/bench/internal/proc"
)

const (
	// patience is how long after its due time a client gives up.
	patience = 10 * time.Second
	// warmUp is how long unscored requests flow before the timeline starts.
	warmUp = 500 * time.Millisecond
	// unnumbered is the id of a request that is not scored.
	unnumbered = "warm-up"
	// tailSigma makes one request in a hundred take over ten times the mean.
	tailSigma      = 1.5
	longestService = 2 * time.Second
)

// request is one request: its plan, and then its fate. Its index is its id.
type request struct {
	due  time.Duration
	post bool
	side bool
	work time.Duration

	lag    time.Duration // how late the sender was
	took   time.Duration // from its due time, so that a stalled sender hides nothing
	failed bool

	backends []int // the numbers of those that it reached
	died     bool  // it was inside a backend that a fault ended
}

// plan is the same for every setup in a run.
func (s *Settings) plan(scenario Scenario, run int) []request {
	random := rand.New(rand.NewPCG(s.Seed, uint64(run)))
	requests := make([]request, s.requests())
	for i := range requests {
		r := &requests[i]
		r.due = time.Duration(i) * time.Second / time.Duration(s.Rate)
		r.post = random.IntN(100) < s.PostPercent
		r.side = random.IntN(5) == 0 && scenario.Side != ""
		r.work = s.ServiceTime
		if s.HeavyTail {
			factor := math.Exp(tailSigma*random.NormFloat64() - tailSigma*tailSigma/2)
			r.work = min(time.Duration(factor*float64(r.work)), longestService)
		}
	}
	return requests
}

// client sends the requests of one trial.
type client struct {
	transport *http.Transport
	address   string
	path      string
	side      Side
}

func newClient(address, path string, side Side) client {
	return client{&http.Transport{MaxIdleConnsPerHost: 10000, DisableCompression: true}, address, path, side}
}

// sendAll sends each request when it is due, whatever has come back, and waits for their fates.
// Without numbers the backends leave them out of their traces.
func (c client) sendAll(ctx context.Context, start time.Time, requests []request, numbered bool) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	for i := range requests {
		r := &requests[i]
		due := start.Add(r.due)
		if err := proc.Sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		id := unnumbered
		if numbered {
			id = strconv.Itoa(i)
		}
		wg.Go(func() {
			r.lag = time.Since(due)
			ctx, cancel := context.WithDeadline(ctx, due.Add(patience))
			defer cancel()
			r.failed = c.send(ctx, r, id) != nil
			r.took = time.Since(due)
		})
	}
	return nil
}

func (c client) send(ctx context.Context, r *request, id string) error {
	method, path, body := http.MethodGet, c.path, ""
	if r.post {
		method, body = http.MethodPost, `{"bench":true}`
	}
	if r.side {
		path = c.side.path()
	}
	message, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	message.Header.Set(idHeader, id)
	message.Header.Set(workHeader, strconv.FormatInt(r.work.Microseconds(), 10))
	if r.post {
		message.Header.Set("Content-Type", "application/json")
	}
	response, err := c.transport.RoundTrip(message)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s %s got %s", method, path, response.Status)
	}
	if got := response.Header.Get(idHeader); got != id {
		return fmt.Errorf("request %s got the reply to %q", id, got)
	}
	return nil
}
