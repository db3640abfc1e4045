package http1

import (
	"bytes"
	"iter"
)

// Members yields the members of a list-valued field, over all of its lines.
func (f *Fields) Members(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range f.list {
			if !EqualFold(f.list[i].Name, name) {
				continue
			}
			// Ranging over Tokens here would allocate: one iterator is not inlined into another.
			for rest := f.list[i].Value; len(rest) > 0; {
				var member []byte
				member, rest, _ = bytes.Cut(rest, []byte{','})
				if member = trimSpace(member); len(member) > 0 && !yield(member) {
					return
				}
			}
		}
	}
}

// HasMember reports whether a list-valued field has a member, in any letter case.
func (f *Fields) HasMember(name, member string) bool {
	for value := range f.All(name) {
		if hasToken(value, member) {
			return true
		}
	}
	return false
}
