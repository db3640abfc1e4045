package pool

import (
	"testing"
	"time"

	"lb/config"
)

func TestAReloadKeepsStateUnlessItChangesTheSetting(t *testing.T) {
	g := newRig(t, even(3))
	g.ejectA()
	b := g.backends['b']
	b.SetWeight(7, g.now)
	b.SetLimit(3, g.now)
	b.SetAdmin(Drain, g.now)
	g.list = append(g.list, Member{Backend: config.Backend{Address: "d", Weight: 1}}, Member{Backend: config.Backend{Address: "e", Disabled: true}})
	g.list[1].MaxConcurrent, g.list[1].Name = 9, "second"
	g.reload()
	s := g.backends['b'].Snapshot(g.now)
	expect(t, "b", s.Backend, b)
	expect(t, "its name", b.Name(), "second")
	expect(t, "its weight and limit", [2]int{s.Share, s.Limit}, [2]int{7, 9})
	expect(t, "states", [...]State{g.state('a'), g.state('b'), g.state('d'), g.state('e')},
		[...]State{StateEjected, StateDraining, StateStarting, StateMaintenance})
	b.SetWeight(-1, g.now)
	expect(t, "the file's weight", b.Snapshot(g.now).Share, 1)
}

func TestARemovedBackendDrainsToItsDeadline(t *testing.T) {
	g := newRig(t, even(2))
	c := g.start(get())
	g.list = g.list[1:]
	g.reload()
	g.wait(29 * time.Second)
	g.reload()
	expect(t, "new requests", g.sendMany(2, get()), "bb")
	expect(t, "listed last", g.Snapshot(g.now).Backends[1].State, StateRemoved)
	expect(t, "cut early", c.lease.Backend().Cut(), false)
	g.wait(time.Second)
	expect(t, "cut and woken", c.lease.Backend().Cut() && c.wakes == 1, true)
	c.lease.End(Cut, g.now)
	expect(t, "events", g.events[0].Kind+g.events[1].Kind, EventCut+EventRemoved)
	expect(t, "listed", len(g.Snapshot(g.now).Backends), 1)
}

func TestABackendThatReturnsWhileDrainingKeepsItsRequests(t *testing.T) {
	g := newRig(t, even(2))
	c, all := g.start(get()), g.list
	g.list = all[1:]
	g.reload()
	g.list = all
	g.reload()
	g.wait(time.Minute)
	expect(t, "same backend, not cut", g.backends['a'] == c.lease.Backend() && !c.lease.Backend().Cut(), true)
}

func TestAFormerMemberKeepsNoOtherAlive(t *testing.T) {
	g := newRig(t, even(3))
	g.list = g.list[1:]
	g.reload()
	g.Tick(g.now)
	expect(t, "its links", g.backends['a'].rank, node[Backend]{item: g.backends['a']})
}

func TestCutWhenDown(t *testing.T) {
	g := newRig(t, even(1), func(cfg *config.Pool) { cfg.CutWhenDown = true })
	c := g.start(get())
	g.backends['a'].SetHealth(Down, g.now)
	expect(t, "cut and woken", c.lease.Backend().Cut() && c.wakes == 1, true)
	c.lease.End(Cut, g.now)
	g.backends['a'].SetHealth(Up, g.now)
	expect(t, "afterwards", g.send(get()), "a")
}
