package lbtest

import (
	"net"
	"testing"
	"time"

	"lb/internal/freeport"
)

// FreeAddr returns a loopback address that stays the test's own until it ends, even while nothing listens there.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var reserved freeport.Set
	// A process that started before this call is stopped after this cleanup, and may still probe the address.
	t.Cleanup(func() { time.AfterFunc(Patience, reserved.Release) })
	addresses, err := reserved.Take(1)
	if err != nil {
		t.Fatal(err)
	}
	return addresses[0]
}

// Listen opens the address until the test ends. Unlike net.Listen's, its port is free as soon as Close returns.
func Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	listener, err := freeport.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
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
