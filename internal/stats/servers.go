package stats

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
	"lb/config/haproxy"
	"lb/healthcheck"
	"lb/internal/fleet"
	"lb/pool"
)

const (
	maxWeight   = 256
	longestWait = time.Hour
)

// subject is the server that a command names.
type subject struct {
	*fleet.Server
	fleet *fleet.Fleet
	pool  *config.Pool
}

func (s *Server) roster(path string) (roster *fleet.Roster, name string, err error) {
	backend, name, _ := strings.Cut(path, "/")
	if backend == "" || name == "" {
		return nil, "", reply("Require 'backend/server'.")
	}
	rosters := s.fleet.Rosters(backend)
	if len(rosters) == 0 {
		return nil, "", reply("No such backend.")
	}
	return &rosters[0], name, nil
}

// find takes backend/server, where the server is a name or # and a number.
func (s *Server) find(path string) (subject, error) {
	roster, name, err := s.roster(path)
	if err != nil {
		return subject{}, err
	}
	for i := range roster.Servers {
		if roster.Servers[i].Label == name || name == "#"+strconv.Itoa(i+1) {
			return subject{&roster.Servers[i], s.fleet, roster.Config}, nil
		}
	}
	return subject{}, reply("No such server.")
}

// onServer makes a command of a function of a server. The function gets fixed and
// then the command's other words, padded so that it need not count them.
func onServer(run func(subject, []string) error, fixed ...string) func(*session, []string) error {
	return func(c *session, args []string) error {
		args = slices.Concat(args, make([]string, 5))
		server, err := c.find(args[0])
		if err != nil {
			return err
		}
		return run(server, slices.Concat(fixed, args[1:]))
	}
}

// silent drops lb's confirmation, since HAProxy answers success with nothing.
func silent(_ string, err error) error { return err }

func getWeight(s subject, _ []string) error {
	return reply(fmt.Sprintf("%d (initial %d)", s.Share, s.Weight))
}

func setWeight(s subject, args []string) error {
	text, relative := strings.CutSuffix(args[0], "%")
	weight, err := strconv.Atoi(text)
	switch {
	case err != nil:
		return reply("Require <weight> or <weight%>.")
	case relative && weight >= 0:
		weight = min(s.Weight*min(weight, 100*maxWeight)/100, maxWeight)
	case weight < 0 || weight > maxWeight:
		return reply("Absolute weight can only be between 0 and 256 inclusive.")
	}
	return silent(s.fleet.SetWeight(s.Target, weight))
}

func setMaxconn(s subject, args []string) error {
	limit, err := strconv.ParseUint(args[0], 10, 31)
	if err != nil {
		return reply("Require <maxconn>.")
	}
	return silent(s.fleet.SetLimit(s.Target, int(limit)))
}

var (
	adminStates  = map[string]pool.Admin{"ready": pool.Ready, "drain": pool.Drain, "maint": pool.Maintenance}
	healthStates = map[string]healthcheck.State{"up": healthcheck.Up, "stopping": healthcheck.Draining, "down": healthcheck.Down}
)

func setServer(s subject, args []string) error {
	switch args[0] {
	case "weight":
		return setWeight(s, args[1:])
	case "addr":
		return setAddress(s, args[1:])
	case "state":
		if state, ok := adminStates[args[1]]; ok {
			return silent(s.fleet.SetAdmin(s.Target, state))
		}
		return reply("'set server <srv> state' expects 'ready', 'drain' and 'maint'.")
	case "health":
		if state, ok := healthStates[args[1]]; ok {
			return silent(s.fleet.ForceHealth(s.Target, state))
		}
		return reply("'set server <srv> health' expects 'up', 'stopping', or 'down'.")
	}
	return reply("usage: set server <backend>/<server> addr | health | state | weight")
}

func setAddress(s subject, args []string) error {
	oldHost, oldPort, _ := net.SplitHostPort(s.Address)
	host, port := args[0], oldPort
	if args[1] == "port" {
		port = args[2]
	}
	if _, err := netip.ParseAddr(host); err != nil {
		return reply(fmt.Sprintf("Invalid addr '%s'", host))
	}
	moved := s.Member.Backend
	var err error
	if moved.Address, err = config.BackendAddress(net.JoinHostPort(host, port)); err != nil {
		return err
	}
	if err := s.fleet.Insert(s.Target.Pool, moved, s.Target.Backend); err != nil {
		return err
	}
	change := func(what, unchanged, old, now string) string {
		if old == now {
			return "no need to change the " + unchanged
		}
		return fmt.Sprintf("%s changed from '%s' to '%s'", what, old, now)
	}
	text := change("IP", "addr", oldHost, host)
	if args[1] == "port" {
		text += ", " + change("port", "port", oldPort, port)
	}
	return reply(text + " by 'stats socket command'")
}

func switchHealth(s subject, args []string) error {
	if !s.Check.Enabled && args[0] == "enable" {
		return reply("Health check was not configured on this server, cannot enable.")
	}
	return silent(s.fleet.PauseProbes(s.Target, args[0] == "disable"))
}

func switchAgent(s subject, args []string) error {
	if cmp.Or(s.Agent, s.pool.Agent) == nil && args[0] == "enable" {
		return reply("Agent was not configured on this server, cannot enable.")
	}
	return silent(s.fleet.PauseAgent(s.Target, args[0] == "disable"))
}

func shutdownSessions(s subject, _ []string) error { return silent(s.fleet.Cut(s.Target)) }

func (s subject) removable() error {
	switch {
	case s.Admin != pool.Maintenance && s.Resolved:
		return reply("Only servers in maintenance mode can be deleted.")
	case s.Active > 0:
		return reply("Server still has connections attached to it, cannot remove it.")
	}
	return nil
}

func deleteServer(s subject, _ []string) error {
	if err := s.removable(); err != nil {
		return err
	}
	return cmp.Or(silent(s.fleet.Remove(s.Target)), error(reply("Server deleted.")))
}

// addServer adds a server in maintenance, with its checks paused, as HAProxy does.
func (c *session) addServer(args []string) error {
	roster, name, err := c.roster(first(args))
	if err != nil {
		return err
	}
	if _, err := c.find(args[0]); err == nil {
		return reply("Already exists a server with the same name in backend.")
	}
	backend, err := haproxy.Server(name, args[1:], roster.Config)
	if err == nil {
		err = c.fleet.Insert(roster.Name, backend, "")
	}
	if err == nil && backend.Check.Enabled {
		_, err = c.fleet.PauseProbes(fleet.Target{Pool: roster.Name, Backend: backend.Address}, true)
	}
	return cmp.Or(err, error(reply("New server registered.")))
}

// wait takes a delay, and may end it early on srv-removable backend/server.
func (c *session) wait(args []string) error {
	text := first(args)
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	delay, err := time.ParseDuration(text)
	if err != nil || delay > longestWait || len(args) != 1 && (len(args) != 3 || args[1] != "srv-removable") {
		return reply("usage: wait <delay of up to 1h> [srv-removable <backend>/<server>]")
	}
	expired := time.After(delay)
	if len(args) == 1 {
		select {
		case <-expired:
		case <-c.closed:
		}
		return reply("Done.")
	}
	for poll := time.Tick(20 * time.Millisecond); ; {
		switch server, err := c.find(args[2]); {
		case err != nil:
			return err
		case server.removable() == nil:
			return reply("Done.")
		case server.Admin != pool.Maintenance:
			return reply("Failed. " + server.removable().Error())
		}
		select {
		case <-poll:
		case <-expired:
			return reply("Wait delay expired.")
		case <-c.closed:
			return net.ErrClosed
		}
	}
}
