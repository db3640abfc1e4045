package config

import (
	"strconv"
	"strings"
)

func (c *Config) validate(r report) {
	if len(c.Listeners) == 0 {
		r.errorf("listener", "the config has none; lb needs an address to listen on")
	}
	taken := map[string]bool{}
	for i, l := range c.Listeners {
		if taken[l.Address] && l.Address != "" && !strings.HasSuffix(l.Address, ":0") {
			r.at("listener", strconv.Itoa(i)).errorf("address", "another listener has %s", l.Address)
		}
		taken[l.Address] = true
	}
	c.validatePoolRules(r)
	byListener := c.RoutesByListener()
	c.validateRoutes(r, byListener)
	if !r.syntaxOnly { // without its variables, a config's addresses are not the real ones
		c.refuseLoops(r, byListener)
	}
}

func (l *Listener) validate(r report) {
	r.listenAddress("address", &l.Address)
	if l.Name == "" {
		l.Name = l.Address
	}
	r.pool("pool", l.Pool)
	if _, local := UnixPath(l.Address); l.ProxyProtocol && !local && len(l.TrustedProxies) == 0 {
		r.errorf("proxy_protocol", "list the senders in trusted_proxies; anyone else could claim any address")
	}
	l.validateRules(r)
}

func (b *Backend) fromString(address string) { b.Address = address }

func (b *Backend) validate(r report) { r.backendAddress("address", &b.Address) }

// pool checks that a name, if given, is that of a pool.
func (r report) pool(key, name string) {
	if name != "" && !r.draft.refused["pool"] {
		named(r, key, "pool", name, r.config.Pools)
	}
}

// listenAddress checks and normalises an address to listen on.
func (r report) listenAddress(key string, address *string) { r.address(key, address, ListenAddress) }

// backendAddress checks and normalises an address to connect to.
func (r report) backendAddress(key string, address *string) { r.address(key, address, BackendAddress) }

func (r report) address(key string, address *string, parse func(string) (string, error)) {
	clean, err := parse(*address)
	if err != nil {
		r.errorf(key, "%v", err)
		return
	}
	if path, ok := UnixPath(clean); ok && !strings.HasPrefix(path, "@") { // @ starts an abstract name
		clean = unixPrefix + r.draft.Path(path)
	}
	*address = clean
}
