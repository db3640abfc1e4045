package pool

import (
	"math"
	"slices"
)

// Hashing is weighted rendezvous hashing over slots. A key falls in a slot, and
// the slot belongs to the backend with the best claim on it. A claim depends only
// on the slot and the backend's address and weight. So processes agree whatever
// their order or history, and a backend that comes or goes moves only its own keys.
const hashSlots = 1 << 16

func slotOf(key uint64) uint64 { return mix(key) % hashSlots }

func (b *Backend) ticket(slot uint64) uint64 { return mix(b.seed ^ slot*0x9e3779b97f4a7c15) }

func (b *Backend) claim(slot uint64) float64 {
	uniform := (float64(b.ticket(slot)>>12) + 0.5) / (1 << 52)
	return float64(b.share) / -math.Log(uniform)
}

// fewMembers is the size up to which working out an owner is as quick as looking it up.
const fewMembers = 8

func (g *group) owner(key uint64) *Backend {
	slot := slotOf(key)
	if len(g.members) <= fewMembers {
		return g.bestClaim(slot)
	}
	if g.slots == nil {
		g.slots = make([]uint32, hashSlots)
	}
	if g.slots[slot] == 0 {
		g.slots[slot] = uint32(slices.Index(g.members, g.bestClaim(slot))) + 1
	}
	return g.members[g.slots[slot]-1]
}

func (g *group) bestClaim(slot uint64) *Backend {
	var best *Backend
	for _, c := range g.classes {
		// Among equal weights the highest ticket has the best claim, which saves the logarithms.
		top, highest := c.members[0], uint64(0)
		for _, b := range c.members {
			if ticket := b.ticket(slot); ticket > highest {
				top, highest = b, ticket
			}
		}
		if best == nil || top.claim(slot) > best.claim(slot) {
			best = top
		}
	}
	return best
}
