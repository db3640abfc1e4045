package balancer

import (
	"lb/internal/latency"
	"lb/internal/status"
)

// counters are one loop's share of a listener's figures, so counting takes no lock.
type counters struct {
	active            int
	responses         status.Responses
	bytesIn, bytesOut uint64
	shed              uint64
	latency           latency.Histogram
	_                 [64]byte // keeps two loops off one cache line
}

func (x *exchange) count() {
	c := x.client.counters()
	c.active--
	c.responses[min(x.status/100, 5)]++
	c.bytesIn += uint64(int64(x.headBytes.in) + x.up.bytes)
	c.bytesOut += uint64(int64(x.headBytes.out) + x.down.bytes)
	if x.shed {
		c.shed++
	}
	if x.status >= 200 {
		c.latency.Observe(x.now().Sub(x.started))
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
				l, c := &listeners[i], &p.counters[w.loop.Index()]
				l.Active += c.active
				l.Shed += c.shed
				l.BytesIn += c.bytesIn
				l.BytesOut += c.bytesOut
				l.Latency.Add(&c.latency)
				for class, n := range c.responses {
					l.Responses[class] += n
				}
			}
		})
	}
	return status.Traffic{Listeners: listeners, Routes: current.rules.Limits(), Cache: current.cache.Status(), DroppedAccessLines: b.accessLogs.Dropped()}
}
