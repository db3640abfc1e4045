package lbtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
)

// FreeAddr returns a loopback address that stays the test's own until it ends,
// even while nothing listens there. The port lies below those that the kernel
// hands out, and a UDP socket on the port above it keeps other tests, in any process, away.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := 12000 + 2*rand.IntN(10000)
		claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port+1))
		if err != nil {
			continue
		}
		address := fmt.Sprint("127.0.0.1:", port)
		trial, err := net.Listen("tcp", address)
		if err != nil {
			claim.Close()
			continue
		}
		trial.Close()
		// A child forked meanwhile holds the trial socket until its exec, which this lock awaits.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		t.Cleanup(func() { claim.Close() })
		return address
	}
	t.Fatal("no free port")
	return ""
}

// Port returns the port of host:port.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Accepts reports whether something listens at the address.
func Accepts(address string) bool {
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
