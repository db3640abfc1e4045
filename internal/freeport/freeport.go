// Package freeport finds loopback addresses that stay free while their server is down.
package freeport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Set holds addresses until Release. Their ports lie below those that the kernel
// hands out, and a UDP socket on the port above each keeps other Sets, in any process, away.
type Set struct{ claims []net.PacketConn }

// Take reserves n addresses.
func (s *Set) Take(n int) ([]string, error) {
	var addresses []string
	for tries := 0; len(addresses) < n; tries++ {
		if tries > n+1000 {
			return nil, errors.New("no free port on 127.0.0.1 between 12000 and 32000")
		}
		port := 12000 + 2*rand.IntN(10000)
		claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port+1))
		if err != nil {
			continue
		}
		s.claims = append(s.claims, claim)
		if address := fmt.Sprint("127.0.0.1:", port); canListen(address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

func canListen(address string) bool {
	trial, err := Listen(address)
	return err == nil && trial.Close() == nil
}

// Release gives every address back.
func (s *Set) Release() {
	for _, claim := range s.claims {
		claim.Close()
	}
	s.claims = nil
}
