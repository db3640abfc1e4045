package nginx

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"lb/config"
)

// listen is a listen directive.
type listen struct {
	*statement
	address   string
	isDefault bool
	socketFlags
}

// socketFlags hold for every server on an address once one of them asks.
type socketFlags struct{ tls, http2, proxy, dualStack bool }

func (v *server) readListens() {
	statements := named(v.scope.block, "listen")
	if len(statements) == 0 {
		if v.stream {
			v.scope.failf("it has no listen")
		}
		statements = []*statement{{loader: v.loader, at: v.scope.at, name: "listen", args: []string{"80"}}}
	}
	for _, st := range statements {
		l := listen{statement: st, address: st.listenAddress(), socketFlags: socketFlags{tls: v.site.allTLS, http2: v.site.http2}}
		set := func(flag *bool) func(string) { return func(string) { *flag = true } }
		tuning := func(string) { st.ignored("lb tunes its sockets itself") }
		st.parameters(st.args[1:], parameters{
			"default_server": set(&l.isDefault), "default": set(&l.isDefault), "ssl": set(&l.tls), "http2": set(&l.http2),
			"proxy_protocol": set(&l.proxy), "reuseport": nil, "bind": nil, "spdy": nil,
			"ipv6only": func(v string) { l.dualStack = v == "off" },
			"backlog":  tuning, "deferred": tuning, "rcvbuf": tuning, "sndbuf": tuning, "so_keepalive": tuning, "fastopen": tuning,
			"accept_filter": tuning,
			"udp":           func(string) { st.failf("udp is refused: lb balances only TCP and HTTP") },
			"quic":          func(string) { st.differs("lb has no HTTP/3, so it leaves this line out and clients use TCP") },
		})
		if !slices.Contains(st.args, "quic") {
			v.listens = append(v.listens, l)
		}
	}
}

// listenAddress reads nginx's forms, in which a bare port is every IPv4 interface.
func (st *statement) listenAddress() string {
	address := st.args[0]
	if strings.Trim(address, "0123456789") == "" {
		address = "*:" + address
	}
	if !strings.HasPrefix(address, "unix:") {
		host, port := splitPort(address, "80")
		address = cmp.Or(map[string]string{"*": "0.0.0.0", "": "0.0.0.0"}[host], host) + ":" + port
	}
	address, err := config.ListenAddress(address)
	if err != nil {
		st.failf("%v", err)
	}
	return address
}

// portInURL is what follows the host in a URL of this server.
func (v *server) portInURL() config.Template {
	usual, other := false, false
	for _, l := range v.listens {
		_, port, err := net.SplitHostPort(l.address)
		if err != nil || port == "80" && !l.tls || port == "443" {
			usual = true
		} else {
			other = true
		}
	}
	switch {
	case !other:
		return ""
	case !usual:
		return ":{local_port}"
	}
	return "{map." + config.Template(store(v.loader, &v.Config.Maps, "port_in_url", &config.Map{
		From: "{local_port}", Values: map[string]config.Template{"80": "", "443": ""}, Default: "{local_port|prefix(':')}",
	})) + "}"
}

// socket is an address and the servers that listen on it.
type socket struct {
	listen
	servers  []*server
	fallback *server
	// within are the single addresses that this wildcard's socket accepts for.
	within []*socket
	// twin is the wildcard of the other family on the same port.
	twin *socket
}

func sockets(servers []*server) []*socket {
	var all []*socket
	byAddress := map[string]*socket{}
	for _, v := range servers {
		for _, l := range v.listens {
			k := byAddress[l.address]
			switch {
			case k == nil:
				k = &socket{listen: l, fallback: v}
				byAddress[l.address], all = k, append(all, k)
			case k.servers[len(k.servers)-1] == v:
				l.failf("this server has %s already", l.address)
			case l.isDefault && k.isDefault:
				l.failf("%s has a default server already", l.address)
			case l.isDefault:
				k.fallback, k.isDefault = v, true
			}
			k.servers = append(k.servers, v)
			k.socketFlags = socketFlags{k.tls || l.tls, k.http2 || l.http2, k.proxy || l.proxy, k.dualStack || l.dualStack}
		}
	}
	// A port cannot be bound both on one address and on all, so nginx tells them apart after accepting.
	return slices.DeleteFunc(all, func(k *socket) bool {
		host, port, _ := net.SplitHostPort(k.address)
		wildcard := byAddress["0.0.0.0:"+port]
		if strings.Contains(host, ":") {
			wildcard = byAddress["[::]:"+port]
		}
		if wildcard == k {
			k.twin = byAddress[map[string]string{"0.0.0.0": "[::]:", "::": "0.0.0.0:"}[host]+port]
		}
		if wildcard == nil || wildcard == k {
			return false
		}
		if k.socketFlags != wildcard.socketFlags || k.fallback.stream {
			k.failf("%s shares its port with %s, so lb needs the same parameters on both", k.address, wildcard.address)
		}
		wildcard.within = append(wildcard.within, k)
		return true
	})
}

// sameAs says that two sockets can share one set of routes.
func (k *socket) sameAs(other *socket) bool {
	return slices.Equal(k.servers, other.servers) && k.fallback == other.fallback && len(k.within)+len(other.within) == 0
}

// listen adds the listeners, and then each server's routes wherever it is tried.
func (n *namespace) listen(servers []*server) {
	routes := map[*server][]route{}
	for _, v := range servers {
		if n.stream {
			routes[v] = v.relay()
		} else {
			routes[v] = v.routes()
		}
	}
	var groups []*socket
	names, groupsOf := map[*socket]string{}, map[*server][]*socket{}
	for _, k := range sockets(servers) {
		listener := k.listener()
		if k.twin != nil && k.sameAs(k.twin) && k.socketFlags == k.twin.socketFlags {
			port, isIPv4 := strings.CutPrefix(k.address, "0.0.0.0")
			if !isIPv4 {
				continue
			}
			listener.Address = port // this one serves both, and also works on a machine without IPv6
		}
		alike := groupsOf[k.fallback]
		if i := slices.IndexFunc(alike, k.sameAs); i >= 0 {
			names[k] = names[alike[i]]
		} else {
			names[k], groups, groupsOf[k.fallback] = listener.Address, append(groups, k), append(alike, k)
		}
		listener.Name = names[k]
		n.Place(k.at, "listener", len(n.Config.Listeners))
		n.Config.Listeners = append(n.Config.Listeners, listener)
	}
	for _, k := range groups {
		var on config.Names
		if len(groups) > 1 || n.stream {
			on = config.Names{names[k]}
		}
		logs := k.fallback.site.accessLogs()
		for _, single := range k.within {
			host, _, _ := net.SplitHostPort(single.address)
			n.addRoutes(single, routes, on, config.Test("local", "in", strings.Replace(host, "localhost", "127.0.0.1", 1)), logs)
		}
		n.addRoutes(k, routes, on, "", logs)
	}
}

func (n *namespace) addRoutes(k *socket, routes map[*server][]route, on config.Names, when config.Condition, listenerLogs config.AccessLogs) {
	for _, c := range k.claims() {
		for _, r := range routes[c.server] {
			if !n.spend(r.at, 1+len(c.hosts)+len(r.Request)+len(r.Response)) {
				return
			}
			// The location's pattern comes last, since $1 is a group of the last one tried.
			r.Listeners, r.Host, r.When = on, c.hosts, config.All(when, c.when, r.When)
			r.AccessLogs = overriding(r.AccessLogs, listenerLogs)
			n.Place(r.at, "route", len(n.Config.Routes))
			n.Config.Routes = append(n.Config.Routes, r.Route)
		}
	}
}
