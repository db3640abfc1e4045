package http2

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lb/internal/dial"
	"lb/internal/http1"
	"lb/internal/netio"
)

const idleTimeout = time.Minute

// Client shares HTTP/2 connections to backends among streams. It is safe for concurrent use.
type Client struct {
	dialer  *dial.Dialer
	retired atomic.Bool

	mu       sync.Mutex
	conns    map[string][]*http.ClientConn // by address
	dialling map[string]chan struct{}
}

// NewClient returns a client with no connections.
func NewClient(dialer *dial.Dialer) *Client {
	return &Client{dialer: dialer, conns: map[string][]*http.ClientConn{}, dialling: map[string]chan struct{}{}}
}

// Open returns a pipe that takes one HTTP/1.1 request. It returns only once there
// is a connection with room, so a failure here means that nothing was sent.
func (c *Client) Open(ctx context.Context, address, serverName string) (net.Conn, error) {
	conn, err := c.reserve(ctx, address, serverName)
	if err != nil {
		return nil, err
	}
	call, cancel := context.WithCancel(context.Background())
	pipe := netio.NewPipe(func(bool) { cancel() })
	go func() {
		defer cancel()
		if err := roundTrip(call, conn, pipe, c.scheme()); err != nil {
			pipe.Fail(err)
		}
		_ = pipe.CloseWrite()
	}()
	return pipe, nil
}

func (c *Client) scheme() string {
	if c.dialer.Secure() {
		return "https"
	}
	return "http"
}

// reserve lets one caller at a time dial an address, so a burst opens one connection.
func (c *Client) reserve(ctx context.Context, address, serverName string) (*http.ClientConn, error) {
	for {
		c.mu.Lock()
		known, other := c.conns[address], c.dialling[address]
		c.mu.Unlock()
		if i := slices.IndexFunc(known, func(conn *http.ClientConn) bool { return conn.Reserve() == nil }); i >= 0 {
			return known[i], nil
		}
		if other == nil {
			if done, ok := c.claim(address, len(known)); ok {
				defer done()
				return c.dial(ctx, address, serverName)
			}
			continue
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// claim makes the caller the one who dials, unless another has begun or finished meanwhile.
func (c *Client) claim(address string, known int) (done func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dialling[address] != nil || len(c.conns[address]) > known {
		return nil, false
	}
	finished := make(chan struct{})
	c.dialling[address] = finished
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.dialling, address)
		close(finished)
	}, true
}

func (c *Client) dial(ctx context.Context, address, serverName string) (*http.ClientConn, error) {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := c.dialer.Dial(ctx, address, serverName)
		if secured, ok := conn.(*tls.Conn); ok && secured.ConnectionState().NegotiatedProtocol != ALPN {
			_ = conn.Close()
			return nil, fmt.Errorf("%w: the backend does not offer HTTP/2", dial.ErrHandshake)
		}
		return conn, err
	}
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	// No pings: net/http never stops their timer, which keeps a closed connection
	// and its buffers in memory. The dialer's TCP keep-alive finds a silent death.
	transport := &http.Transport{
		DialContext: connect, DialTLSContext: connect, Protocols: &protocols, DisableCompression: true,
		IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: http1.MaxHead,
	}
	conn, err := transport.NewClientConn(ctx, c.scheme(), "backend:0")
	if err != nil {
		return nil, err
	}
	if err := conn.Reserve(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	c.mu.Lock()
	c.conns[address] = append(slices.Clip(c.conns[address]), conn)
	c.mu.Unlock()
	conn.SetStateHook(func(conn *http.ClientConn) { c.tidy(address, conn) })
	return conn, nil
}

// tidy forgets a connection that has ended, and ends an unused one once the client is retired.
func (c *Client) tidy(address string, conn *http.ClientConn) {
	if conn.Err() == nil {
		if c.retired.Load() && conn.InFlight() == 0 {
			go conn.Close()
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns[address] = slices.DeleteFunc(slices.Clone(c.conns[address]), func(other *http.ClientConn) bool { return other == conn })
	if len(c.conns[address]) == 0 {
		delete(c.conns, address)
	}
}

// Retire closes each connection when its last stream has ended.
func (c *Client) Retire() {
	c.retired.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, conns := range c.conns {
		for _, conn := range conns {
			go c.tidy(address, conn)
		}
	}
}
