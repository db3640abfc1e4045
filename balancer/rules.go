package balancer

import (
	"io"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/rules"
)

func (s *snapshot) compileRules(cfg *config.Config, old *snapshot, openLog func(*config.AccessLog) (io.Writer, error)) (err error) {
	s.rules, err = rules.Compile(cfg, old.rules, rules.Options{
		BackendsUp:  func(pool string) int { return s.pools[pool].members.Usable(clock.Now()) },
		Connections: s.connections,
		OpenLog:     openLog,
	})
	for i, front := range s.fronts {
		front.router = s.rules.Routers[i]
	}
	for _, pool := range s.rules.Pools {
		s.ruledPools = append(s.ruledPools, s.pools[pool.Name])
	}
	return err
}

func (s *snapshot) connections(listener string) (open, accepted int64) {
	for i, front := range s.fronts {
		if front.Name == listener {
			open, accepted = open+s.ports[i].open.Load(), accepted+int64(s.ports[i].accepted.Load())
		}
	}
	return open, accepted
}

// admit runs a listener's connection rules, unless they have run, and reports whether the connection may stay.
func (o *origin) admit(front *frontend, now clock.Instant) (ok bool) {
	if o.memo != nil || !front.router.HasConnectionRules() {
		return true
	}
	o.memo, ok = front.router.Accept(o.asRulesSee(), now)
	return ok
}

func (c *client) admit(front *frontend) bool {
	if c.isStream() || !front.router.HasConnectionRules() {
		return true
	}
	c.localAddr() // gives it an origin
	return c.origin.admit(front, c.worker.loop.Now())
}

func (o *origin) asRulesSee() rules.Conn {
	return rules.Conn{Peer: o.remote, Local: o.local, TLS: o.tls, Memo: o.memo}
}

func (c *client) asRulesSee(front *frontend) rules.Conn {
	if front.snapshot.rules.ReadsLocal {
		c.localAddr()
	}
	if c.origin == nil {
		return rules.Conn{Peer: c.remote}
	}
	return c.origin.asRulesSee()
}
