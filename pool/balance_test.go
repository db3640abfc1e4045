package pool

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lb/config"
)

func TestRoundRobinIsNginxsPickForPick(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		weights := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 8).Draw(r, "weights")
		g, current, total := rigOf(t, weights, balance(config.RoundRobin)), make([]int, len(weights)), 0
		for _, weight := range weights {
			total += weight
		}
		for turn := range 3 * total {
			for i, weight := range weights {
				current[i] += weight
			}
			best := slices.Index(current, slices.Max(current))
			current[best] -= total
			if g.reload(); g.send(get()) != g.list[best].Address {
				r.Fatalf("turn %d is not %s's", turn, g.list[best].Address)
			}
		}
	})
}

func TestLeastConnAlwaysPicksALeastLoadedBackend(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		g := rigOf(t, rapid.SliceOfN(rapid.IntRange(1, 3), 1, 6).Draw(r, "weights"))
		var open []*client
		for range 60 {
			switch action := rapid.IntRange(0, 9).Draw(r, "action"); {
			case action == 0:
				g.backends['a'].SetWeight(rapid.IntRange(1, 4).Draw(r, "weight"), g.now)
			case action < 4 && len(open) > 0:
				i := rapid.IntRange(0, len(open)-1).Draw(r, "ends")
				g.answer(open[i], ok200)
				open = slices.Delete(open, i, i+1)
			default:
				open = append(open, g.start(get()))
				picked := open[len(open)-1].lease.Backend()
				for _, b := range g.backends {
					if b != picked && b.active*picked.weight < (picked.active-1)*b.weight {
						r.Fatalf("picked %s although %s had less load", picked.Address(), b.Address())
					}
				}
			}
		}
	})
}

func TestSharesFollowWeights(t *testing.T) {
	t.Parallel()
	expect(t, "idle least-conn", rigOf(t, even(3)).sendMany(6, get()), "abcabc")
	expectShare(t, "idle least-conn", rigOf(t, []int{3, 1, 0}).sendMany(400, get()), "a", 300, 300)
	expectShare(t, "random", rigOf(t, []int{3, 1, 0}, balance(config.Random)).sendMany(4000, get()), "a", 2900, 3100)
	expectShare(t, "hash without a key", rigOf(t, []int{3, 1, 0}, balance(config.ByHash)).sendMany(4000, get()), "a", 2900, 3100)
}

func TestFrequentChangesStarveNobody(t *testing.T) {
	for _, b := range []config.Balance{config.RoundRobin, config.LeastConn} {
		g, paths := rigOf(t, []int{2, 1, 1, 1}, balance(b)), ""
		for i := range 400 {
			g.backends['d'].SetHealth([]Health{Up, Down}[i/3%2], g.now)
			paths += g.send(get())
		}
		expectShare(t, string(b), paths, "c", 60, 120)
	}
}

func TestFirstFillsBackendsInOrder(t *testing.T) {
	g := newRig(t, even(3), balance(config.First))
	g.backends['a'].SetLimit(2, g.now)
	expect(t, "picks", g.start(get()).on()+g.start(get()).on()+g.start(get()).on()+g.start(get()).on(), "aabb")
}

func TestBackupsServeOnlyWhenNothingElseDoes(t *testing.T) {
	for backups, want := range map[config.Backups]int{config.AllBackups: 2, config.FirstBackup: 4} {
		g := rigOf(t, even(3), func(cfg *config.Pool) { cfg.Backups = backups })
		g.list[1].Backup, g.list[2].Backup = true, true
		g.reload()
		expect(t, "with a up", g.sendMany(3, get()), "aaa")
		expect(t, "b", g.state('b'), StateStandby)
		g.backends['a'].SetHealth(Down, g.now)
		expectShare(t, string(backups), g.sendMany(4, get()), "b", want, want)
	}
}

func TestSlowStartRunsFromRecoveryToAFullShare(t *testing.T) {
	g := newRig(t, even(2), balance(config.RoundRobin), func(cfg *config.Pool) { cfg.SlowStart = 9 * time.Second })
	expectShare(t, "at the pool's start", g.sendMany(100, get()), "b", 50, 50)
	g.backends['b'].SetHealth(Down, g.now)
	g.wait(15 * time.Second)
	g.backends['b'].SetHealth(Up, g.now)
	expectShare(t, "at once", g.sendMany(110, get()), "b", 10, 10)
	g.wait(4 * time.Second)
	expectShare(t, "halfway", g.sendMany(150, get()), "b", 50, 50)
	g.wait(5 * time.Second)
	expectShare(t, "afterwards", g.sendMany(100, get()), "b", 50, 50)
}

func (g *rig) owners(keys int) (owners string) {
	for key := range uint64(keys) {
		owners += g.send(Request{Hash: key, Hashed: true, Repeatable: true})
	}
	return owners
}

func TestHashingIsConsistent(t *testing.T) {
	t.Parallel()
	for _, n := range []int{3, 12} {
		weights := even(n)
		weights[0] = 2
		one, other := rigOf(t, weights, balance(config.ByHash)), rigOf(t, weights, balance(config.ByHash))
		slices.Reverse(other.list)
		other.reload()
		before := one.owners(1000 * (n + 1))
		expect(t, "another process, with the members in another order", other.owners(len(before)) == before, true)
		expectShare(t, "weight 2", before, "a", 1850, 2150)
		expectShare(t, "weight 1", before, "b", 900, 1100)

		one.backends['b'].SetHealth(Down, one.now)
		after := one.owners(len(before))
		for key := range before {
			if before[key] != 'b' && after[key] != before[key] || after[key] == 'b' {
				t.Fatalf("key %d moved from %c to %c", key, before[key], after[key])
			}
		}
		key := strings.IndexByte(before, 'b')
		other.answers['b'] = err500
		expect(t, "a retry", other.send(Request{Hash: uint64(key), Hashed: true, Repeatable: true}), "b"+after[key:key+1])
	}
}

func sticky(cfg *config.Pool) { cfg.Cookie = new(config.Defaults[config.StickyCookie]()) }

func TestAStickyClientStaysThroughADrainAndFailsOver(t *testing.T) {
	g := newRig(t, even(2), sticky)
	b, r := g.backends['b'], post()
	r.Pin = b.Token()
	b.SetAdmin(Drain, g.now)
	expect(t, "sticky, then new", g.sendMany(2, r)+g.sendMany(2, post()), "bbaa")
	b.CutAt(g.now.Add(time.Second), g.now)
	g.wait(time.Second)
	expect(t, "past the deadline", g.send(r), "a")
	b.SetAdmin(Ready, g.now)
	expect(t, "enabled", g.sendMany(2, r), "bb")
	g.answers['b'] = refused
	expect(t, "its port closed", g.sendMany(2, r), "baa")
	r.Pin = "forged"
	expect(t, "an unknown token", g.send(r), "a")
}

func TestTokensAgreeAcrossProcessesAndDependOnTheSecret(t *testing.T) {
	token := func(secret string) string {
		return rigOf(t, even(1), sticky, func(cfg *config.Pool) { cfg.Cookie.Secret = secret }).backends['a'].Token()
	}
	expect(t, "same secret", token("x"), token("x"))
	expect(t, "another secret gives the same token", token("x") == token("y"), false)
}

func TestAStickyClientsBadURLEjectsNobody(t *testing.T) {
	g := newRig(t, even(2), sticky)
	r := post()
	r.Pin = g.backends['a'].Token()
	g.answers['a'], g.answers['b'] = err500, err500
	expect(t, "one second opinion", g.sendMany(12, r), "aaaabaaaaaaa")
	expect(t, "events", len(g.events), 0)
}
