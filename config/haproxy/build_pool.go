package haproxy

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

const longestQueue = 1_000_000

// servesOthers reports whether a frontend other than the proxy itself can send it traffic.
func (p *proxy) servesOthers() bool {
	return slices.ContainsFunc(p.users, func(user *proxy) bool { return user != p })
}

// needsPool is false for a listen section that only serves pages or chooses other backends.
func (p *proxy) needsPool() bool {
	return !p.front || len(p.servers) > 0 || p.servesOthers() || slices.ContainsFunc(p.switches, func(s *backendSwitch) bool { return s.to == p })
}

func (p *proxy) buildPool() {
	ld, pool := p.loader, &p.pool
	ld.Config.Pools[p.name] = pool
	ld.Place(p.at, "pool", p.name)
	if p.stickKey != "" {
		pool.Balance, pool.Hash = config.ByHash, p.stickKey
	}
	p.buildTimeouts()
	p.buildRetry()
	p.buildBackends()
	if p.mode == config.ModeTCP {
		if i := slices.IndexFunc(p.content, func(r rule) bool { return !r.Stop }); i >= 0 && p.servesOthers() {
			ld.Errorf(p.content[i].at, "in TCP mode lb runs tcp-request rules only where the client connects; move this to the frontend")
		}
		return
	}
	pool.UnavailableStatus = http.StatusServiceUnavailable
	pool.KeepAlive = !p.closesServer && !p.neverReuses && !slices.ContainsFunc(p.users, func(user *proxy) bool { return user.closesServer })
	var request, response []rule
	// A listen section's rules have already run for its own clients.
	if !p.front || p.servesOthers() {
		var fromOthers config.Condition
		if len(p.binds) > 0 {
			fromOthers = config.Test("listener", "!=", p.name)
		}
		request = provided(fromOthers, p.sequence(p.requestRules(), p.redirects))
		response = provided(fromOthers, p.sequence(p.responseRules(), p.afterResponse))
		pool.ErrorPages, pool.Compress = p.pages.list(), p.compressed()
	}
	pool.Request = ld.placeRules(p.sequence(request, p.addressRules(), p.forwardedRules()), "pool", p.name, "request")
	pool.Response = ld.placeRules(response, "pool", p.name, "response")
}

func (p *proxy) buildTimeouts() {
	// A silent connection ends with whichever side's timeout comes first. Of several frontends, the most patient counts.
	var client time.Duration
	if clients := each(p.users, func(user *proxy) time.Duration { return user.timeouts["client"] }); len(clients) > 0 && slices.Min(clients) > 0 {
		client = slices.Max(clients)
	}
	t := &p.pool.Timeout
	t.Connect, t.Response, t.Drain = p.timeouts["connect"], p.timeouts["server"], p.loader.hardStop
	t.Stall, t.Tunnel = cmp.Or(t.Response, client), cmp.Or(p.timeouts["tunnel"], leastOf(t.Response, client))
	if slices.ContainsFunc(p.servers, func(s *server) bool { return s.backend.MaxConcurrent > 0 }) {
		p.pool.Queue.Size, p.pool.Queue.Timeout = longestQueue, cmp.Or(p.timeouts["queue"], t.Connect)
	}
}

func (p *proxy) buildRetry() {
	const mostSends = 100
	retry := &p.pool.Retry
	if p.keepsServer {
		retry.Attempts = 1
	}
	if p.persists && !p.redispatches && p.pool.Cookie != nil {
		p.loader.Errorf(p.at, "option persist is refused without option redispatch: lb moves the clients of a server that is down")
	}
	for _, user := range p.users {
		if p.mayNotRepeat = p.mayNotRepeat || user.mayNotRepeat; user.retryMethods != config.AllMethods {
			p.retryMethods = user.retryMethods
		}
	}
	resends := func(cause config.RetryCause) bool { return cause != config.RetryConnect }
	if p.mayNotRepeat || p.mode == config.ModeTCP {
		retry.On, retry.Statuses = slices.DeleteFunc(retry.On, resends), nil
	}
	if len(retry.Statuses) > 0 || slices.ContainsFunc(retry.On, resends) {
		retry.Sends, retry.Methods = min(retry.Attempts, mostSends), p.retryMethods
	}
}

