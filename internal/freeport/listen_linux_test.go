package freeport

import "testing"

func TestCloseFreesAPortThatAChildStillHolds(t *testing.T) {
	var ports Set
	defer ports.Release()
	addresses, err := ports.Take(1)
	if err != nil {
		t.Fatal(err)
	}
	first, err := Listen(addresses[0])
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := first.(listener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer inherited.Close()
	if canListen(addresses[0]) {
		t.Error("an open port counts as free")
	}
	if first.Close(); !canListen(addresses[0]) {
		t.Error("the closed port is still taken")
	}
}
