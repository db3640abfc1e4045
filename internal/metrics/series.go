package metrics

import (
	"lb/internal/status"
)

func (s scrape) process(now *status.Status) {
	s.with("version", now.Version).gauge("build_info", "Always 1.", 1)
	s.flag("ready", "Whether lb's own readiness check passes.", now.Unready == "")
	s.flag("config_ok", "Whether the latest reload was accepted.", now.Config.Error == "")
	s.gauge("config_loaded_timestamp_seconds", "When the running config was loaded.", float64(now.Config.Loaded.Unix()))
	const reloads = "Reloads, by result."
	s.with("result", "ok").counter("reloads_total", reloads, now.Config.Reloads)
	s.with("result", "refused").counter("reloads_total", reloads, now.Config.FailedReloads)
	s.counter("log_lines_dropped_total", "Log lines lost because their output was slow or gone.", now.DroppedLogLines)
}

var statusClasses = [len(status.Responses{})]string{"none", "1xx", "2xx", "3xx", "4xx", "5xx"}

func (s scrape) traffic(traffic *status.Traffic) {
	for name, l := range listenersByName(traffic.Listeners) {
		s := s.with("listener", name)
		s.gauge("connections", "Open client connections.", float64(l.Connections))
		s.counter("connections_total", "Client connections accepted.", l.Accepted)
		s.gauge("requests_active", "Requests and tunnels in progress.", float64(l.Active))
		for class, count := range l.Responses {
			s.with("code", statusClasses[class]).counter("requests_total", "Finished requests, by status class.", count)
		}
		s.counter("requests_shed_total", "Requests refused for overload.", l.Shed)
		s.counter("received_bytes_total", "Bytes read from clients.", l.BytesIn)
		s.counter("sent_bytes_total", "Bytes written to clients.", l.BytesOut)
		s.histogram("request_duration_seconds", "Time that requests took, as clients see it.", &l.Latency)
	}
	for _, r := range traffic.Routes {
		s := s.with("route", r.Name)
		s.gauge("route_requests_active", "Requests that count against the route's max_concurrent.", float64(r.Active))
		s.counter("route_shed_total", "Requests refused by the route's max_concurrent.", r.Shed)
		s.counter("route_limited_total", "Requests refused by a rate limit.", r.Limited)
	}
	if c := traffic.Cache; c != nil {
		s.gauge("cache_entries", "Responses in the cache.", float64(c.Entries))
		s.gauge("cache_bytes", "Size of the responses in the cache.", float64(c.Bytes))
		for result, count := range map[string]uint64{"hit": c.Hits, "miss": c.Misses, "stale": c.Stale} {
			s.with("result", result).counter("cache_requests_total", "Cache look-ups, by result.", count)
		}
	}
}

// listenersByName adds up the addresses that share a name.
func listenersByName(listeners []status.Listener) map[string]*status.Listener {
	sums := map[string]*status.Listener{}
	for _, l := range listeners {
		entry(sums, l.Name).Add(&l)
	}
	return sums
}

func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

func (s scrape) pool(p *status.Pool) {
	s = s.with("pool", p.Name)
	s.gauge("pool_backends_eligible", "Backends that may get a new request.", float64(p.Eligible))
	s.gauge("pool_requests_active", "Attempts in progress.", float64(p.Active))
	s.gauge("pool_requests_queued", "Requests that wait for capacity or for a backend to come up.", float64(p.Queued))
	s.gauge("pool_names_unresolved", "Backend names whose latest DNS look-up failed.", float64(len(p.Unresolved)))
	s.counter("pool_retries_total", "Attempts after a request's first.", p.Retries)
	s.counter("pool_retries_denied_total", "Retries that the budget did not allow.", p.RetriesDenied)
	s.counter("pool_shed_total", "Requests refused because the queue was full or too slow.", p.Shed)
	s.counter("pool_unserved_total", "Requests that found no backend.", p.Unserved)
	s.histogram("pool_response_duration_seconds", "Time from the end of a request to the backend's response head.", &p.Latency)
	s.backends(p)
	if r := p.Rollout; r != nil {
		s.gauge("rollout_percent", "Share of the traffic that goes to the new backends.", float64(r.Percent))
		for _, phase := range status.Phases {
			s.with("phase", string(phase)).flag("rollout_phase", "1 for the rollout's phase.", r.Phase == phase)
		}
	}
}

// group is all the addresses under one configured name.
type group struct {
	status.Counters
	eligible, active int
	states           map[status.State]int
}

func (s scrape) backends(p *status.Pool) {
	groups := make(map[string]*group, len(p.Backends))
	for name, departed := range p.Departed {
		entry(groups, name).Add(&departed)
	}
	for i := range p.Backends {
		b := &p.Backends[i]
		g := entry(groups, b.MetricName())
		g.Add(&b.Counters)
		g.active += b.Active
		if b.Eligible {
			g.eligible++
		}
		if g.states == nil {
			g.states = map[status.State]int{}
		}
		g.states[b.State]++
	}
	for name, g := range groups {
		s := s.with("backend", name)
		s.gauge("backend_up", "Addresses of the backend that may get a new request.", float64(g.eligible))
		for state, count := range g.states {
			s.with("state", string(state)).gauge("backend_state", "Addresses of the backend in a state. Empty states are left out.", float64(count))
		}
		s.gauge("backend_requests_active", "Attempts in progress.", float64(g.active))
		s.counter("backend_requests_total", "Attempts sent to the backend.", g.Requests)
		s.counter("backend_failures_total", "Attempts that failed by the backend's fault.", g.Failures)
		s.counter("backend_ejections_total", "Times that the backend was taken out because of its traffic.", g.Ejections)
		const probes = "Health probes, by result."
		s.with("result", "pass").counter("backend_probes_total", probes, g.ProbesPassed)
		s.with("result", "fail").counter("backend_probes_total", probes, g.ProbesFailed)
		s.summary("backend_response_duration_seconds", "Time from the end of a request to the response head.", &g.Latency)
	}
}

func (s scrape) monitors(monitors []status.Monitor) {
	type key struct{ name, kind, pool string }
	type tally struct {
		down  int
		heals uint64
	}
	tallies := map[key]*tally{}
	for _, m := range monitors {
		t := entry(tallies, key{m.Name, m.Kind, m.Pool})
		t.heals += m.Heals
		if m.State == status.Down {
			t.down++
		}
	}
	for k, t := range tallies {
		s := s.with("monitor", k.name).with("kind", k.kind).with("pool", k.pool)
		s.gauge("monitor_down", "Targets that the monitor calls down.", float64(t.down))
		s.counter("monitor_heals_total", "Self-healing actions run.", t.heals)
	}
}
