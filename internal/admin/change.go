package admin

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"lb/config"
)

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
	isDefault := cfg.Admin.Address == c.server.defaultAddress
	if isDefault && usesLocalPort(cfg, admin.Port()) {
		c.displace(admin)
		c.server.Log.Warn().Msgf("the config has another use for port %d, so the admin server takes a free one", admin.Port())
		admin = netip.AddrPortFrom(admin.Addr(), 0)
	}
	if c.next.adminAddress, err = c.bind(admin, isDefault || c.server.Successor && c.server.settings.Load() == nil); err != nil {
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
		if old.wanted == wanted && !slices.Contains(c.sockets, old) && !slices.Contains(c.displaced, old) {
			c.sockets = append(c.sockets, old)
			return inUse(wanted, old), nil
		}
	}
	c.displace(wanted)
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

// displace closes the old sockets that are in the way of an address.
func (c *Change) displace(address netip.AddrPort) {
	for _, old := range c.server.sockets {
		inTheWay := covers(old.address(), address) || covers(address, old.address())
		if inTheWay && !slices.Contains(c.sockets, old) && old.listener.Close() == nil {
			c.displaced = append(c.displaced, old)
		}
	}
}

// usesLocalPort reports whether a listener needs the port, or a backend is expected on it.
// In the place of a backend that has yet to start, the admin server would get the pool's clients.
func usesLocalPort(cfg *config.Config, port uint16) bool {
	var local []string
	for _, host := range []string{"", "0.0.0.0", "[::]", "127.0.0.1", "localhost"} {
		local = append(local, fmt.Sprint(host, ":", port))
	}
	isLocal := func(b config.Backend) bool { return slices.Contains(local, b.Address) }
	for _, pool := range cfg.Pools {
		if slices.ContainsFunc(pool.Backends, isLocal) || pool.Rollout != nil && slices.ContainsFunc(pool.Rollout.Backends, isLocal) {
			return true
		}
	}
	return slices.ContainsFunc(cfg.Listeners, func(l config.Listener) bool { return slices.Contains(local, l.Address) })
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
	s.announce(s.settings.Swap(&c.next), &c.next) // first, so that whoever sees lb healthy can also find its token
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
}

// Reclaim goes back to an admin address that was taken. It reports false while that still is.
func (s *Server) Reclaim() bool {
	i := slices.IndexFunc(s.sockets, func(old *socket) bool { return old.wanted.Port() != 0 && old.wanted.Port() != old.address().Port() })
	if i < 0 {
		return true
	}
	wanted := s.sockets[i].wanted
	listener, err := net.Listen("tcp", wanted.String())
	if err != nil {
		return false
	}
	c := &Change{server: s, next: *s.settings.Load(), sockets: slices.Clone(s.sockets)}
	if c.next.healthAddress == c.next.adminAddress {
		c.next.healthAddress = wanted
	}
	c.next.adminAddress, c.sockets[i] = wanted, &socket{wanted: wanted, listener: listener}
	c.Commit()
	return true
}
