package limit

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lb/internal/clock"
)

const start = clock.Instant(time.Hour)

func TestBurstThenQueueThenRefusal(t *testing.T) {
	var b Buckets
	rate := Rate{Interval: time.Second, Burst: 2, Queue: 1}
	for i, want := range []struct {
		at, wait time.Duration
		ok       bool
	}{{0, 0, true}, {0, 0, true}, {0, time.Second, true}, {0, time.Second, false}, {0, time.Second, false}, {2 * time.Second, 0, true}} {
		if wait, ok := b.Take(1, rate, start.Add(want.at)); wait != want.wait || ok != want.ok {
			t.Errorf("request %d: got %v, %v; want %+v", i+1, wait, ok, want)
		}
	}
}

func TestBucketsAgreeWithCountingTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, now := new(Buckets), start
		rate := Rate{Interval: 10, Burst: rapid.IntRange(1, 5).Draw(t, "burst")}
		tenths := 10 * rate.Burst
		for _, gap := range rapid.SliceOf(rapid.IntRange(0, 25)).Draw(t, "gaps") {
			now, tenths = now.Add(time.Duration(gap)), min(tenths+gap, 10*rate.Burst)
			_, ok := b.Take(1, rate, now)
			if ok != (tenths >= 10) {
				t.Fatalf("allowed is %v with %d tenths of a token", ok, tenths)
			}
			if ok {
				tenths -= 10
			}
		}
	})
}

func TestFloodResetsNoLimit(t *testing.T) {
	var b Buckets
	slow, quick := Rate{Interval: time.Hour, Burst: 1}, Rate{Interval: time.Second, Burst: 1}
	inShard := func(i int) Key { return Key(i * shardCount) }
	early, late := inShard(1), inShard(2)
	b.Take(early, slow, start)
	for i := range 3 * shardKeys {
		if i == shardKeys-1 {
			if _, ok := b.Take(late, slow, start); !ok {
				t.Fatal("a new key was refused by a table that had only just filled")
			}
		}
		b.Take(inShard(3+i), quick, start)
	}
	if n := len(b.table[0].cells); n != shardKeys {
		t.Errorf("the shard has %d keys, want %d", n, shardKeys)
	}
	later := start.Add(time.Minute)
	if _, ok := b.Take(inShard(5), quick, later); !ok {
		t.Error("a rested key was refused")
	}
	b.Take(inShard(10*overflowCells*shardKeys), quick, later)
	if n := len(b.table[0].cells); n > 3 {
		t.Errorf("%d keys outlived the flood", n)
	}
	for _, key := range []Key{early, late} {
		if _, ok := b.Take(key, slow, later); ok {
			t.Errorf("the flood reset key %d", key)
		}
	}
}

func TestCounters(t *testing.T) {
	window, total := &Window{Period: 10 * time.Second}, &Total{Rest: 12 * time.Second}
	for range 10 {
		window.Add(1, start)
		total.Add(1, start)
	}
	for after, want := range map[int][2]int{0: {10, 10}, 10: {10, 10}, 15: {5, 0}, 20: {0, 0}} {
		now := start.Add(time.Duration(after) * time.Second)
		if got := [2]int{window.Read(1, now), total.Read(1, now)}; got != want {
			t.Errorf("after %d s: got %v, want %v", after, got, want)
		}
	}
	var open Open
	if !open.Enter(1, 1) || open.Enter(1, 1) || !open.Enter(2, 1) {
		t.Error("a limit of one did not admit exactly one for each key")
	}
	if open.Leave(1); open.Read(1, start) != 0 || len(open.table[1].cells) != 0 {
		t.Error("a key that left is still there")
	}
}

func BenchmarkManyKeys(b *testing.B) {
	for _, keys := range []int{1_000_000, 10_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			var buckets *Buckets
			var text []byte
			for b.Loop() {
				buckets = new(Buckets)
				for i := range keys {
					text = strconv.AppendInt(text[:0], int64(i), 10)
					buckets.Take(KeyOf(text), Rate{Interval: time.Hour, Burst: 1}, start)
				}
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			runtime.KeepAlive(buckets)
			b.ReportMetric(float64(memory.HeapInuse)/1e6, "MB")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*keys), "ns/key")
		})
	}
}
