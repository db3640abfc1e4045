package config

import "time"

// DNS says how the names among a pool's backends become addresses.
type DNS struct {
	// Nameservers are asked in place of the system's, as host or host:port.
	Nameservers []string `toml:"nameservers"`
	// Refresh is the longest time between look-ups. A shorter TTL wins.
	Refresh time.Duration `toml:"refresh" default:"10s" min:"10ms"`
	// Timeout bounds one query to a nameserver.
	Timeout time.Duration `toml:"timeout" default:"2s" min:"1ms"`
	// Family chooses between IPv4 and IPv6 addresses.
	Family Family `toml:"family" default:"any"`
}

// Family is a choice between IPv4 and IPv6 addresses.
type Family string

// The choices of family. A preference falls back on the other family when a name has none of its own.
const (
	FamilyAny  Family = "any"
	OnlyIPv4   Family = "ipv4"
	OnlyIPv6   Family = "ipv6"
	PreferIPv4 Family = "prefer-ipv4"
	PreferIPv6 Family = "prefer-ipv6"
)

// Values lists the valid choices.
func (Family) Values() []Family {
	return []Family{FamilyAny, OnlyIPv4, OnlyIPv6, PreferIPv4, PreferIPv6}
}
