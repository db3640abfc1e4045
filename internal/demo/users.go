package demo

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	requestsPerSecond = 200
	// userCount bounds the requests in flight, so that on a busy machine the demo slows and does not swamp itself.
	userCount = 50
	// noticeable is the wait that a user would feel.
	noticeable = 250 * time.Millisecond
	// userPatience is when a user gives up.
	userPatience = 10 * time.Second
)

// tally is what users saw, measured by the client.
type tally struct {
	served           [len(names)]int
	ok, slow, failed int
	slowest          time.Duration
}

func (t *tally) count(backend int, took time.Duration) {
	if t.slowest = max(t.slowest, took); backend < 0 {
		t.failed++
		return
	}
	t.served[backend]++
	if t.ok++; took > noticeable {
		t.slow++
	}
}

// users send requests on schedule, without waiting for the earlier ones.
type users struct {
	mu            sync.Mutex
	recent, total tally
}

// visit sends requests until ctx ends, and returns when all have been answered.
func (u *users) visit(ctx context.Context, url string) {
	client := &http.Client{Timeout: userPatience, Transport: &http.Transport{MaxIdleConnsPerHost: userCount}}
	defer client.CloseIdleConnections()
	waiting := make(chan struct{}, userCount)
	var pending sync.WaitGroup
	defer pending.Wait()
	// Unlike a ticker, this catches up after a busy moment, though not after a suspension.
	for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Second / requestsPerSecond) {
		if time.Sleep(time.Until(due)); time.Since(due) > time.Second {
			due = time.Now()
		}
		select {
		case waiting <- struct{}{}:
		default:
			continue
		}
		pending.Go(func() {
			defer func() { <-waiting }()
			start := time.Now()
			backend := get(client, url)
			took := time.Since(start)
			u.mu.Lock()
			defer u.mu.Unlock()
			u.recent.count(backend, took)
			u.total.count(backend, took)
		})
	}
}

// get returns the index of the backend that gave a whole, good answer, or -1.
func get(client *http.Client, url string) int {
	// A body that cannot be rewound keeps Go's client from repeating a failed request by itself.
	request, _ := http.NewRequest(http.MethodGet, url, io.LimitReader(nil, 0))
	response, err := client.Do(request)
	if err != nil {
		return -1
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return -1
	}
	return slices.Index(names[:], response.Header.Get(servedBy))
}

// take returns the tally since the last call, and the whole.
func (u *users) take() (recent, total tally) {
	u.mu.Lock()
	defer u.mu.Unlock()
	recent, u.recent = u.recent, tally{}
	return recent, u.total
}
