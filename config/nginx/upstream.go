package nginx

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"lb/config"
)

// upstream is an upstream block, or the address in a proxy_pass.
type upstream struct {
	*statement
	title  string
	stream bool
	// pool has the settings that the block itself gives.
	pool     config.Pool
	servers  []*statement
	indexOf  map[string]int
	hash     *statement
	resolves bool
	probe    config.Probe
	// uses names the pools made from it: one for each way in which locations use it.
	uses map[string]string
}

func upstreamKeywords() []keyword {
	const otherShares = "a key stays with one backend, but not with the one that nginx would choose"
	balance := func(way config.Balance) func(*upstream, *statement) {
		return func(u *upstream, _ *statement) { u.pool.Balance = way }
	}
	byKey := func(u *upstream, st *statement) { u.pool.Balance, u.hash = config.ByHash, st }
	return []keyword{
		{names: "upstream", in: inHTTP | inStream, args: one, block: true, opens: inUpstream, declare: (*namespace).declareUpstream},
		{names: "server", in: inUpstream, args: oneOrMore, upstream: (*upstream).addServer},
		{names: "least_conn", in: inUpstream, upstream: balance(config.LeastConn)},
		{names: "random", in: inUpstream, args: arity{0, 2}, note: "`random two` weighs all backends, as `least_conn` does",
			upstream: func(u *upstream, st *statement) {
				if u.pool.Balance = config.Random; len(st.args) > 0 {
					u.pool.Balance = config.LeastConn
					st.differs("lb takes the least busy of all backends, not of two")
				}
			}},
		{names: "ip_hash", class: differs, note: otherShares, in: inUpstream, upstream: byKey},
		{names: "hash", class: differs, note: otherShares, in: inUpstream, args: oneOrTwo, upstream: byKey},
		{names: "sticky", class: differs, note: "the cookie's values are lb's own, so each client is assigned once more",
			in: inUpstream, args: anyNumber, upstream: (*upstream).sticky},
		{names: "queue", in: inUpstream, args: oneOrTwo, upstream: func(u *upstream, st *statement) {
			u.pool.Queue.Size, u.pool.Queue.Timeout = st.count(st.args[0]), time.Minute
			st.parameters(st.args[1:], parameters{"timeout": func(v string) { u.pool.Queue.Timeout = st.duration(v) }})
		}},
		{names: "resolver", in: inUpstream, args: oneOrMore, upstream: func(u *upstream, st *statement) { readResolver(&u.pool.DNS, st) }},
		{names: "check", in: inUpstream, args: anyNumber, upstream: (*upstream).check},
		{names: "check_http_send", in: inUpstream, args: one, upstream: (*upstream).checkRequest},
		{names: "check_http_expect_alive", in: inUpstream, args: oneOrMore, upstream: (*upstream).checkStatuses},
		{names: "health_check", in: inLocation | inStreamServer, args: anyNumber, note: "NGINX Plus's, without `match`"},
		{names: "keepalive keepalive_requests keepalive_time keepalive_timeout", class: noBearing, in: inUpstream, args: oneOrTwo,
			note: "lb reuses connections to backends, and closes each before the backend would"},
		{names: "least_time fair ntlm state", class: refused, note: "lb has no such method; use least_conn"},
	}
}

// newUpstream has no probes and no ejection but max_fails, like nginx.
func newUpstream(st *statement, title string, stream bool) *upstream {
	u := &upstream{statement: st, title: title, stream: stream, pool: config.Defaults[config.Pool](), indexOf: map[string]int{}, uses: map[string]string{}}
	u.pool.Balance, u.pool.Hold, u.pool.Check.Enabled = config.RoundRobin, 0, false
	u.pool.Breaker.Streak, u.pool.Breaker.Outliers, u.pool.Breaker.MaxEjected = 0, false, 100
	u.pool.UnavailableStatus = http.StatusBadGateway
	u.probe = u.pool.Check.Probe
	u.probe.Path, u.probe.HTTPVersion = "/", config.ProbeHTTP10
	return u
}

func (n *namespace) declareUpstream(block *statement) {
	u := newUpstream(block, block.args[0], n.stream)
	if n.upstreams[strings.ToLower(u.title)] != nil {
		block.failf("%q is defined twice", u.title)
	}
	n.upstreams[strings.ToLower(u.title)] = u
	for _, st := range block.block {
		if st.row.upstream != nil {
			st.row.upstream(u, st)
		}
	}
	if !has(block.block, "queue") && slices.ContainsFunc(u.pool.Backends, func(b config.Backend) bool { return b.MaxConcurrent > 0 }) {
		u.pool.Queue.Size = 0
	}
	if u.pool.Check.Type == config.ProbeHTTP {
		u.probe.Port, u.probe.Plain = u.pool.Check.Port, true
		u.pool.Check.Probe = u.probe
	}
	if len(u.servers) == 0 && !n.incomplete {
		block.failf("it has no server")
	}
}

