package haproxy

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lb/config"
)

// global is what the global section says that is not put straight into the model.
type global struct {
	logs                     []logTarget
	maxconn                  int
	maxconnAt                config.Position
	caBase, crtBase, keyBase string
	hardStop                 time.Duration
	noReusePort              bool
	// bindOptions and serverOptions are read before those of each bind and server line.
	bindOptions, serverOptions []*line
	skipServerVerify           bool
	baseDirOf                  func(file string) string
}

// baseDir is where a line's relative paths start; "" is the working directory.
func (g *global) baseDir(at config.Position) string {
	if g.baseDirOf == nil {
		return ""
	}
	return g.baseDirOf(at.File)
}

// envKeywords take effect as they are read, since later lines use their variables.
var envKeywords = newTable("global keyword", []keyword[*loader]{
	{names: "setenv, presetenv", apply: func(ld *loader, l *line) {
		name, value := l.word("a name"), l.word("a value")
		if _, set := ld.getenv(name); !set || l.keyword == "setenv" {
			ld.env[name] = &value
		}
	}},
	{names: "unsetenv", apply: func(ld *loader, l *line) {
		for _, name := range l.rest() {
			ld.env[name] = nil
		}
	}},
	{names: "resetenv", apply: func(ld *loader, l *line) {
		kept, names := l.rest(), slices.Collect(maps.Keys(ld.env))
		for _, entry := range os.Environ() {
			name, _, _ := strings.Cut(entry, "=")
			names = append(names, name)
		}
		for _, name := range names {
			if !slices.Contains(kept, name) {
				ld.env[name] = nil
			}
		}
	}},
})

