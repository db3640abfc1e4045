package stats

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/fleet"
	"lb/internal/status"
	"lb/pool"
)

// rows describes the frontends in the config's order, each followed by the
// backend of its name if there is one, and then the other backends by name.
func (s *Server) rows() []row {
	cfg, rosters := s.process.Config(), s.fleet.Rosters("")
	frontends := frontendRows(cfg, s.process.Status().Listeners)
	modes := poolModes(cfg)
	var rows []row
	iid := 1 // HAProxy gives 1 to its defaults
	add := func(proxy ...row) {
		iid++
		for _, r := range proxy {
			r.numbers["iid"] = iid
		}
		rows = append(rows, proxy...)
	}
	for _, frontend := range frontends {
		if i, found := slices.BinarySearchFunc(rosters, frontend.proxy, func(r fleet.Roster, name string) int { return cmp.Compare(r.Name, name) }); found {
			add(append([]row{frontend}, backendRows(&rosters[i], modes)...)...)
			rosters = slices.Delete(rosters, i, i+1)
		} else {
			add(frontend)
		}
	}
	for i := range rosters {
		add(backendRows(&rosters[i], modes)...)
	}
	return rows
}

// poolModes finds the pools that TCP listeners lead to.
func poolModes(cfg *config.Config) map[string]config.Mode {
	modes, tcp := map[string]config.Mode{}, map[string]bool{}
	for _, l := range cfg.Listeners {
		if l.Mode == config.ModeTCP {
			modes[l.Pool], tcp[l.Name] = l.Mode, true
		}
	}
	for _, route := range cfg.Routes {
		if slices.ContainsFunc(route.Listeners, func(name string) bool { return tcp[name] }) {
			modes[route.Pool] = config.ModeTCP
		}
	}
	return modes
}

func newRow(kind rowKind, proxy, name string, mode config.Mode) row {
	return row{rowKey{kind, proxy, name}, map[string]uint64{}, map[string]int{"sid": 0}, map[string]string{"mode": string(mode)}}
}

func (r *row) addResponses(classes *[6]uint64) {
	if r.texts["mode"] != string(config.ModeHTTP) {
		return
	}
	for class, column := range [...]string{"hrsp_other", "hrsp_1xx", "hrsp_2xx", "hrsp_3xx", "hrsp_4xx", "hrsp_5xx"} {
		r.totals[column] += classes[class]
		r.totals["req_tot"] += classes[class]
	}
}

func frontendRows(cfg *config.Config, listeners []status.Listener) []row {
	var rows []row
	byName := map[string]row{}
	for _, l := range cfg.Listeners {
		if _, seen := byName[l.Name]; !seen {
			r := newRow(frontendRow, l.Name, "FRONTEND", l.Mode)
			if r.texts["status"] = "OPEN"; l.MaxConnections > 0 {
				r.numbers["slim"] = l.MaxConnections
			}
			rows, byName[l.Name] = append(rows, r), r
		}
	}
	for i := range listeners {
		l := &listeners[i]
		if r, ok := byName[l.Name]; ok {
			r.numbers["scur"] += l.Connections
			r.totals["stot"] += l.Accepted
			r.totals["conn_tot"] += l.Accepted
			r.totals["bin"] += l.BytesIn
			r.totals["bout"] += l.BytesOut
			r.addResponses((*[6]uint64)(&l.Responses))
		}
	}
	return rows
}

var algorithmNames = map[config.Balance]string{config.RoundRobin: "roundrobin", config.LeastConn: "leastconn"}

func backendRows(roster *fleet.Roster, modes map[string]config.Mode) []row {
	mode := cmp.Or(modes[roster.Name], config.ModeHTTP)
	sum := newRow(backendRow, roster.Name, "BACKEND", mode)
	sum.addCounters(&pool.Counters{})
	var rows []row
	var usable, weights [2]int // of the active servers and of the backups
	for i := range roster.Servers {
		server := &roster.Servers[i]
		r := serverRowOf(roster.Name, server, mode)
		r.numbers["sid"] = i + 1
		rows = append(rows, r)
		sum.addCounters(&server.Counters)
		if side := r.numbers["bck"]; server.State.Eligible() || server.State == pool.StateStandby {
			usable[side]++
			weights[side] += server.Share
		}
	}
	sum.numbers["qcur"], sum.numbers["scur"] = roster.Queued+roster.Held, roster.Active
	sum.numbers["act"], sum.numbers["bck"], sum.numbers["weight"] = usable[0], usable[1], cmp.Or(weights[0], weights[1])
	sum.numbers["uweight"] = sum.numbers["weight"]
	for _, denied := range roster.Denied {
		sum.totals["econ"] += denied
	}
	if sum.texts["status"] = "UP"; usable == [2]int{} && len(rows) > 0 {
		sum.texts["status"] = "DOWN"
	}
	sum.texts["algo"] = cmp.Or(algorithmNames[roster.Config.Balance], string(roster.Config.Balance))
	if cookie := roster.Config.Cookie; cookie != nil {
		sum.texts["cookie"] = cookie.Name
	}
	return append(rows, sum)
}

