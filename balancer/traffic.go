package balancer

import "lb/internal/status"

// counters are one loop's share of a listener's figures, so counting takes no lock.
type counters struct {
	status.Listener
	_ [64]byte // keeps two loops off one cache line
}

func (x *exchange) count() {
	c := x.client.counters()
	c.Active--
	c.Responses[min(x.status/100, 5)]++
	c.BytesIn += uint64(int64(x.headBytes.in) + x.up.bytes)
	c.BytesOut += uint64(int64(x.headBytes.out) + x.down.bytes)
	if x.shed {
		c.Shed++
	}
	if x.status >= 200 {
		c.Latency.Observe(x.now().Sub(x.started))
	}
}

// Traffic returns the listeners' figures.
func (b *Balancer) Traffic() status.Traffic {
	current := b.current.Load()
	ports := current.ports
	listeners := make([]status.Listener, len(ports))
	for i, p := range ports {
		front := p.front.Load()
		listeners[i] = status.Listener{
			Name: front.Name, Address: p.address, Mode: string(front.Mode), TLS: front.TLS != nil,
			Connections: int(p.open.Load()), Accepted: p.accepted.Load(),
		}
	}
	for _, w := range b.workers {
		w.loop.Call(func() {
			for i, p := range ports {
				listeners[i].Add(&p.counters[w.loop.Index()].Listener)
			}
		})
	}
	return status.Traffic{Listeners: listeners, Routes: current.rules.Limits(), Cache: current.cache.Status(), DroppedAccessLines: b.accessLogs.Dropped()}
}
