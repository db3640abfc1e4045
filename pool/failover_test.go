package pool

import (
	"flag"
	"testing"
	"time"
)

var long = flag.Bool("long", false, "simulate ten minutes of each fault-free case, and more seeds of each fault")

func seeds() uint64 {
	if *long {
		return 20
	}
	return 1
}

func TestTheNineFaultsHarmAlmostNobody(t *testing.T) {
	t.Parallel()
	for seed := range seeds() {
		total := 0
		for _, f := range nineFaults() {
			w := shapes()[0].suffer(f, seed)
			total += w.harmed(f)
			if _, writes := w.repeats(); writes > 0 {
				t.Errorf("%s, seed %d: %d writes ran twice", f.name, seed, writes)
			}
		}
		if total > 5 {
			t.Errorf("seed %d: %d requests were harmed", seed, total)
		}
	}
}

var _ = time.Second
