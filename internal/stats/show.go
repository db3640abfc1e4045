package stats

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"lb/config"
	"lb/config/haproxy"
	"lb/pool"
)

// showStat takes an optional proxy, a mask of row kinds and a server id; -1 is any.
func (c *session) showStat(args []string) error {
	rows := c.table()
	if len(args) >= 3 {
		kinds, _ := strconv.Atoi(args[1])
		sid, _ := strconv.Atoi(args[2])
		rows = slices.DeleteFunc(rows, func(r row) bool {
			wanted := args[0] == "-1" || args[0] == r.proxy || args[0] == r.cell("iid")
			return !wanted || kinds&(1<<r.kind) == 0 || r.kind == serverRow && sid != -1 && sid != r.numbers["sid"]
		})
		args = args[3:]
	}
	if len(args) > 0 {
		return errors.New("lb writes this table only as CSV; its admin address has JSON at /api/status")
	}
	writeCSV(c.out, rows, c.may(config.StatsOperator))
	return nil
}

// Version names both the HAProxy release that lb follows and lb's own.
func Version(own string) string { return haproxy.Version + "-lb-" + own }

func (c *session) showVersion([]string) error {
	fmt.Fprintln(c.out, Version(c.process.Status().Version))
	return nil
}

func (c *session) showInfo([]string) error {
	now, sum := c.process.Status(), map[string]int{}
	for _, r := range c.table() {
		for _, column := range []string{"scur", "slim", "stot", "req_tot", "rate", "bout"} {
			if r.kind == frontendRow {
				sum[column] += r.number(column)
			}
		}
	}
	up, stopping := int(time.Since(now.Started).Seconds()), 0
	if now.Unready == "stopping" {
		stopping = 1
	}
	node, _ := os.Hostname()
	fmt.Fprintf(c.out, "Name: HAProxy\nVersion: %s\nNbthread: %d\nNbproc: 1\nProcess_num: 1\nPid: %d\n", Version(now.Version), runtime.GOMAXPROCS(0), now.PID)
	fmt.Fprintf(c.out, "Uptime: %dd %dh%02dm%02ds\nUptime_sec: %d\n", up/86400, up/3600%24, up/60%60, up%60, up)
	fmt.Fprintf(c.out, "Maxconn: %d\nCurrConns: %d\nCumConns: %d\nCumReq: %d\n", sum["slim"], sum["scur"], sum["stot"], sum["req_tot"])
	fmt.Fprintf(c.out, "ConnRate: %d\nSessRate: %[1]d\nnode: %s\nStopping: %d\nListeners: %d\n", sum["rate"], node, stopping, len(now.Listeners))
	fmt.Fprintf(c.out, "DroppedLogs: %d\nTotalBytesOut: %d\nStart_time_sec: %d\n", now.DroppedLogLines, sum["bout"], now.Started.Unix())
	return nil
}

func (c *session) showBackend([]string) error {
	fmt.Fprintln(c.out, "# name")
	for _, r := range c.table() {
		if r.kind == backendRow {
			fmt.Fprintln(c.out, r.proxy)
		}
	}
	return nil
}

// The codes of `show servers state`.
var (
	adminCodes = map[pool.Admin]int{pool.Maintenance: 1, pool.Drain: 8}
	checkCodes = map[string]int{"INI": 1, "L4OK": 6, "L4TOUT": 7, "L4CON": 8, "L6RSP": 11, "L7TOUT": 12, "L7RSP": 13, "L7OK": 15, "L7OKC": 16, "L7STS": 17}
)

func (c *session) showServersState(args []string) error {
	const stopped, running, stopping = 0, 2, 3
	const unknown, failed, passed, configuredAndEnabled = 0, 2, 3, 6
	rosters := c.fleet.Rosters(first(args))
	if len(rosters) == 0 && len(args) > 0 {
		return reply("Can't find backend.")
	}
	ids := map[string]int{}
	for _, r := range c.table() {
		ids[r.proxy] = r.numbers["iid"]
	}
	fmt.Fprint(c.out, "1\n# be_id be_name srv_id srv_name srv_addr srv_op_state srv_admin_state srv_uweight srv_iweight srv_time_since_last_change "+
		"srv_check_status srv_check_result srv_check_health srv_check_state srv_agent_state bk_f_forced_id srv_f_forced_id srv_fqdn srv_port "+
		"srvrecord srv_use_ssl srv_check_port srv_check_addr srv_agent_addr srv_agent_port\n")
	for _, roster := range rosters {
		for i := range roster.Servers {
			s := &roster.Servers[i]
			state, result, checks, ssl := running, unknown, 0, 0
			if s.Health == pool.Stopping {
				state = stopping
			}
			if isDown(s) || s.Admin == pool.Maintenance {
				state = stopped
			}
			if s.Probes.Probed {
				if result, checks = failed, configuredAndEnabled; s.Probes.Last.OK() {
					result = passed
				}
			}
			if roster.Config.TLS != nil {
				ssl = 1
			}
			host, port, _ := net.SplitHostPort(s.Address)
			age := secondsSince(s.Since)
			if !s.Resolved {
				host, age = "", 0
			}
			fmt.Fprintln(c.out, ids[roster.Name], roster.Name, i+1, s.Label, cmp.Or(host, "-"), state, adminCodes[s.Admin], s.Share, s.Weight, age,
				checkCodes[checkStatus(s)], result, checkHealth(s), checks, 0, 0, 0, cmp.Or(s.ServerName, "-"), cmp.Or(port, "0"),
				"-", ssl, s.Check.Port, cmp.Or(s.Check.Address, "-"), "-", 0)
		}
	}
	return nil
}

// showSessions has a line for each request in progress, which is what scripts count while they drain a server.
func (c *session) showSessions([]string) error {
	id := 0
	for _, roster := range c.fleet.Rosters("") {
		for _, s := range roster.Servers {
			for range s.Active {
				id++
				fmt.Fprintf(c.out, "%#x: proto=tcp be=%s srv=%s\n", id, roster.Name, s.Label)
			}
		}
	}
	return nil
}

// showErrors counts malformed responses. lb keeps no copies of them.
func (c *session) showErrors([]string) error {
	var count uint64
	for _, roster := range c.fleet.Rosters("") {
		for _, s := range roster.Servers {
			count += s.Causes[pool.Malformed]
		}
	}
	fmt.Fprintf(c.out, "Total events captured on [%s] : %d\n", time.Now().Format("02/Jan/2006:15:04:05.000"), count)
	return nil
}
