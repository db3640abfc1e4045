package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"lb/config"
)

// Target names backends as a person would: by address, name or port, with
// "pool/" in front or Pool set if only one pool's is meant.
type Target struct {
	Pool    string `json:"pool,omitempty"`
	Backend string `json:"backend,omitempty"`
}

// NotFoundError says that no pool or backend has the name.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// match is what a Target names in one pool: a whole entry, or one of its addresses.
type match struct {
	group   *group
	entry   *entry
	whole   bool
	members []*member
}

// groupsNamed returns the named pool, or all of them for no name.
func (f *Fleet) groupsNamed(name string) ([]*group, error) {
	if name == "" {
		return f.sortedGroups(), nil
	}
	if g := f.groups[name]; g != nil {
		return []*group{g}, nil
	}
	return nil, NotFoundError(config.Unknown("pool", name, slices.Sorted(maps.Keys(f.groups))))
}

func (f *Fleet) oneGroup(name string) (*group, error) {
	groups, err := f.groupsNamed(name)
	switch {
	case err != nil:
		return nil, err
	case len(groups) != 1:
		return nil, fmt.Errorf("name one of the pools: %s", strings.Join(slices.Sorted(maps.Keys(f.groups)), ", "))
	}
	return groups[0], nil
}

func (f *Fleet) split(t Target) Target {
	if pool, backend, ok := strings.Cut(t.Backend, "/"); ok && t.Pool == "" && f.groups[pool] != nil {
		return Target{pool, backend}
	}
	return t
}

func (f *Fleet) find(t Target) (matches []match, err error) {
	t = f.split(t)
	if t.Backend == "" {
		return nil, errors.New("the backend is missing")
	}
	groups, err := f.groupsNamed(t.Pool)
	if err != nil {
		return nil, err
	}
	for _, spellings := range readings(t.Backend) {
		for _, g := range groups {
			matches = append(matches, g.find(spellings)...)
		}
		if len(matches) > 0 {
			return matches, nil
		}
	}
	if f.groups[t.Backend] != nil {
		return nil, NotFoundError(fmt.Sprintf("%s is a pool; name one of its backends, which `lb status %[1]s` lists", t.Backend))
	}
	var names []string
	for _, g := range groups {
		for _, e := range g.entries {
			if !e.removed {
				names = append(names, e.name())
			}
		}
	}
	slices.Sort(names)
	return nil, NotFoundError(config.Unknown("backend", t.Backend, slices.Compact(names)))
}

// readings returns the ways to understand a backend's name, the most literal first.
func readings(typed string) [][]string {
	address, err := config.BackendAddress(typed)
	if err != nil {
		return [][]string{{typed}}
	}
	ways := [][]string{{typed, address}}
	if host, port, _ := net.SplitHostPort(address); host == "localhost" || host == "127.0.0.1" {
		ways = append(ways, []string{"localhost:" + port, "127.0.0.1:" + port, "[::1]:" + port})
	}
	return ways
}

func (g *group) find(spellings []string) (matches []match) {
	byEntry := map[*entry]int{}
	for _, e := range g.entries {
		if !e.removed && (slices.Contains(spellings, e.Address) || slices.Contains(spellings, e.Name)) {
			byEntry[e] = len(matches)
			matches = append(matches, match{group: g, entry: e, whole: true})
		}
	}
	for b, m := range g.members {
		if i, ok := byEntry[m.entry]; ok {
			matches[i].members = append(matches[i].members, m)
		} else if slices.Contains(spellings, b.Address()) || g.leaving[m] && slices.Contains(spellings, m.entry.name()) {
			matches = append(matches, match{group: g, entry: m.entry, members: []*member{m}})
		}
	}
	for _, found := range matches {
		slices.SortFunc(found.members, func(a, b *member) int { return cmp.Compare(a.backend.Address(), b.backend.Address()) })
	}
	return matches
}