func (p *proxy) buildBackends() {
	ld, pool := p.loader, &p.pool
	names, addresses := map[string]bool{}, map[string]int{}
	for _, s := range p.servers {
		b := s.backend
		b.Address, b.Check = p.addressOf(s), p.checkOf(s)
		if s.usesAgent {
			b.Agent = &s.agent
		}
		if pool.Cookie == nil {
			b.Cookie = ""
		}
		if i, seen := addresses[b.Address]; seen {
			p.merge(&pool.Backends[i], &b, s.at)
			continue
		}
		if names[b.Name] {
			b.Name += "-" + strconv.Itoa(len(pool.Backends)+1)
			ld.Notef(s.at, config.Differs, "another server has this name, so lb calls this one %s", b.Name)
		}
		names[b.Name], addresses[b.Address] = true, len(pool.Backends)
		ld.Place(s.at, "pool", p.name, "backends", len(pool.Backends))
		pool.Backends = append(pool.Backends, b)
	}
	if len(p.servers) == 0 {
		return
	}
	// The first server's check becomes the pool's, and the others keep theirs only where it differs.
	pool.Check = *pool.Backends[0].Check
	for i, b := range pool.Backends {
		if reflect.DeepEqual(*b.Check, pool.Check) {
			pool.Backends[i].Check = nil
		}
	}
	if !p.dynamicCookie && !slices.ContainsFunc(pool.Backends, func(b config.Backend) bool { return b.Cookie != "" }) {
		pool.Cookie = nil // HAProxy sets none for servers that have no value
	}
	p.buildTransport()
	p.buildTuning()
}

// merge folds a server into an earlier one with its address, since lb knows a backend by its address.
func (p *proxy) merge(into, b *config.Backend, at config.Position) {
	p.loader.Notef(at, config.Differs, "%s has this address too, so lb treats the two as one server with their weights added", into.Name)
	switch {
	case b.Disabled || b.Backup && !into.Backup:
	case into.Disabled || into.Backup && !b.Backup:
		*into = *b
	default:
		into.Weight += b.Weight
		if into.MaxAddresses > 0 {
			into.MaxAddresses += b.MaxAddresses
		}
		if into.MaxConcurrent += b.MaxConcurrent; b.MaxConcurrent == 0 || into.MaxConcurrent == b.MaxConcurrent {
			into.MaxConcurrent = 0
		}
	}
}

// addressOf gives a server with no port the one that its clients connect to.
func (p *proxy) addressOf(s *server) string {
	if strings.HasPrefix(s.address.host, "_") && !s.address.hasPort() {
		return "srv:" + s.address.host
	}
	if s.address.hasPort() {
		return s.address.withPort(0)
	}
	var ports []int
	for _, user := range p.users {
		for _, b := range user.binds {
			ports = append(ports, b.ports...)
		}
	}
	p.loader.afford(s.at, len(ports))
	if len(ports) > 0 && slices.Min(ports) != slices.Max(ports) {
		p.loader.Errorf(s.at, "a server with no port takes the client's, and clients come on several; give each port a backend")
	}
	return s.address.withPort(append(ports, cmp.Or(s.check.Port, 80))[0])
}

func (p *proxy) buildTransport() {
	first := p.servers[0].effectiveTransport()
	for _, s := range p.servers {
		if s.effectiveTransport() != first {
			p.loader.Errorf(s.at, "the servers of one backend must agree on ssl and its options, proto and send-proxy; %s differs from %s",
				s.backend.Name, p.servers[0].backend.Name)
		}
	}
	if p.pool.ProxyProtocol = first.proxy; first.http2 && p.mode == config.ModeHTTP {
		p.pool.Protocol = config.HTTP2
	}
	if first.ssl {
		p.pool.TLS = &first.tls
	}
}

func (s *server) effectiveTransport() transport {
	t := transport{ssl: s.ssl, http2: s.http2, proxy: s.proxy}
	if s.ssl {
		t.tls = s.backendTLS()
	}
	return t
}

// backendTLS follows HAProxy in checking the certificate's name only when the line gives one.
func (s *server) backendTLS() config.BackendTLS {
	tls := s.tls
	switch tls.ServerName = cmp.Or(tls.ServerName, s.verifyHost); {
	case !s.verify:
		tls.Verify, tls.CA = config.VerifyNone, ""
	case tls.ServerName == "" && tls.CA != "":
		tls.Verify = config.VerifyChain
	default:
		tls.Verify = config.VerifyFull
	}
	return tls
}

func (p *proxy) buildTuning() {
	pool, chosen := &p.pool, tuning{}
	for _, s := range p.servers {
		if s.tuning != p.servers[0].tuning {
			p.loader.Notef(s.at, config.Differs, "slowstart, on-marked-down, observe and resolvers apply to all the servers of a backend")
		}
		chosen.slowStart, chosen.cutWhenDown = max(chosen.slowStart, s.slowStart), chosen.cutWhenDown || s.cutWhenDown
		if s.resolvers != "" && chosen.resolvers == "" {
			chosen.resolvers, pool.DNS = s.resolvers, *p.loader.resolvers[s.resolvers]
			pool.DNS.Nameservers, pool.DNS.Family = slices.Clone(pool.DNS.Nameservers), s.family
		}
		if s.observes {
			pool.Breaker.Streak = s.errorLimit
		}
	}
	pool.SlowStart, pool.CutWhenDown = chosen.slowStart, chosen.cutWhenDown
}
