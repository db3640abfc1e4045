package lbtest

import (
	"net"
	"testing"

	"lb/internal/freeport"
)

// FreeAddr returns a loopback address that stays the test's own until it ends, even while nothing listens there.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var reserved freeport.Set
	t.Cleanup(reserved.Release)
	addresses, err := reserved.Take(1)
	if err != nil {
		t.Fatal(err)
	}
	return addresses[0]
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
