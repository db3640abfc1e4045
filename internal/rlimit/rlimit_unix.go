//go:build unix

// Package rlimit tells the limits that the system sets on this process.
package rlimit

import (
	"math"
	"syscall"
)

// Descriptors is how many files and sockets may be open at once.
func Descriptors() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 1024
	}
	return int(min(limit.Cur, math.MaxInt32))
}
