package pool

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"lb/config"
	"lb/internal/clock"
)

// Member is a backend as its pool's owner describes it.
type Member struct {
	config.Backend        // Address is what lb dials, and the member's identity
	ServerName     string // the DNS name that Address came from, if any
	Canary         bool   // it belongs to the rollout's new side
}

// SetMembers replaces the membership, and returns the backends in the same order.
// An address that stays keeps its state. A new one is Starting. One that is gone
// gets no more requests, and those it has are cut at the drain timeout.
// Where an address is given twice, the first counts.
func (p *Pool) SetMembers(members []Member, now clock.Instant) []*Backend {
	backends := make([]*Backend, len(members))
	p.edit(now, func() {
		former := slices.Concat(p.members, p.leaving)
		known := make(map[string]*Backend, max(len(former), len(members)))
		for _, b := range former {
			known[b.address] = b
		}
		p.stamp++
		p.members, p.leaving = make([]*Backend, 0, len(members)), nil
		for i, m := range members {
			b := known[m.Address]
			if b == nil {
				b = &Backend{pool: p, address: m.Address, seed: xxhash.Sum64String(m.Address), removed: true}
				b.rank.item = b
				known[m.Address] = b
			}
			if backends[i] = b; b.stamp != p.stamp {
				b.stamp, b.index = p.stamp, len(p.members)
				b.describe(m, now)
				p.members = append(p.members, b)
			}
		}
		for _, b := range former {
			if b.stamp != p.stamp {
				p.remove(b, now)
			}
		}
		p.loadRollout(now)
	})
	return backends
}

// describe applies m. What was set at run time stays, unless m changes that very setting.
func (b *Backend) describe(m Member, now clock.Instant) {
	joining, was := b.removed, b.member
	b.member = m
	if joining {
		b.removed, b.health, b.pool.lostAt = false, Starting, now
	}
	if joining || m.Weight != was.Weight {
		b.weight = m.Weight
	}
	if joining || m.MaxConcurrent != was.MaxConcurrent {
		b.limit = m.MaxConcurrent
	}
	if joining || m.Disabled != was.Disabled {
		b.setAdmin(Ready, now)
		if m.Disabled {
			b.setAdmin(Maintenance, now)
		}
	}
	b.labels.Store(&labels{name: cmp.Or(m.Name, m.Address), serverName: m.ServerName, token: b.pool.token(m)})
}

// token is the same in every process that has the same config.
func (p *Pool) token(m Member) string {
	if m.Cookie != "" || p.cfg.Cookie == nil {
		return m.Cookie
	}
	sum := sha256.Sum256([]byte(p.cfg.Cookie.Secret + "\x00" + m.Name + "\x00" + m.Address))
	return hex.EncodeToString(sum[:8])
}

func (p *Pool) remove(b *Backend, now clock.Instant) {
	if !b.removed {
		b.removed, b.since = true, now
		b.endRun()
		if deadline := now.Deadline(p.cfg.Timeout.Drain); b.cutAt == 0 || deadline < b.cutAt {
			b.cutAt = deadline
		}
	}
	if b.active > 0 {
		p.leaving = append(p.leaving, b)
	} else {
		p.forget(b, now)
	}
}

func (p *Pool) forget(b *Backend, now clock.Instant) {
	p.leaving = slices.DeleteFunc(p.leaving, func(other *Backend) bool { return other == b })
	b.cutAt = 0
	p.emit(EventRemoved, b, "it is no longer a member and has no requests", now)
}

// cutLeases tells the holders of b's leases to end them.
func (b *Backend) cutLeases(why string, now clock.Instant) {
	b.cutAt = 0
	b.pool.changed(now)
	if b.cut.Swap(true) || b.active == 0 {
		return
	}
	for n := b.leases.head; n != nil; n = n.next {
		n.item.request.wake()
	}
	b.pool.emit(EventCut, b, fmt.Sprintf("%s cut: %s", plural(b.active, "request"), why), now)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
