package status

import (
	"fmt"
	"time"
)

// Brief writes a duration with the precision that a person wants: 340µs, 2.5ms, 12s, 3m20s, 4d2h.
func Brief(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	unit := time.Microsecond
	for d >= 100*unit && unit < time.Second {
		unit *= 10
	}
	return max(d, 0).Round(unit).String()
}
