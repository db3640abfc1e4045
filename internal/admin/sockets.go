package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"lb/config"
)

const (
	maxHead        = 64 << 10 // browsers send localhost's cookies to every port
	maxBody        = 64 << 10
	maxConnections = 1024
	ioTimeout      = 10 * time.Second
	idleTimeout    = 75 * time.Second
	acceptPause    = 50 * time.Millisecond
)

// socket is one listening address. A reload keeps it if it is still wanted.
type socket struct {
	wanted   netip.AddrPort // as configured; the port may be 0
	listener net.Listener
	server   *fasthttp.Server // nil until it is served
}

func (s *socket) address() netip.AddrPort { return addrPort(s.listener.Addr()) }

func addrPort(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

// covers reports whether a socket on outer receives the connections made to inner.
func covers(outer, inner netip.AddrPort) bool {
	return outer.Port() != 0 && outer.Port() == inner.Port() &&
		(outer.Addr().IsUnspecified() || outer.Addr() == inner.Addr())
}

func resolve(address string) (netip.AddrPort, error) {
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if tcp.IP == nil {
		tcp.IP = net.IPv4zero
	}
	return addrPort(tcp), nil
}

// Change is a config whose addresses are bound but not yet served.
type Change struct {
	server  *Server
	next    settings
	sockets []*socket
	// displaced were closed because a new address needs their port.
	displaced []*socket
}

// Prepare binds what cfg needs. Commit or Abort must follow, before the next Prepare.
func (s *Server) Prepare(cfg *config.Config) (*Change, error) {
	c := &Change{server: s, next: settings{health: cfg.Health}}
	if err := c.prepare(cfg); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

func (c *Change) prepare(cfg *config.Config) (err error) {
	if c.next.token, err = cfg.Admin.ReadToken(); err != nil {
		return fmt.Errorf("admin token: %w", err)
	}
	admin, err := resolve(cfg.Admin.Address)
	if err != nil {
		return fmt.Errorf("admin address: %w", err)
	}
	if !admin.Addr().IsLoopback() && c.next.token == "" {
		return fmt.Errorf("admin address %s is not on loopback, so [admin] needs a token or a token_file", cfg.Admin.Address)
	}
	ownAddress := cfg.Health.Enabled && cfg.Health.Address != ""
	if ownAddress {
		health, err := resolve(cfg.Health.Address)
		if err == nil && !covers(admin, health) {
			health, err = c.bind(health, false)
		}
		if err != nil {
			return fmt.Errorf("health address: %w", err)
		}
		c.next.healthAddress = health
		if len(c.sockets) > 0 && covers(health, admin) {
			c.next.adminAddress = admin
			return nil
		}
	}
	if c.next.adminAddress, err = c.bind(admin, cfg.Admin.Address == c.server.defaultAddress); err != nil {
		return fmt.Errorf("admin address: %w", err)
	}
	if !ownAddress {
		c.next.healthAddress = c.next.adminAddress
	}
	return nil
}

// bind returns the address in use for wanted. If mayMove, any free port will do.
func (c *Change) bind(wanted netip.AddrPort, mayMove bool) (netip.AddrPort, error) {
	for _, old := range c.server.sockets {
		switch {
		case slices.Contains(c.sockets, old):
		case old.wanted == wanted:
			c.sockets = append(c.sockets, old)
			return inUse(wanted, old), nil
		case covers(old.address(), wanted) || covers(wanted, old.address()):
			_ = old.listener.Close()
			c.displaced = append(c.displaced, old)
		}
	}
	listener, err := net.Listen("tcp", wanted.String())
	if err != nil && mayMove {
		if listener, err = net.Listen("tcp", netip.AddrPortFrom(wanted.Addr(), 0).String()); err == nil {
			c.server.Log.Warn().Msgf("the admin address %s is taken; using %s instead", wanted, listener.Addr())
		}
	}
	if err != nil {
		return wanted, err
	}
	bound := &socket{wanted: wanted, listener: listener}
	c.sockets = append(c.sockets, bound)
	return inUse(wanted, bound), nil
}

func inUse(wanted netip.AddrPort, s *socket) netip.AddrPort {
	return netip.AddrPortFrom(wanted.Addr(), s.address().Port())
}

// Abort leaves the server as it was before Prepare.
func (c *Change) Abort() {
	for _, bound := range c.sockets {
		if bound.server == nil {
			_ = bound.listener.Close()
		}
	}
	for _, old := range c.displaced {
		go old.retire()
		listener, err := net.Listen("tcp", old.address().String())
		c.server.sockets = slices.DeleteFunc(c.server.sockets, func(s *socket) bool { return s == old })
		if err != nil {
			c.server.Log.Error().Err(err).Msg("the admin server lost an address")
			continue
		}
		again := &socket{wanted: old.wanted, listener: listener}
		c.server.serve(again)
		c.server.sockets = append(c.server.sockets, again)
	}
}

// Commit serves the new config and closes the addresses that it dropped.
func (c *Change) Commit() {
	s := c.server
	before := s.settings.Swap(&c.next)
	for _, bound := range c.sockets {
		if bound.server == nil {
			s.serve(bound)
		}
	}
	for _, old := range s.sockets {
		if !slices.Contains(c.sockets, old) {
			_ = old.listener.Close()
			go old.retire() // it may be carrying the request for this reload
		}
	}
	s.sockets = c.sockets
	s.announce(before, &c.next)
}

func (s *Server) serve(bound *socket) {
	bound.server = &fasthttp.Server{
		Handler: s.handle, Logger: debugLogger{s.Log},
		ReadBufferSize: maxHead, MaxRequestBodySize: maxBody, Concurrency: maxConnections,
		ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: idleTimeout,
		ReduceMemoryUsage: true, CloseOnShutdown: true, NoDefaultServerHeader: true,
		SecureErrorLogMessage: true, DisablePreParseMultipartForm: true,
	}
	go func() { _ = bound.server.Serve(patientListener{bound.listener}) }()
}

// retire closes the socket and gives the requests in progress a moment to end.
func (s *socket) retire() {
	_ = s.listener.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.server.ShutdownWithContext(ctx)
}

// patientListener outlasts a shortage of descriptors, which would end fasthttp's Serve.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(acceptPause)
	}
}
