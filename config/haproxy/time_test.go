package haproxy

import (
	"testing"
	"time"
)

func TestTimeUnitsMayBeSpelledOut(t *testing.T) {
	for word, want := range map[string]time.Duration{
		"250": 250 * time.Millisecond, "15min": 15 * time.Minute, "10sec": 10 * time.Second, "5msec": 5 * time.Millisecond, "2hours": 2 * time.Hour,
	} {
		if got := new(line).parseDuration(word); got != want {
			t.Errorf("%s is %v, want %v", word, got, want)
		}
	}
}
