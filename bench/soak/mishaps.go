package main

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lb/bench/internal/proc"
	"lb/bench/internal/proxy"
	"lb/config"
)

// mishap is one kind of trouble. Each ends with the backends running.
type mishap string

const (
	kill      mishap = "kills"
	restart   mishap = "restarts"
	freeze    mishap = "freezes"
	reload    mishap = "reloads"
	badReload mishap = "refused reloads"
)

// round is shuffled and repeated. Deaths are few, since they excuse the failures around them.
var round = []mishap{kill, restart, freeze, freeze, reload, reload, reload, reload, reload, badReload}

// trouble causes mishaps, one at a time, until stop ends.
type trouble struct {
	rig    *rig
	random *rand.Rand
	counts map[mishap]int
}

func (t *trouble) run(ctx, stop context.Context) error {
	for {
		for _, i := range t.random.Perm(len(round)) {
			if proc.Sleep(stop, t.pause()) != nil {
				return nil
			}
			t.counts[round[i]]++
			if err := t.cause(ctx, round[i]); err != nil {
				return err
			}
		}
	}
}

func (t *trouble) pause() time.Duration {
	return time.Duration(100+t.random.IntN(700)) * time.Millisecond
}

func (t *trouble) cause(ctx context.Context, m mishap) error {
	i := t.random.IntN(poolSize)
	backend := t.rig.backends[i]
	switch m {
	case kill, restart:
		t.rig.ledger.during(func() {
			if m == restart {
				backend.Stop(time.Second)
			}
			backend.Kill()
		})
		time.Sleep(t.pause())
		return t.rig.startBackend(ctx, i)
	case freeze:
		backend.Signal(proc.Freeze)
		time.Sleep(t.pause())
		backend.Signal(proc.Thaw)
		return nil
	case badReload:
		return t.rig.reload([]byte("[[listener]]\naddress ="))
	default:
		next := t.rig.setup
		next.Generation = t.counts[reload]
		next.Balance = []config.Balance{config.LeastConn, config.RoundRobin}[t.random.IntN(2)]
		next.Members = slices.Clone(next.Members)
		next.Members[i].Weight = 1 + t.random.IntN(3)
		if t.random.IntN(3) == 0 {
			next.Members = slices.Delete(next.Members, i, i+1)
		}
		return t.rig.reconfigure(next)
	}
}

func (r *rig) reconfigure(s setup) error {
	text, err := proxy.Render(configTemplate, "lb.toml", s)
	if err != nil {
		return err
	}
	return r.reload(text)
}

func (r *rig) reload(text []byte) error {
	defer r.lb.Signal(proc.Reload)
	return os.WriteFile(filepath.Join(r.dir, "lb.toml"), text, 0o600)
}
