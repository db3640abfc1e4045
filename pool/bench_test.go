package pool

import (
	"fmt"
	"testing"
	"time"

	"lb/config"
)

// churn runs healthy requests, keeping inFlight of them open.
type churn struct {
	pool     *Pool
	requests []Request
	leases   []Lease
	next     uint64
}

func newChurn(balance config.Balance, backends, inFlight int) *churn {
	p, _ := upPool(defaults(func(cfg *config.Pool) { cfg.Balance = balance }), members(backends))
	c := &churn{pool: p, requests: make([]Request, inFlight), leases: make([]Lease, inFlight)}
	for range 10 * hashSlots {
		c.step()
	}
	return c
}

func (c *churn) step() {
	i := int(c.next) & (len(c.requests) - 1)
	r, l := &c.requests[i], &c.leases[i]
	if r.open > 0 {
		l.Report(Outcome{Sent: true, Status: 200, Latency: 300 * time.Microsecond}, epoch)
		l.End(Answered, epoch)
		c.pool.Finish(r, epoch)
	}
	c.next++
	*r = Request{Kind: 7, Repeatable: true, Hash: c.next, Hashed: true}
	c.pool.Acquire(r, l, epoch)
}

func BenchmarkRequest(b *testing.B) {
	for _, balance := range config.LeastConn.Values() {
		for _, backends := range []int{3, 1000} {
			b.Run(fmt.Sprintf("%s/%d", balance, backends), func(b *testing.B) {
				c := newChurn(balance, backends, 128)
				b.ReportAllocs()
				for b.Loop() {
					c.step()
				}
			})
		}
	}
}

func BenchmarkSetMembers5000(b *testing.B) {
	list := members(5000)
	for b.Loop() {
		p, _ := upPool(defaults(), list)
		p.Tick(epoch)
	}
}

func BenchmarkSnapshot5000(b *testing.B) {
	p, _ := upPool(defaults(), members(5000))
	for b.Loop() {
		p.Snapshot(epoch)
	}
}

func TestAWarmRequestAllocatesNothing(t *testing.T) {
	for _, balance := range config.LeastConn.Values() {
		c := &churn{requests: make([]Request, 16), leases: make([]Lease, 16)}
		c.pool, _ = upPool(defaults(func(cfg *config.Pool) { cfg.Balance = balance }), members(20))
		if n := testing.AllocsPerRun(1, func() {
			for range 1000 {
				c.step()
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations in 1,000 requests", balance, n)
		}
	}
}

func upPool(cfg *config.Pool, list []Member) (*Pool, []*Backend) {
	p := New(cfg, Hooks{}, epoch)
	backends := p.SetMembers(list, epoch)
	for _, b := range backends {
		b.SetHealth(Up, epoch)
	}
	return p, backends
}
