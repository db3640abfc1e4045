package rules

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"lb/config"
)

// index finds a listener's routes by host and path, in time that does not grow with their number.
type index struct {
	anyHost   node
	hosts     map[string]*node
	wildcards map[string]*node // by what follows the star
	byHost    bool
}

// node is a radix tree of paths.
type node struct {
	label    string
	initials []byte // of the children's labels
	children []*node
	// The entries whose path ends here, in the order in which they are tried.
	prefixes, exacts []entry
}

// entry is one host and path of a route.
type entry struct {
	route *Route
	rank  int
}

// placed is an entry while the order is being worked out.
type placed struct {
	route    *Route
	match    config.Match
	sequence int
	parent   *placed   // the route that it narrows
	narrower []*placed // those that go ahead of it
}

func newIndex(routes []*Route) *index {
	root, open, sequence := &placed{}, map[config.Match]*placed{}, 0
	for _, route := range routes {
		for _, match := range route.Config.Matches() {
			if open[match] != nil {
				continue
			}
			sequence++
			p := &placed{route: route, match: match, sequence: sequence, parent: root}
			for _, wider := range covering(open, match) {
				if wider.parent == p.parent {
					p.parent = wider
				}
			}
			p.parent.narrower = append(p.parent.narrower, p)
			if route.when == nil {
				open[match] = p
			}
		}
	}
	x, rank := &index{hosts: map[string]*node{}, wildcards: map[string]*node{}}, 0
	var add func(*placed)
	add = func(wider *placed) {
		for _, p := range wider.narrower {
			add(p)
			rank++
			x.add(p.match, entry{p.route, rank})
		}
	}
	add(root)
	return x
}

// covering returns, in file order, those among open that match all that m does.
func covering(open map[config.Match]*placed, m config.Match) []*placed {
	hosts := []string{m.Host}
	for i := range len(m.Host) {
		if m.Host[i] == '.' && m.Host[:i] != "*" {
			hosts = append(hosts, "*"+m.Host[i:])
		}
	}
	if m.Host != "" {
		hosts = append(hosts, "")
	}
	var found []*placed
	for _, host := range hosts {
		found = append(found, open[config.Match{Host: host, Path: m.Path, Exact: m.Exact}])
		for end := range len(m.Path) + 1 {
			if p := open[config.Match{Host: host, Path: m.Path[:end]}]; p != nil {
				found = append(found, p)
			}
		}
	}
	found = slices.DeleteFunc(found, func(p *placed) bool { return p == nil })
	slices.SortFunc(found, func(a, b *placed) int { return cmp.Compare(a.sequence, b.sequence) })
	return found
}

func (x *index) add(m config.Match, e entry) {
	n := &x.anyHost
	if m.Host != "" {
		trees := x.hosts
		name, wild := strings.CutPrefix(m.Host, "*")
		if wild {
			trees = x.wildcards
		}
		if trees[name] == nil {
			trees[name] = &node{}
		}
		n, x.byHost = trees[name], true
	}
	if n = n.descend(m.Path); m.Exact {
		n.exacts = append(n.exacts, e)
	} else {
		n.prefixes = append(n.prefixes, e)
	}
}

// descend returns the node for a path, which it makes if need be.
func (n *node) descend(path string) *node {
	if path == "" {
		return n
	}
	i := bytes.IndexByte(n.initials, path[0])
	if i < 0 {
		n.initials, n.children = append(n.initials, path[0]), append(n.children, &node{label: path})
		return n.children[len(n.children)-1]
	}
	child, shared := n.children[i], 0
	for shared < min(len(path), len(child.label)) && path[shared] == child.label[shared] {
		shared++
	}
	if shared < len(child.label) {
		child.label = child.label[shared:]
		n.children[i] = &node{label: path[:shared], initials: []byte{child.label[0]}, children: []*node{child}}
	}
	return n.children[i].descend(path[shared:])
}

// gather adds the entries that match the request's path to the candidates.
func (n *node) gather(e *Env) {
	var path []byte
	if n.children != nil {
		path = e.path(&e.live)
	}
	for {
		if n.prefixes != nil {
			e.candidates = append(e.candidates, n.prefixes)
		}
		if len(path) == 0 {
			if n.exacts != nil {
				e.candidates = append(e.candidates, n.exacts)
			}
			return
		}
		i := slices.Index(n.initials, path[0])
		if i < 0 {
			return
		}
		if n = n.children[i]; len(path) < len(n.label) || string(path[:len(n.label)]) != n.label {
			return
		}
		path = path[len(n.label):]
	}
}

// maxHostLength is DNS's limit. Past it, a host's many dots would cost a look-up each.
const maxHostLength = 253

// find returns the first route that matches, or nil.
func (x *index) find(e *Env) *Route {
	e.candidates = e.candidates[:0]
	x.anyHost.gather(e)
	if x.byHost {
		host := e.host(&e.live)
		if n := x.hosts[string(host)]; n != nil {
			n.gather(e)
		}
		for i := max(1, len(host)-maxHostLength); len(x.wildcards) > 0 && i < len(host); i++ {
			if host[i] != '.' {
				continue
			}
			if n := x.wildcards[string(host[i:])]; n != nil {
				n.gather(e)
			}
		}
	}
	defer clear(e.candidates) // or they would keep an old config alive
	for {
		var first *[]entry
		for i, list := range e.candidates {
			if len(list) > 0 && (first == nil || list[0].rank < (*first)[0].rank) {
				first = &e.candidates[i]
			}
		}
		if first == nil {
			return nil
		}
		if route := (*first)[0].route; route.when == nil || route.when(e) || e.checking {
			return route
		}
		*first = (*first)[1:]
	}
}
