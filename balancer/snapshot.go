package balancer

import (
	"fmt"
	"io"

	"lb/config"
	"lb/internal/cache"
	"lb/internal/certs"
	"lb/internal/dial"
	"lb/internal/http2"
	"lb/internal/rules"
	"lb/pool"
)

// snapshot is a config in the form that requests use. It does not change once it runs.
type snapshot struct {
	fronts []*frontend
	ports  []*port // in the same order
	pools  map[string]*upstream

	rules      *rules.Table
	ruledPools []*upstream // as the rules number them

	cache      *cache.Cache // nil unless a route caches
	compresses bool
}

// frontend is a listener's part of a snapshot.
type frontend struct {
	*config.Listener
	snapshot       *snapshot
	router         *rules.Router
	pool           *upstream
	certs          *certs.Server
	namesakes      []*port
	setsForwarding bool
}

// upstream is a pool's part of a snapshot.
type upstream struct {
	*config.Pool
	name      string
	members   *pool.Pool
	transport *transport
	reuses    bool
}

// transport is the way to reach a pool. Idle connections last as long as it does.
type transport struct {
	dialer *dial.Dialer
	http2  *http2.Client
}

// Check reports what would keep cfg from running, short of binding its addresses.
func Check(cfg *config.Config) error {
	s, err := compile(cfg, &snapshot{}, nil)
	if err == nil {
		s.retire(&snapshot{})
	}
	return err
}

func compile(cfg *config.Config, old *snapshot, openLog func(*config.AccessLog) (io.Writer, error)) (*snapshot, error) {
	s := &snapshot{pools: map[string]*upstream{}, compresses: compresses(cfg)}
	for name, settings := range cfg.Pools {
		u := &upstream{Pool: settings, name: name}
		u.reuses = settings.KeepAlive && settings.ProxyProtocol == config.ProxyOff && settings.Protocol == config.HTTP1
		var err error
		if u.transport, err = newTransport(settings, old.pools[name]); err != nil {
			return nil, fmt.Errorf("pool %s: %w", name, err)
		}
		s.pools[name] = u
	}
	for i := range cfg.Listeners {
		front, err := s.newFrontend(&cfg.Listeners[i])
		if err != nil {
			return nil, fmt.Errorf("listener %s: %w", cfg.Listeners[i].Name, err)
		}
		s.fronts = append(s.fronts, front)
	}
	return s, s.compileRules(cfg, old, openLog)
}

func (s *snapshot) newFrontend(cfg *config.Listener) (front *frontend, err error) {
	front = &frontend{Listener: cfg, snapshot: s, pool: s.pools[cfg.Pool], setsForwarding: cfg.Forwarded == config.ForwardedSet}
	switch {
	case cfg.TLS == nil:
	case cfg.Mode == config.ModeTCP:
		front.certs, err = certs.NewServer(cfg.TLS)
	case cfg.TLS.HTTP2:
		front.certs, err = certs.NewServer(cfg.TLS, http2.ALPN, "http/1.1")
	default:
		front.certs, err = certs.NewServer(cfg.TLS, "http/1.1")
	}
	return front, err
}

// newTransport keeps the old transport, and with it the idle connections, if
// nothing can have changed. TLS files may have.
func newTransport(cfg *config.Pool, old *upstream) (*transport, error) {
	if old != nil && cfg.TLS == nil && old.TLS == nil && old.Protocol == cfg.Protocol && old.ProxyProtocol == cfg.ProxyProtocol {
		return old.transport, nil
	}
	dialer, err := dial.New(cfg)
	if err != nil {
		return nil, err
	}
	t := &transport{dialer: dialer}
	if cfg.Protocol == config.HTTP2 {
		t.http2 = http2.NewClient(dialer)
	}
	return t, nil
}

// retire lets go of what s has and its successor does not.
func (s *snapshot) retire(successor *snapshot) {
	for name, u := range s.pools {
		if heir := successor.pools[name]; u.transport.http2 != nil && (heir == nil || heir.transport != u.transport) {
			u.transport.http2.Retire()
		}
	}
}
