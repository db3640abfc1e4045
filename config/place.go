package config

import (
	"fmt"
	"strings"
)

// place is a node in the tree that maps paths in the model to lines.
type place struct {
	at       Position
	children map[string]*place
	// tables counts the [[headers]] seen for this key.
	tables int
}

func (p *place) child(step string, at Position) *place {
	step = strings.ToLower(step)
	child := p.children[step]
	if child == nil {
		if p.children == nil {
			p.children = map[string]*place{}
		}
		child = &place{at: at}
		p.children[step] = child
	}
	return child
}

// find returns the position of the path, or of the nearest part around it.
func (p *place) find(path []string) Position {
	for _, step := range path {
		child := p.children[strings.ToLower(step)]
		switch {
		case child != nil:
			p = child
		case step != "0": // a single value stands for a list of one, and has no index
			return p.at
		}
	}
	return p.at
}

func steps(path []any) []string {
	texts := make([]string, len(path))
	for i, step := range path {
		texts[i] = fmt.Sprint(step)
	}
	return texts
}