var globalKeywords = newTable("global keyword", envKeywords.groups[0], []keyword[*loader]{
	{names: "maxconn", apply: func(ld *loader, l *line) { ld.maxconn, ld.maxconnAt = l.number(), l.at }},
	{names: "log", apply: func(ld *loader, l *line) { ld.logs = append(ld.logs, l.logTarget()) }},
	{names: "user, uid", apply: func(ld *loader, l *line) {
		ld.Config.Process.User = l.word("a user")
		ld.Place(l.at, "process", "user")
	}},
	{names: "group, gid", apply: func(ld *loader, l *line) {
		ld.Config.Process.Group = l.word("a group")
		ld.Place(l.at, "process", "group")
	}},
	{names: "daemon", note: "under the name `haproxy`; `lb run` is like `-db`", apply: func(ld *loader, _ *line) { ld.Config.Process.Daemon = true }},
	{names: "pidfile", note: "under the name `haproxy`; `lb run` is like `-db`", apply: func(ld *loader, l *line) {
		ld.Config.Process.PIDFile = l.path("", l.word("a file"))
	}},
	{names: "stats socket", apply: (*loader).statsSocket},
	{names: "hard-stop-after", apply: func(ld *loader, l *line) { ld.hardStop = l.duration() }},
	{names: "grace", apply: func(ld *loader, l *line) { ld.Config.Health.Readiness.StopDelay = l.duration() }},
	{names: "noreuseport", apply: func(ld *loader, _ *line) { ld.noReusePort = true }},
	{names: "ca-base", apply: func(ld *loader, l *line) { ld.caBase = l.word("a directory") }},
	{names: "crt-base", apply: func(ld *loader, l *line) { ld.crtBase = l.word("a directory") }},
	{names: "key-base", apply: func(ld *loader, l *line) { ld.keyBase = l.word("a directory") }},
	{names: "ssl-server-verify", apply: func(ld *loader, l *line) { ld.skipServerVerify = l.choice("none", "required") == "none" }},
	{names: "ssl-default-bind-options", apply: func(ld *loader, l *line) { ld.bindOptions = append(ld.bindOptions, l.remainder()) }},
	{names: "ssl-default-server-options", apply: func(ld *loader, l *line) { ld.serverOptions = append(ld.serverOptions, l.remainder()) }},
	{names: "default-path", apply: func(ld *loader, l *line) {
		switch l.choice("current", "config", "parent", "origin") {
		case "current":
			ld.baseDirOf = nil
		case "config":
			ld.baseDirOf = filepath.Dir
		case "parent":
			ld.baseDirOf = func(file string) string { return filepath.Join(filepath.Dir(file), "..") }
		case "origin":
			dir := l.word("a directory")
			ld.baseDirOf = func(string) string { return dir }
		}
	}},

	{
		names: "nbthread, thread-group, thread-groups, cpu-map, cpu-policy, cpu-set, numa-cpu-mapping, no numa-cpu-mapping, tune.*, busy-polling, no busy-polling, " +
			"noepoll, nokqueue, noevports, nopoll, nosplice, nogetaddrinfo, maxpipes, maxzlibmem, maxcomprate, maxcompcpuusage, no-memory-trimming, " +
			"ulimit-n, fd-hard-limit, strict-limits, no strict-limits, set-dumpable, no set-dumpable, profiling.*, spread-checks, max-spread-checks, " +
			"close-spread-time, master-worker, mworker-max-reloads, external-check, insecure-fork-wanted, insecure-setuid-wanted, " +
			"expose-experimental-directives, expose-deprecated-directives, debug, quiet, zero-warning, node, description, localpeer, cluster-secret, limited-quic, " +
			"stats timeout, stats maxconn, stats bind-process, httpclient.*, lua-prepend-path, pp2-never-send-local, h1-accept-payload-with-any-method, " +
			"h2-workaround-bogus-websocket-clients, ssl-dh-param-file, ssl-engine, ssl-mode-async, ssl-provider, ssl-provider-path, ssl-propquery, " +
			"ssl-skip-self-issued-ca, ssl-load-extra-del-ext, ssl-load-extra-files, harden.*, ocsp-update.*, max-threads-per-group, " +
			"prealloc-fd, warn-blocked-traffic-after, dns-accept-family",
		class: noBearing,
	},
	{names: "chroot", class: differs, note: "lb does not change its root directory; confine it with a container or systemd"},
	{names: "nbproc", class: differs, note: "lb is one process on every core, so limits and counters are not per process"},
	{
		names: "ssl-default-bind-ciphers, ssl-default-bind-ciphersuites, ssl-default-bind-curves, ssl-default-bind-sigalgs, ssl-default-bind-client-sigalgs, " +
			"ssl-default-server-ciphers, ssl-default-server-ciphersuites, ssl-default-server-curves, ssl-default-server-sigalgs, ssl-default-server-client-sigalgs, ssl-security-level",
		class: differs, note: goCiphers,
	},
	{names: "maxconnrate, maxsessrate, maxsslrate, maxsslconn", class: differs, note: noPacing},
	{names: "log-tag, log-send-hostname", class: differs, note: "syslog lines carry lb's own tag and host name"},
	{names: "server-state-file, server-state-base, stats-file", class: differs, note: stateInMemory},
	{names: "h1-case-adjust, h1-case-adjust-file", class: differs, note: caseKept},
	{names: "issuers-chain-path", class: differs, note: "each certificate's file must hold its own chain"},
	{names: "lua-load, lua-load-per-thread", class: refused, note: noLua},
	{names: "unix-bind", class: refused, note: "write the whole path in each bind line, and guard the socket by its directory"},
	{names: "set-var, set-var-fmt", class: refused, note: "lb has no process-wide variables; use setenv"},
	{names: "51degrees-*, deviceatlas-*, wurfl-*", class: refused, note: "lb has no device detection"},
})

func (ld *loader) statsSocket(l *line) {
	socket := config.Defaults[config.StatsSocket]()
	socket.Address = l.address().listening()
	socketOptions.apply(&socket, l)
	ld.Place(l.at, "stats_socket", len(ld.Config.StatsSockets))
	ld.Config.StatsSockets = append(ld.Config.StatsSockets, socket)
}

var socketOptions = newOptions("stats socket option", []keyword[*config.StatsSocket]{
	{names: "level", apply: func(s *config.StatsSocket, l *line) {
		s.Level = config.StatsLevel(l.choice("user", "operator", "admin"))
	}},
	{names: "mode", apply: func(s *config.StatsSocket, l *line) { s.Mode = l.permissions() }},
	{names: "user, uid", apply: func(s *config.StatsSocket, l *line) { s.User = l.word("a user") }},
	{names: "group, gid", apply: func(s *config.StatsSocket, l *line) { s.Group = l.word("a group") }},
	{names: "expose-fd, process, thread, name, id, maxconn, backlog", class: noBearing, args: 1},
})
