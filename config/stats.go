package config

import (
	"cmp"
	"os/user"
	"strconv"
)

// Process says whom lb runs as, and how it starts under the name haproxy.
type Process struct {
	// User is the name or number of the user that lb becomes, if it starts as root, once it has bound its addresses.
	User string `toml:"user"`
	// Group is the name or number of the group that it takes likewise. Default: the user's.
	Group string `toml:"group"`
	// Daemon moves lb to the background when it is started under the name haproxy.
	Daemon bool `toml:"daemon"`
	// PIDFile gets the process id when lb is started under the name haproxy.
	PIDFile string `toml:"pid_file" path:"true"`
}

// StatsSocket takes the commands of HAProxy's stats socket. It asks for no token.
type StatsSocket struct {
	// Address is unix:PATH or host:port.
	Address string `toml:"address"`
	// Level is what a client may do: read, also clear counters, or also change backends.
	Level StatsLevel `toml:"level" default:"operator"`
	// Mode is the socket file's permissions, such as 0o660. Default: by the umask.
	Mode int `toml:"mode" max:"511"`
	// User is the name or number of the socket file's owner.
	User string `toml:"user"`
	// Group is the name or number of the socket file's group.
	Group string `toml:"group"`
}

func (s *StatsSocket) fromString(address string) { s.Address = address }

func (s *StatsSocket) validate(r report) {
	r.listenAddress("address", &s.Address)
	r.owner(s.User, s.Group)
}

// StatsLevel is the authority of a stats socket's clients.
type StatsLevel string

// The levels, least first.
const (
	StatsUser     StatsLevel = "user"
	StatsOperator StatsLevel = "operator"
	StatsAdmin    StatsLevel = "admin"
)

// Values lists the levels, least first.
func (StatsLevel) Values() []StatsLevel { return []StatsLevel{StatsUser, StatsOperator, StatsAdmin} }

// The addresses of lb's own pages. A pool with one of them as its backend
// serves that page, guarded by rules like any other pool.
const (
	// BuiltinPrefix starts each of them.
	BuiltinPrefix = "builtin:"
	// BuiltinStats is the dashboard with only the facts that HAProxy's stats page has.
	BuiltinStats = BuiltinPrefix + "stats"
	// BuiltinStatsAdmin is that page, and lets its visitors drain, disable and enable backends.
	BuiltinStatsAdmin = BuiltinPrefix + "stats-admin"
	// BuiltinMetrics is the Prometheus metrics.
	BuiltinMetrics = BuiltinPrefix + "metrics"
)

// StatsScopeHeader, set by a rule, limits the stats page to the listeners and pools that it lists.
const StatsScopeHeader = "Stats-Scope"

// IsBuiltin reports whether a backend's address is one of lb's own pages.
func IsBuiltin(address string) bool {
	return address == BuiltinStats || address == BuiltinStatsAdmin || address == BuiltinMetrics
}

func (p *Process) validate(r report) { r.owner(p.User, p.Group) }

func (r report) owner(user, group string) {
	if _, _, err := LookupOwner(user, ""); err != nil && !r.syntaxOnly {
		r.errorf("user", "%v", err)
	}
	if _, _, err := LookupOwner("", group); err != nil && !r.syntaxOnly {
		r.errorf("group", "%v", err)
	}
}

// LookupOwner finds a user and a group, each a name or a number. One that is empty gives -1.
func LookupOwner(userName, groupName string) (uid, gid int, err error) {
	uid, userErr := lookupID(userName, func() (string, error) {
		found, err := user.Lookup(userName)
		return cmp.Or(found, &user.User{}).Uid, err
	})
	gid, groupErr := lookupID(groupName, func() (string, error) {
		found, err := user.LookupGroup(groupName)
		return cmp.Or(found, &user.Group{}).Gid, err
	})
	return uid, gid, cmp.Or(userErr, groupErr)
}

func lookupID(name string, lookup func() (id string, err error)) (int, error) {
	if name == "" {
		return -1, nil
	}
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(id), nil
	}
	id, err := lookup()
	if err != nil {
		return -1, err
	}
	return strconv.Atoi(id)
}
