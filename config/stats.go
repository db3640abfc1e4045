package config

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

func (s *StatsSocket) validate(r report) { r.listenAddress("address", &s.Address) }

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
