package haproxy

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"lb/config"
)

// named finds what a line refers to by name.
func named[T any](l *line, what string, among map[string]T, name string) T {
	found, ok := among[name]
	if !ok && l.err == nil {
		const mostSuggested = 2000
		var names []string
		if len(among) <= mostSuggested {
			names = slices.Sorted(maps.Keys(among))
		}
		l.unknown(what, name, names)
	}
	return found
}

var notIdentifier = config.LazyRegexp(`[^\w-]`)

// identifier makes a name fit to follow the dot in a condition or template.
func identifier(name string) string { return notIdentifier().ReplaceAllString(name, "_") }

// addUnique stores value under name, or under name and a number if something else has that name.
func addUnique[T any](to *map[string]*T, name string, value *T) string {
	if *to == nil {
		*to = map[string]*T{}
	}
	for unique, n := name, len(*to); ; unique, n = name+"_"+strconv.Itoa(n), n+1 {
		if existing := (*to)[unique]; existing == nil || reflect.DeepEqual(existing, value) {
			(*to)[unique] = value
			return unique
		}
	}
}

// newVariable names a variable of the loader's own. A config's have a scope in front.
func (ld *loader) newVariable(purpose string) string {
	ld.variables++
	return purpose + "_" + strconv.Itoa(ld.variables)
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
