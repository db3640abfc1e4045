package nginx

import "fmt"

// store adds a part to one of the model's tables, under the name or a numbered
// form of it, and returns that name. An equal part that is there already serves.
func store[T any](l *loader, table *map[string]*T, name string, part *T) string {
	identity := fmt.Sprintf("%s %#v", name, part)
	if key, ok := l.stored[identity]; ok {
		return key
	}
	if *table == nil {
		*table = map[string]*T{}
	}
	key := freeName(l, *table, name)
	(*table)[key], l.stored[identity] = part, key
	return key
}

// freeName returns the name or, if the table has that, the next numbered form of it.
func freeName[T any](l *loader, table map[string]*T, name string) string {
	key := name
	for table[key] != nil {
		l.renamed[name]++
		key = fmt.Sprint(name, "_", l.renamed[name]+1)
	}
	return key
}
