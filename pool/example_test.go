package pool_test

import (
	"fmt"

	"lb/config"
	"lb/pool"
)

func newPool(cfg *config.Pool, hooks pool.Hooks, backends ...config.Backend) *pool.Pool {
	var members []pool.Member
	for _, b := range backends {
		members = append(members, pool.Member{Backend: b})
	}
	p := pool.New(cfg, hooks, pool.Now())
	for _, b := range p.SetMembers(members, pool.Now()) {
		b.SetHealth(pool.Up, pool.Now())
	}
	return p
}

// A request goes on to another backend until the pool says to deliver what it got.
func Example() {
	cfg := config.Defaults[config.Pool]()
	p := newPool(&cfg,
		pool.Hooks{Event: func(e pool.Event) { fmt.Println(e.Backend.Name(), e.Kind+":", e.Text) }},
		config.Backend{Address: "a:80", Weight: 1}, config.Backend{Address: "b:80", Weight: 1})
	send := func(address string) pool.Outcome {
		if address == "a:80" {
			return pool.Outcome{Cause: pool.Refused}
		}
		return pool.Outcome{Sent: true, Status: 200}
	}

	var request pool.Request
	defer p.Finish(&request, pool.Now())
	for {
		var lease pool.Lease
		if admission := p.Acquire(&request, &lease, pool.Now()); admission.Verdict != pool.Granted {
			fmt.Println("no backend:", admission.Reason)
			return
		}
		address := lease.Backend().Address()
		outcome := send(address)
		decision := lease.Report(outcome, pool.Now())
		lease.End(outcome.Cause, pool.Now())
		if decision == pool.Deliver {
			fmt.Println(address, "answered", outcome.Status)
			return
		}
	}
	// Output:
	// a:80 ejected: its port refused a connection
	// b:80 answered 200
}

// Round-robin spreads a heavy backend's turns among the others'.
func Example_weights() {
	cfg := config.Defaults[config.Pool]()
	cfg.Balance = config.RoundRobin
	p := newPool(&cfg, pool.Hooks{},
		config.Backend{Address: "a", Weight: 5}, config.Backend{Address: "b", Weight: 1}, config.Backend{Address: "c", Weight: 1})
	for range 7 {
		var request pool.Request
		var lease pool.Lease
		p.Acquire(&request, &lease, pool.Now())
		fmt.Print(lease.Backend().Address())
		lease.End(pool.Answered, pool.Now())
		p.Finish(&request, pool.Now())
	}
	// Output: aabacaa
}