// splitPort splits nginx's "host", "host:port" or "[::1]".
func splitPort(address, defaultPort string) (host, port string) {
	if i := strings.LastIndexByte(address, ':'); i >= 0 && !strings.HasSuffix(address, "]") {
		return address[:i], address[i+1:]
	}
	return address, defaultPort
}

func (st *statement) backend(address, defaultPort string) config.Backend {
	if !strings.HasPrefix(address, "unix:") && !strings.Contains(address, "://") {
		host, port := splitPort(address, defaultPort)
		address = strings.TrimSuffix(host+":"+port, ":")
	}
	b := config.Defaults[config.Backend]()
	var err error
	if b.Address, err = config.BackendAddress(address); err != nil {
		st.failf("%v", err)
	}
	return b
}

func (u *upstream) addServer(st *statement) {
	defaultPort := "80"
	if u.stream {
		defaultPort = ""
	}
	b := st.backend(st.args[0], defaultPort)
	b.MaxFails = 1
	st.parameters(st.args[1:], parameters{
		"weight":       func(v string) { b.Weight = st.number(v, 1, 65535) },
		"max_fails":    func(v string) { b.MaxFails = st.count(v) },
		"fail_timeout": func(v string) { b.FailTimeout = st.duration(v) },
		"slow_start":   func(v string) { u.pool.SlowStart = st.duration(v) },
		"backup":       func(string) { b.Backup = true },
		"down":         func(string) { b.Disabled = true },
		"drain":        func(string) { b.Weight = 0 },
		"resolve":      func(string) { u.resolves = true },
		"route":        func(v string) { b.Cookie = v },
		"max_conns":    func(v string) { b.MaxConcurrent = st.count(v) },
		"service": func(v string) {
			if !strings.HasPrefix(v, "_") {
				v = "_" + v + "._tcp"
			}
			b.Address = "srv:" + v + "." + st.args[0]
		},
	})
	if b.FailTimeout == 0 {
		b.MaxFails, b.FailTimeout = 0, config.Defaults[config.Backend]().FailTimeout
	}
	i, repeated := u.indexOf[b.Address]
	switch {
	case !repeated:
		u.indexOf[b.Address] = len(u.servers)
		u.pool.Backends, u.servers = append(u.pool.Backends, b), append(u.servers, st)
	case b.Disabled || b.Backup && !u.pool.Backends[i].Disabled:
		st.differs("%s is listed twice; lb keeps the first", b.Address)
	case u.pool.Backends[i].Disabled || u.pool.Backends[i].Backup:
		u.pool.Backends[i] = b
	default:
		u.pool.Backends[i].Weight += b.Weight
		st.differs("%s is listed twice; lb adds up its weights", b.Address)
	}
}

// sticky reads nginx's `sticky cookie NAME ...` and the older module's `sticky [name=NAME] ...`.
func (u *upstream) sticky(st *statement) {
	cookie, args := config.StickyCookie{Name: "route", Mode: config.CookieInsert}, st.args
	attributes := map[string]string{"Path": "Path=/"}
	if st.arg(0) == "cookie" && len(args) > 1 {
		cookie.Name, args = args[1], args[2:]
		clear(attributes)
	}
	attribute := func(name string) func(string) {
		return func(v string) { attributes[name] = strings.TrimSuffix(name+"="+v, "=") }
	}
	st.parameters(args, parameters{
		"name": func(v string) { cookie.Name = v }, "hash": nil,
		"domain": attribute("Domain"), "path": attribute("Path"), "samesite": attribute("SameSite"),
		"httponly": attribute("HttpOnly"), "secure": attribute("Secure"),
		"expires": func(v string) {
			attribute("Max-Age")(fmt.Sprint(int(st.duration(strings.Replace(v, "max", "10y", 1)).Seconds())))
		},
	})
	var parts []string
	for _, name := range sortedKeys(attributes) {
		parts = append(parts, attributes[name])
	}
	cookie.Attributes = strings.Join(parts, "; ")
	u.pool.Cookie = &cookie
}

func readResolver(dns *config.DNS, st *statement) {
	dns.Nameservers = nil
	for _, arg := range st.args {
		if !strings.Contains(arg, "=") {
			host, port := splitPort(arg, "53")
			dns.Nameservers = append(dns.Nameservers, host+":"+port)
			continue
		}
		without := func(other config.Family) func(string) {
			return func(v string) { dns.Family = cmp.Or(map[string]config.Family{"off": other}[v], dns.Family) }
		}
		st.parameters([]string{arg}, parameters{
			"valid": func(v string) { dns.Refresh = max(st.duration(v), time.Second) },
			"ipv6":  without(config.OnlyIPv4), "ipv4": without(config.OnlyIPv6), "status_zone": nil,
		})
	}
}
