// Package stats summarises measurements.
package stats

import (
	"cmp"
	"math"
	"slices"
)

// Quantile is the nearest-rank quantile q of values, or zero if there are none.
func Quantile[T cmp.Ordered](values []T, q float64) (result T) {
	if len(values) == 0 {
		return result
	}
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// Median is the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
