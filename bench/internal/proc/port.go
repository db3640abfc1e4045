package proc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports hands out loopback addresses that stay free while their server restarts.
// They lie below the range that the system gives to outgoing connections, and
// holding the UDP port of the same number keeps other benchmarks off them.
type Ports struct{ held []net.PacketConn }

// Take reserves n addresses.
func (p *Ports) Take(n int) ([]string, error) {
	var addresses []string
	for tries := 0; len(addresses) < n; tries++ {
		if tries > n+1000 {
			return nil, errors.New("no free port on 127.0.0.1 between 12000 and 32000")
		}
		address := fmt.Sprint("127.0.0.1:", 12000+rand.N(20000))
		marker, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		p.held = append(p.held, marker)
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// Release gives every address back.
func (p *Ports) Release() {
	for _, marker := range p.held {
		_ = marker.Close()
	}
	p.held = nil
}
