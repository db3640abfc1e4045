package monitor

import (
	"cmp"
	"fmt"
	"strings"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/dial"
)

// Plan is a config whose certificates and tokens have been read.
type Plan struct {
	pools      map[string]*config.Pool
	watches    map[string]*config.Watch
	synthetics map[string]*config.Synthetic
	webhooks   []config.Webhook

	dials  map[*config.Probe]healthcheck.Dial
	visits map[*config.Synthetic]healthcheck.Dial
	tokens map[*config.Heartbeat]string
}

// Prepare does all that can fail in setting up the probes and monitors of cfg.
func Prepare(cfg *config.Config) (*Plan, error) {
	p := &Plan{
		pools: cfg.Pools, watches: cfg.Watches, synthetics: cfg.Synthetics, webhooks: cfg.Webhooks,
		dials: map[*config.Probe]healthcheck.Dial{}, visits: map[*config.Synthetic]healthcheck.Dial{}, tokens: map[*config.Heartbeat]string{},
	}
	dialers := map[string]*dial.Dialer{}
	for name, pool := range cfg.Pools {
		dialer, err := dial.New(pool)
		if err == nil {
			err = p.prepare(pool, dialer, pool.Heartbeat, checksOf(pool)...)
		}
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", name, err)
		}
		dialers[name] = dialer
	}
	for name, watch := range cfg.Watches {
		if err := p.prepare(&config.Pool{}, dial.Plain, watch.Heartbeat, watch.Check); err != nil {
			return nil, fmt.Errorf("watch %s: %w", name, err)
		}
	}
	for name, synthetic := range cfg.Synthetics {
		dialer, err := dial.Plain, error(nil)
		if synthetic.URL == "" {
			dialer = dialers[synthetic.Pool]
		} else if strings.HasPrefix(strings.ToLower(synthetic.URL), "https:") {
			dialer, err = dial.New(&config.Pool{TLS: cmp.Or(synthetic.TLS, new(config.Defaults[config.BackendTLS]()))})
		}
		if err != nil {
			return nil, fmt.Errorf("synthetic %s: %w", name, err)
		}
		p.visits[synthetic] = dialer.Dial
	}
	return p, nil
}

func checksOf(pool *config.Pool) []*config.Check {
	checks := []*config.Check{&pool.Check}
	if pool.Startup != nil {
		checks = append(checks, &pool.Startup.Check)
	}
	if pool.Liveness != nil {
		checks = append(checks, &pool.Liveness.Check)
	}
	for i := range pool.Backends {
		checks = append(checks, pool.Backends[i].Check)
	}
	if pool.Rollout != nil {
		for i := range pool.Rollout.Backends {
			checks = append(checks, pool.Rollout.Backends[i].Check)
		}
	}
	return checks
}

func (p *Plan) prepare(pool *config.Pool, traffic *dial.Dialer, heartbeat *config.Heartbeat, checks ...*config.Check) (err error) {
	if heartbeat != nil {
		if p.tokens[heartbeat], err = heartbeat.ReadToken(); err != nil {
			return fmt.Errorf("heartbeat token: %w", err)
		}
	}
	for _, check := range checks {
		if check == nil {
			continue
		}
		dialer, own := traffic, config.Pool{TLS: check.TLS, ProxyProtocol: pool.ProxyProtocol}
		if check.Plain {
			own.ProxyProtocol = ""
		}
		if check.Plain || check.TLS != nil {
			if dialer, err = dial.New(&own); err != nil {
				return fmt.Errorf("the TLS of a probe: %w", err)
			}
		}
		if dialer = dialer.Offering(); check.SpeaksHTTP2(pool.Protocol == config.HTTP2) {
			dialer = dialer.Offering("h2")
		}
		p.dials[&check.Probe] = dialer.Dial
	}
	return nil
}

// Spec returns the spec of one of the plan's checks, aimed at a backend.
func (p *Plan) Spec(b *Backend, check *config.Check) healthcheck.Spec {
	return healthcheck.Spec{
		Address: b.Address, Host: b.Host, ServerName: b.ServerName, Check: check, Dial: p.Dial(check),
		HTTP2: p.pools[b.Pool].Protocol == config.HTTP2, Env: []string{"LB_POOL=" + b.Pool, "LB_NAME=" + b.Name},
	}
}

// Dial returns the way in which one of the plan's checks connects.
func (p *Plan) Dial(check *config.Check) healthcheck.Dial { return p.dials[&check.Probe] }

func (p *Plan) watch(name string, w *config.Watch) setup {
	if w.Heartbeat != nil {
		beat := p.heartbeat(name, w.Heartbeat)
		beat.heal = w.Heal
		return beat
	}
	return setup{kind: kindWatch, name: name, heal: w.Heal, spec: healthcheck.Spec{
		Address: w.Address, Check: w.Check, Dial: p.dials[&w.Check.Probe], Env: []string{"LB_NAME=" + name},
	}}
}
