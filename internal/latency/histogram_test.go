package latency

import (
	"testing"
	"time"
)

func TestBoundsAreInclusiveAndTheLastBucketTakesTheRest(t *testing.T) {
	var a, b Histogram
	a.Observe(time.Millisecond)
	a.Observe(time.Millisecond + 1)
	b.Observe(time.Hour)
	a.Add(&b)
	want := Histogram{Sum: time.Hour + 2*time.Millisecond + 1}
	want.Counts[1], want.Counts[2], want.Counts[len(Bounds)] = 1, 1, 1
	if a != want || a.Count() != 3 || a.Mean() != want.Sum/3 {
		t.Errorf("got %v, want %v", a, want)
	}
}
