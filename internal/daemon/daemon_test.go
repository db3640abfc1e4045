package daemon

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/lbtest"
	"lb/internal/status"
)

func TestReadinessCountsEachWindowAlone(t *testing.T) {
	var r readiness
	cfg, now := config.Defaults[config.Readiness](), clock.Now()
	for i, step := range []struct {
		shed       []uint64 // totals, by listener
		overloaded bool
	}{
		{[]uint64{100}, false},
		{[]uint64{150, 50}, false},
		{[]uint64{201, 100}, true},
		{[]uint64{201}, true}, // a listener has gone
		{[]uint64{0}, false},  // and another was closed and opened again
	} {
		var listeners []status.Listener
		for port, shed := range step.shed {
			listeners = append(listeners, status.Listener{Address: string(rune('a' + port)), Shed: shed})
		}
		now = now.Add(5 * time.Second)
		if r.sample(listeners, &cfg, now); r.overloaded(now) != step.overloaded {
			t.Errorf("after window %d, overloaded = %v", i, !step.overloaded)
		}
	}
}

func TestTheWatcherWaitsUntilAFileIsStill(t *testing.T) {
	path := lbtest.WriteFile(t, filepath.Join(t.TempDir(), "lb.toml"), "old")
	w := newWatcher([]string{path})
	look := func(when string, want bool) {
		t.Helper()
		if w.changed() != want {
			t.Errorf("%s: changed = %v", when, !want)
		}
	}
	look("untouched", false)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	look("moved away", false)
	lbtest.WriteFile(t, path, "half")
	look("half written", false)
	lbtest.WriteFile(t, path, "half and half")
	look("just written", false)
	look("still", true)
	look("reported already", false)
	w.follow(nil)
	lbtest.WriteFile(t, path, "no longer part of the config")
	look("dropped", false)
	look("dropped and still", false)
}
