// Package rlimit tells the limits that the system sets on this process.
package rlimit

// Descriptors is how many files and sockets may be open at once. Windows has only its limit on handles.
func Descriptors() int { return 1 << 24 }
