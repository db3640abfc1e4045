package cache

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

type bell chan struct{}

func (b bell) Wake() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// The clock stands still, so a waiter that nobody wakes hangs the test.
func TestReadersNeverSeeWhatAFinishedWriteReplaced(t *testing.T) {
	shared := newRig(t)
	var atBackend, acknowledged [3]atomic.Int64 // versions, by URL
	var writing sync.Mutex
	var all sync.WaitGroup
	for seed := range uint64(8) {
		all.Go(func() {
			r, random, woken := newRig(t), rand.New(rand.NewPCG(seed, 0)), make(bell, 1)
			r.cache, r.now = shared.cache, shared.now
			for range 1000 {
				url := random.IntN(len(atBackend))
				q := r.query(fmt.Sprint("GET /", url), "")
				if random.IntN(4) == 0 {
					writing.Lock()
					version := atBackend[url].Add(1)
					r.cache.Invalidate(q.URL, r.response("200 OK"))
					acknowledged[url].Store(version)
					writing.Unlock()
					continue
				}
				c, least := &client{rig: r}, acknowledged[url].Load()
				q.Waker = woken
				c.Begin(r.cache, q)
				verdict := c.Lookup(r.now)
				for ; verdict == Wait && random.IntN(10) > 0; verdict = c.Lookup(r.now) {
					<-woken
				}
				if verdict == Hit {
					_, body := c.read()
					if got, _ := strconv.ParseInt(body, 10, 64); got < least {
						t.Errorf("got version %q after the write of %d", body, least)
					}
				} else if verdict == Fetch && random.IntN(10) > 0 {
					c.receive(storable, fmt.Sprint(atBackend[url].Load()))
				}
				c.End()
			}
		})
	}
	all.Wait()
	if c := shared.cache; len(c.flights) != 0 || c.collecting.Load() != 0 || c.hits.Load() == 0 {
		t.Errorf("%d flights and %d bytes are left; %d hits", len(c.flights), c.collecting.Load(), c.hits.Load())
	}
}
