package discovery

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"net"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// tap is the line between Go's resolver and a nameserver. The resolver knows
// the hosts file and the search domains but hides TTLs, so the tap reads those off the wire.
type tap struct {
	server  string // "" for the system's
	timeout time.Duration

	mu  sync.Mutex
	ttl uint32
}

func newTap(server string, timeout time.Duration) *tap {
	return &tap{server: server, timeout: timeout, ttl: math.MaxUint32}
}

func (t *tap) resolver() *net.Resolver { return &net.Resolver{PreferGo: t.server != "", Dial: t.dial} }

func (t *tap) dial(ctx context.Context, network, system string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: t.timeout}).DialContext(ctx, network, cmp.Or(t.server, system))
	if err != nil {
		return nil, err
	}
	if udp, ok := conn.(*net.UDPConn); ok {
		return tappedPackets{udp, t}, nil
	}
	return &tappedStream{Conn: conn, tap: t}, nil
}

func (t *tap) note(wire []byte) {
	var message dns.Msg
	if message.Unpack(wire) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, record := range message.Answer {
		t.ttl = min(t.ttl, record.Header().Ttl)
	}
}

func (t *tap) shortestTTL() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Duration(t.ttl) * time.Second
}

// tappedPackets stays a net.PacketConn, which is how the resolver tells UDP from TCP.
type tappedPackets struct {
	*net.UDPConn
	tap *tap
}

func (c tappedPackets) SetDeadline(time.Time) error {
	return c.UDPConn.SetDeadline(time.Now().Add(c.tap.timeout))
}

func (c tappedPackets) Read(p []byte) (int, error) {
	n, err := c.UDPConn.Read(p)
	c.tap.note(p[:n])
	return n, err
}

// tappedStream carries one message, after its two-byte length.
type tappedStream struct {
	net.Conn
	tap  *tap
	seen []byte
}

func (c *tappedStream) SetDeadline(time.Time) error {
	return c.Conn.SetDeadline(time.Now().Add(c.tap.timeout))
}

func (c *tappedStream) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.seen = append(c.seen, p[:n]...)
	if len(c.seen) > 2 && len(c.seen)-2 == int(binary.BigEndian.Uint16(c.seen)) {
		c.tap.note(c.seen[2:])
	}
	return n, err
}
