package balancer

import (
	"context"
	"errors"
	"net"
	"slices"

	"lb/config"
	"lb/internal/http2"
)

// Apply makes cfg the running config, or fails and changes nothing. Listeners
// that stay keep their sockets and clients; those that go are drained.
func (b *Balancer) Apply(cfg *config.Config) error {
	b.applying.Lock()
	defer b.applying.Unlock()
	if b.stopped.Err() != nil {
		return errors.New("lb is stopping")
	}
	old := b.current.Load()
	defer b.accessLogs.Abort() // closes nothing after a Commit
	next, err := compile(cfg, old, b.accessLogs.Open)
	if err != nil {
		return err
	}
	change, err := b.fleet.Prepare(cfg)
	if err != nil {
		next.retire(old)
		return err
	}
	for name, u := range next.pools {
		u.members = change.Pool(name)
	}
	opened, removed, err := b.bind(next, old.ports)
	if err != nil {
		next.retire(old)
		return err
	}

	change.Commit()
	next.useCache(cfg, old)
	for i, p := range next.ports {
		p.front.Store(next.fronts[i])
	}
	b.current.Store(next)
	for _, p := range next.ports {
		if ln := opened[p]; ln != nil {
			p.stopAccepting = b.engine.Listen(ln, p)
			b.log.Info().Str("listener", p.front.Load().Name).Str("address", p.address).Msg("listening")
		}
	}
	b.drain(removed)
	old.retire(next)
	b.accessLogs.Commit()
	return nil
}

// bind finds or opens a port for each frontend. It returns the new sockets, and the old ports that are left over.
func (b *Balancer) bind(next *snapshot, old []*port) (opened map[*port]net.Listener, removed []*port, err error) {
	opened, removed = map[*port]net.Listener{}, slices.Clone(old)
	byName := map[string][]*port{}
	for _, front := range next.fronts {
		var p *port
		wanted := bindingOf(front.Listener)
		if i := slices.IndexFunc(removed, func(p *port) bool { return p.binding == wanted }); i >= 0 {
			p = removed[i]
			removed = slices.Delete(removed, i, i+1)
		} else {
			ln, err := wanted.listen()
			if err != nil {
				return nil, nil, closeAll(opened, err)
			}
			p = b.newPort(front, ln)
			opened[p] = ln
		}
		if err := setSocketMode(front.Listener); err != nil {
			return nil, nil, closeAll(opened, err)
		}
		next.ports, byName[front.Name] = append(next.ports, p), append(byName[front.Name], p)
	}
	for _, front := range next.fronts {
		front.namesakes = byName[front.Name]
	}
	return opened, removed, nil
}

func closeAll(opened map[*port]net.Listener, cause error) error {
	for _, ln := range opened {
		_ = ln.Close()
	}
	return cause
}

func (b *Balancer) newPort(front *frontend, ln net.Listener) *port {
	p := &port{balancer: b, binding: bindingOf(front.Listener), address: front.Address, counters: make([]counters, len(b.workers))}
	if bound, ok := ln.Addr().(*net.TCPAddr); ok {
		p.address = bound.String()
	}
	p.http2 = http2.NewServer(front.Timeout, b.log)
	p.greeting, p.endGreetings = context.WithCancel(context.Background())
	return p
}