func (r *row) addCounters(c *pool.Counters) {
	causes := func(of ...pool.Cause) (n uint64) {
		for _, cause := range of {
			n += c.Causes[cause]
		}
		return n
	}
	r.totals["stot"] += c.Attempts
	r.totals["lbtot"] += c.Attempts
	r.totals["econ"] += causes(pool.Refused, pool.Unreachable, pool.ConnectTimeout, pool.TLSFailed)
	r.totals["eresp"] += causes(pool.Closed, pool.ResponseTimeout, pool.Malformed, pool.Truncated, pool.Stalled)
	r.totals["cli_abrt"] += causes(pool.ClientGone)
	r.totals["srv_abrt"] += causes(pool.Truncated)
	r.totals["wredis"] += c.Retried
	r.totals["wretr"] += 0 // every retry may move
	r.addResponses(&c.Statuses)
}

func serverRowOf(poolName string, s *fleet.Server, mode config.Mode) row {
	r := newRow(serverRow, poolName, s.Label, mode)
	r.addCounters(&s.Counters)
	r.texts["status"], r.texts["addr"], r.texts["cookie"] = serverStatus(s), s.Address, s.Cookie
	r.numbers["qcur"], r.numbers["scur"], r.numbers["smax"] = 0, s.Active, s.MaxActive
	r.numbers["weight"], r.numbers["uweight"], r.numbers["act"], r.numbers["bck"] = s.Share, s.Share, 1, 0
	if s.Backup {
		r.numbers["act"], r.numbers["bck"] = 0, 1
	}
	if s.Limit > 0 {
		r.numbers["slim"] = s.Limit
	}
	if !s.Resolved {
		return r
	}
	r.numbers["lastchg"] = secondsSince(s.Since)
	if !s.Check.Enabled {
		return r
	}
	last := s.Probes.Last
	r.totals["chkfail"], r.totals["chkdown"] = s.Probes.Failures, s.Probes.Downs
	r.texts["check_status"], r.numbers["check_duration"] = checkStatus(s), int(last.Took.Milliseconds())
	r.numbers["check_rise"], r.numbers["check_fall"], r.numbers["check_health"] = s.Check.Rise, s.Check.Fall, checkHealth(s)
	if last.Status != 0 {
		r.numbers["check_code"] = last.Status
	}
	return r
}

func secondsSince(at clock.Instant) int { return int(clock.Now().Sub(at) / time.Second) }

func isDown(s *fleet.Server) bool {
	return s.Health != pool.Up && s.Health != pool.Stopping || s.State == pool.StateEjected
}

func serverStatus(s *fleet.Server) string {
	probes, word := &s.Probes, "UP"
	switch {
	case !s.Resolved:
		return "MAINT (resolution)"
	case s.Admin == pool.Maintenance:
		return "MAINT"
	case isDown(s) && probes.Streak > 0 && s.Health != pool.Up:
		return fmt.Sprintf("DOWN %d/%d", probes.Streak, probes.Needed)
	case isDown(s):
		return "DOWN"
	case s.Health == pool.Stopping:
		word = "NOLB"
	case s.Admin == pool.Drain:
		word = "DRAIN"
	case !probes.Probed:
		return "no check"
	}
	if probes.Probed && probes.Streak > 0 {
		return fmt.Sprintf("%s %d/%d", word, probes.Needed-probes.Streak, probes.Needed)
	}
	return word
}

// checkHealth is HAProxy's counter, which runs from 0 to rise+fall-1.
func checkHealth(s *fleet.Server) int {
	if isDown(s) {
		return s.Probes.Streak
	}
	return s.Check.Rise + s.Check.Fall - 1 - s.Probes.Streak
}

var checkStatuses = map[healthcheck.Cause]string{
	healthcheck.NotProbed: "INI", healthcheck.Passed: "L7OK", healthcheck.Refused: "L4CON", healthcheck.Unreachable: "L4CON",
	healthcheck.ConnectTimeout: "L4TOUT", healthcheck.TLSFailed: "L6RSP", healthcheck.Timeout: "L7TOUT", healthcheck.TooSlow: "L7TOUT",
	healthcheck.Closed: "L7RSP", healthcheck.Malformed: "L7RSP", healthcheck.Mismatch: "L7RSP", healthcheck.BadStatus: "L7STS",
}

func checkStatus(s *fleet.Server) string {
	switch {
	case s.Health == pool.Stopping && s.Probes.Last.Status != 0:
		return "L7OKC"
	case s.Probes.Last.Cause == healthcheck.Passed && s.Check.Kind() == config.ProbeTCP && len(s.Check.Steps) == 0:
		return "L4OK"
	}
	return cmp.Or(checkStatuses[s.Probes.Last.Cause], "UNK")
}
