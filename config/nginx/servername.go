package nginx

import (
	"cmp"
	"slices"
	"strings"

	"lb/config"
)

// rank is the order in which nginx tries the kinds of server name.
type rank int

const (
	exactName rank = iota
	noName
	leadingWildcard
	trailingWildcard
	namePattern
)

// hostMatch is one server name, or one key of a map of host names.
type hostMatch struct {
	rank          rank
	text, pattern string
}

var hostName = config.LazyRegexp(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$|^\[[0-9a-f:.]+\]$`)

// hostMatches returns nothing for a name that no request can have, such as "-" or one with a port.
func hostMatches(st *statement, name string) []hostMatch {
	lower := strings.ToLower(name)
	core := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(lower, "*"), "."), ".*")
	switch {
	case strings.HasPrefix(name, "~"):
		return []hostMatch{{namePattern, name, st.regex(name[1:], lower != name)}}
	case name == "":
		return []hostMatch{{rank: noName}}
	case name == "$hostname":
		st.failf("write this machine's name in place of $hostname")
	case !hostName().MatchString(core):
	case lower == core:
		return []hostMatch{{rank: exactName, text: core}}
	case lower == "."+core:
		return []hostMatch{{rank: exactName, text: core}, {rank: leadingWildcard, text: "*" + lower}}
	case lower == "*."+core:
		return []hostMatch{{rank: leadingWildcard, text: lower}}
	case lower == core+".*":
		return []hostMatch{{rank: trailingWildcard, text: lower}}
	default:
		st.failf("%q is no valid wildcard", name)
	}
	return nil
}

func (m hostMatch) compare(other hostMatch) int {
	if m.rank == other.rank && (m.rank == leadingWildcard || m.rank == trailingWildcard) {
		return cmp.Compare(len(other.text), len(m.text))
	}
	return cmp.Compare(m.rank, other.rank)
}

// mayLoseTo is false if the wildcard or pattern surely covers no host that m does.
func (m hostMatch) mayLoseTo(rival hostMatch) bool {
	return m.rank != exactName || rival.rank != leadingWildcard || strings.HasSuffix(m.text, rival.text[1:])
}

func (m hostMatch) test(host string) config.Condition {
	switch m.rank {
	case leadingWildcard:
		return config.Test(host, "ends_with", m.text[1:])
	case trailingWildcard:
		return config.Test(host, "starts_with", m.text[:len(m.text)-1])
	case namePattern:
		return config.Test(host, "matches", m.pattern)
	default:
		return config.Test(host, "==", m.text)
	}
}

// claim is a server and the hosts for which it is tried at one point in the order.
type claim struct {
	server *server
	hosts  []string
	when   config.Condition
}

// claims orders a socket's servers as nginx tries them, with the default last.
func (k *socket) claims() (claims []claim) {
	type ownedName struct {
		hostMatch
		server *server
	}
	var names []ownedName
	var rivals []hostMatch
	taken := map[hostMatch]bool{}
	for _, v := range k.servers {
		for _, name := range v.names {
			if !taken[name] {
				taken[name], names = true, append(names, ownedName{name, v})
				if v != k.fallback && name.rank >= leadingWildcard {
					rivals = append(rivals, name)
				}
			}
		}
	}
	slices.SortStableFunc(names, func(a, b ownedName) int { return a.compare(b.hostMatch) })
	for _, name := range names {
		last := len(claims) - 1
		switch {
		case name.server == k.fallback && !slices.ContainsFunc(rivals, name.mayLoseTo) && !groupName().MatchString(name.pattern): // it gets the request anyway
		case name.rank != exactName && name.rank != leadingWildcard:
			claims = append(claims, claim{server: name.server, when: name.test(subject("{host}"))})
		case last >= 0 && claims[last].server == name.server && claims[last].when == "":
			claims[last].hosts = append(claims[last].hosts, name.text)
		default:
			claims = append(claims, claim{server: name.server, hosts: []string{name.text}})
		}
	}
	return append(claims, claim{server: k.fallback})
}
