package config

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/BurntSushi/toml"
)

const lineWidth = 100

// node is a TOML value to be written: a scalar's text, or the items of a list or a table.
type node struct {
	key   string
	shape shape
	text  string
	items []node
}

type shape int

const (
	scalarShape shape = iota
	listShape
	tableShape
)

// TOML writes the config without its defaults. The text loads to an equal model.
// The library's encoder cannot do this job: it knows no defaults, shorthands or inline tables.
func (c *Config) TOML() string {
	short := *c
	short.Listeners = slices.Clone(c.Listeners)
	for i, l := range short.Listeners {
		if l.Name == l.Address {
			short.Listeners[i].Name = ""
		}
	}
	var out strings.Builder
	v := reflect.ValueOf(&short).Elem()
	encode(v, newDefault(v.Type())).writeSection(&out, "", "")
	return strings.TrimPrefix(out.String(), "\n")
}

// encode returns what must be written to turn base into v.
func encode(v, base reflect.Value) node {
	switch {
	case isScalar(v.Type()):
		return node{text: scalarText(v)}
	case v.Kind() == reflect.Pointer && v.IsNil():
		return node{text: "false"}
	case v.Kind() == reflect.Pointer:
		return encode(v.Elem(), newDefault(v.Type().Elem()))
	case v.Kind() == reflect.Slice:
		list := node{shape: listShape}
		for _, item := range v.Seq2() {
			list.items = append(list.items, encode(item, newDefault(item.Type())))
		}
		return list
	}
	table := node{shape: tableShape}
	add := func(key string, v, base reflect.Value) {
		item := encode(v, base)
		if item.key = key; !bareKey().MatchString(key) {
			item.key = quote(key)
		}
		table.items = append(table.items, item)
	}
	if v.Kind() == reflect.Map {
		for _, name := range sortedKeys(v) {
			add(name.String(), v.MapIndex(name), newDefault(v.Type().Elem()))
		}
		return table
	}
	var changed reflect.Value
	for _, f := range fieldsOf(v.Type()) {
		member, preset := v.FieldByIndex(f.index), base.FieldByIndex(f.index)
		if !reflect.DeepEqual(member.Interface(), preset.Interface()) {
			add(f.key, member, preset)
			changed = member
		}
	}
	if len(table.items) == 1 && changed.Kind() == reflect.String && isShorthand(v, changed.String()) {
		return table.items[0]
	}
	return table
}

func isShorthand(v reflect.Value, text string) bool {
	trial := newDefault(v.Type())
	short, ok := trial.Addr().Interface().(shorthand)
	if ok {
		short.fromString(text)
	}
	return ok && reflect.DeepEqual(trial.Interface(), v.Interface())
}

func scalarText(v reflect.Value) string {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	switch value := pointer.Interface().(type) {
	case *time.Duration:
		return quote(zeroUnits().ReplaceAllString(value.String(), "$1$2"))
	case encoding.TextMarshaler:
		text, _ := value.MarshalText() // a valid model has a text
		return quote(string(text))
	}
	switch {
	case v.Kind() == reflect.String:
		return quote(v.String())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	}
	return fmt.Sprint(v)
}

var (
	bareKey   = LazyRegexp(`^[\w-]+$`)
	zeroUnits = LazyRegexp(`(h)0m0s$|(m)0s$`)
)

func quote(text string) string {
	if strings.ContainsAny(text, `\"`) && !strings.Contains(text, "'") && !strings.ContainsFunc(text, unicode.IsControl) {
		return "'" + text + "'"
	}
	quoted, _ := toml.Marshal(text) // any string has one
	return string(quoted)
}

func (n node) inline() string {
	parts := make([]string, len(n.items))
	for i, item := range n.items {
		if parts[i] = item.inline(); n.shape == tableShape {
			parts[i] = item.key + " = " + parts[i]
		}
	}
	switch {
	case n.shape == scalarShape:
		return n.text
	case n.shape == listShape:
		return "[" + strings.Join(parts, ", ") + "]"
	case len(parts) == 0:
		return "{}"
	}
	return "{ " + strings.Join(parts, ", ") + " }"
}

func (n node) holdsOnlyTables() bool {
	return len(n.items) > 0 && !slices.ContainsFunc(n.items, func(item node) bool { return item.shape != tableShape })
}

// writeSection writes a table under its header. Top-level parts and long tables get headers of their own.
func (n node) writeSection(out *strings.Builder, header, prefix string) {
	if header != "" {
		fmt.Fprintf(out, "\n%s\n", header)
	}
	var sections []node
	for _, item := range n.items {
		line := item.key + " = " + item.inline()
		long := len(line) > lineWidth
		switch {
		case item.shape == tableShape && (long || header == ""), header == "" && item.holdsOnlyTables():
			sections = append(sections, item)
		case item.shape == listShape && long:
			fmt.Fprintf(out, "%s = [\n", item.key)
			for _, element := range item.items {
				fmt.Fprintf(out, "  %s,\n", element.inline())
			}
			out.WriteString("]\n")
		default:
			fmt.Fprintln(out, line)
		}
	}
	for _, section := range sections {
		path := prefix + section.key
		switch {
		case section.shape == listShape:
			for _, element := range section.items {
				element.writeSection(out, "[["+path+"]]", path+".")
			}
		case section.holdsOnlyTables():
			section.writeSection(out, "", path+".")
		default:
			section.writeSection(out, "["+path+"]", path+".")
		}
	}
}
