package pool

import (
	"slices"

	"lb/config"
)

// group is the backends that share new requests. It keeps them in classes of
// equal weight, so a pick costs time by the number of distinct weights, not of backends.
type group struct {
	balance config.Balance
	classes []*class
	members []*Backend
	total   int      // of the members' shares
	turns   int      // picks so far
	slots   []uint32 // for hashing: the owner of each slot, counting from 1, once it has been worked out
}

type class struct {
	share   int
	credit  int // smooth weighted round-robin: the next member's current weight
	next    int
	lowest  int             // least-conn: the fewest leases that a member has
	loads   []list[Backend] // least-conn: the members by number of leases, longest there first
	members []*Backend
}

// maxReplay bounds the work of resuming a rotation.
const maxReplay = 1024

// set replaces the members. If they are the same as before, the rotation is untouched.
func (g *group) set(members []*Backend, balance config.Balance) {
	if balance == g.balance && slices.Equal(members, g.members) && !g.reweighted() {
		return
	}
	for _, c := range g.classes {
		for _, b := range c.members {
			if b.class == c { // it may have moved to the other side already
				b.class, b.rank = nil, node[Backend]{item: b} // or a former member would keep others alive
			}
		}
	}
	turns := g.turns
	*g = group{balance: balance, members: members, slots: g.slots}
	clear(g.slots)
	byShare := map[int]*class{}
	for _, b := range members {
		c := byShare[b.share]
		if c == nil {
			c = &class{share: b.share, lowest: b.active}
			byShare[b.share], g.classes = c, append(g.classes, c)
		}
		c.members = append(c.members, b)
		g.total += b.share
		if balance == config.LeastConn {
			b.class = c
			c.file(b)
		}
	}
	// Starting afresh each time would favour the first backends when changes are frequent.
	if len(members) > 0 && (balance == config.LeastConn || balance == config.RoundRobin) {
		for range turns % g.total % maxReplay {
			g.pass(g.pick(0))
		}
	}
	g.turns = turns
}

func (g *group) reweighted() bool {
	return slices.ContainsFunc(g.classes, func(c *class) bool {
		return slices.ContainsFunc(c.members, func(b *Backend) bool { return b.share != c.share })
	})
}

// pick returns the member whose turn it is. The key is the affinity key or a random number.
func (g *group) pick(key uint64) *Backend {
	g.turns++
	switch g.balance {
	case config.LeastConn:
		return g.leastLoaded()
	case config.RoundRobin:
		return g.nextInTurn()
	case config.ByHash:
		return g.owner(key)
	case config.Random:
		return g.byLot(key)
	default:
		return g.members[0]
	}
}

// pass gives up b's turn without a lease.
func (g *group) pass(b *Backend) { b.addLeases(0) }

// nextInTurn is nginx's smooth weighted round-robin, pick for pick. Members of
// equal weight take turns there, so each class needs only its next member's credit.
func (g *group) nextInTurn() *Backend {
	best := g.classes[0]
	for _, c := range g.classes {
		c.credit += c.share
		if c.credit > best.credit || c != best && c.credit == best.credit && c.members[c.next].index < best.members[best.next].index {
			best = c
		}
	}
	b := best.members[best.next]
	if best.next++; best.next == len(best.members) {
		best.next, best.credit = 0, best.credit-g.total
	}
	return b
}

// leastLoaded picks by leases over weight. Classes that tie take turns by weight.
func (g *group) leastLoaded() *Backend {
	best := g.classes[0]
	if len(g.classes) > 1 {
		least := best
		for _, c := range g.classes {
			if c.lowest*least.share < least.lowest*c.share {
				least = c
			}
		}
		tied := 0
		best = least
		for _, c := range g.classes {
			if c.lowest*least.share == least.lowest*c.share {
				c.credit += c.share * len(c.members)
				tied += c.share * len(c.members)
				if c.credit > best.credit {
					best = c
				}
			}
		}
		best.credit -= tied
	}
	return best.loads[best.lowest].head.item
}

func (g *group) byLot(random uint64) *Backend {
	lot := int(random % uint64(g.total))
	i := 0
	for ; lot >= g.classes[i].share*len(g.classes[i].members); i++ {
		lot -= g.classes[i].share * len(g.classes[i].members)
	}
	return g.classes[i].members[lot/g.classes[i].share]
}

// addLeases changes b's count, and files it last among the backends with the new count.
func (b *Backend) addLeases(n int) {
	c := b.class
	if c == nil {
		b.active += n
		return
	}
	c.loads[b.active].remove(&b.rank)
	b.active += n
	c.file(b)
	if c.loads[c.lowest].head == nil {
		c.lowest++
	}
}

func (c *class) file(b *Backend) {
	for len(c.loads) <= b.active {
		c.loads = append(c.loads, list[Backend]{})
	}
	c.loads[b.active].pushBack(&b.rank)
	c.lowest = min(c.lowest, b.active)
}
