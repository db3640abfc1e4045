package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// ParseTOML reads and validates a config. Its error is Problems.
func ParseTOML(name string, data []byte) (*Config, error) {
	d := NewDraft(name, Options{})
	text, err := d.Text(data)
	if err != nil {
		return nil, Problems{{Position{File: name}, err.Error()}}
	}
	loaded, err := d.LoadTOML(text)
	if err != nil {
		return nil, err
	}
	return loaded.Config, nil
}

// LoadTOML fills the draft from the text of its main file and finishes it.
func (d *Draft) LoadTOML(text string) (*Loaded, error) {
	if !d.decodeTOML(text, d.Config) {
		return nil, d.Err()
	}
	return d.Finish()
}

// Decode fills a model other than Config from TOML, over the values that it
// already has, and checks it by the same tags. The caller may add problems at
// the positions that the result gives, and then asks Err.
func (d *Draft) Decode(text string, model any) (at func(path ...any) Position) {
	if d.decodeTOML(text, model) {
		report{config: d.Config, draft: d}.walk(reflect.ValueOf(model).Elem(), field{})
	}
	return (&Loaded{places: d.places}).Position
}

// decodeTOML takes two steps, text to tree and tree to model, because the
// library alone stops at the first mistake. It reports whether the text is TOML.
func (d *Draft) decodeTOML(text string, target any) bool {
	if at := indexTOML(d.places, text); at != nil {
		d.Errorf(*at, "nested more than %d levels deep", MaxNesting)
		return false
	}
	var tree map[string]any
	written, err := toml.Decode(text, &tree)
	if err != nil {
		at, message := d.places.at, err.Error()
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			lines := strings.Split(text, "\n")
			at.Line = strings.Count(text[:max(0, min(syntax.Position.Start, len(text)))], "\n") + 1
			at.Text, message = lines[at.Line-1], syntax.Message
			if secretTail().MatchString(strings.ReplaceAll(syntax.LastKey, ".", " ") + " = x") {
				at.Text, message = "", "check the quotes around the value of "+syntax.LastKey+", and that it is set once"
			}
		}
		d.Errorf(at, "not valid TOML: %s", message)
		return false
	}
	report{draft: d}.decode(reflect.ValueOf(target).Elem(), tree, field{})
	d.refuseImpliedPools(written.Keys())
	return true
}

// refuseImpliedPools catches a typo such as [pool.wbe.check], which would make
// a second, empty pool and leave the real one without its check.
func (d *Draft) refuseImpliedPools(written []toml.Key) {
	declared := map[string]bool{}
	for _, key := range written {
		if len(key) > 1 && strings.EqualFold(key[0], "pool") && (len(key) == 2 || strings.EqualFold(key[2], "backends")) {
			declared[key[1]] = true
		}
	}
	names := slices.Sorted(maps.Keys(declared))
	for name := range d.Config.Pools {
		if !declared[name] && len(names) > 0 && !d.Full() {
			report{draft: d}.at("pool", name).fail(Unknown("pool", name, names))
		}
	}
}

// decode sets v, which holds its defaults, from a node of the library's tree.
func (r report) decode(v reflect.Value, node any, f field) {
	table, isTable := node.(map[string]any)
	switch kind := v.Kind(); {
	case isScalar(v.Type()):
		r.decodeScalar(v, node, f)
	case kind == reflect.Pointer:
		v.Set(newDefault(v.Type().Elem()).Addr())
		on, isSwitch := node.(bool)
		if !isSwitch || isScalar(v.Type().Elem()) {
			r.decode(v.Elem(), node, f)
		} else if !on { // an optional section is true for its defaults, false for none
			v.SetZero()
		}
	case kind == reflect.Slice:
		r.decodeList(v, node, f)
	case kind == reflect.Map && isTable:
		v.Set(reflect.MakeMapWithSize(v.Type(), len(table)))
		for _, name := range slices.Sorted(maps.Keys(table)) {
			item := newDefault(v.Type().Elem())
			r.at(name).decode(item, table[name], f)
			v.SetMapIndex(reflect.ValueOf(name).Convert(v.Type().Key()), item)
		}
	case isTable:
		r.decodeStruct(v, table)
	default:
		r.decodeScalar(v, node, f)
	}
}

func (r report) decodeList(v reflect.Value, node any, f field) {
	items := reflect.ValueOf(node)
	if items.Kind() != reflect.Slice {
		items = reflect.ValueOf([]any{node})
	}
	v.SetZero()
	for i, node := range items.Seq2() {
		item := newDefault(v.Type().Elem())
		r.at(strconv.FormatInt(i.Int(), 10)).decode(item, node.Interface(), f)
		v.Set(reflect.Append(v, item))
	}
}

func (r report) decodeStruct(v reflect.Value, table map[string]any) {
	fields := fieldsOf(v.Type())
	seen := map[int]bool{}
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(table)) {
		i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.key, key) })
		switch {
		case i < 0:
			unknown = append(unknown, key)
		case seen[i]:
			r.at(key).fail("written twice, in different letter case")
		default:
			seen[i] = true
			r.at(fields[i].key).decode(v.FieldByIndex(fields[i].index), table[key], fields[i])
		}
	}
	for _, key := range unknown {
		if r.draft.Full() {
			return
		}
		keys := keysOf(v.Type())
		r.say(r.at(key), Unknown("key", key, keys))
		if i := slices.Index(keys, Nearest(key, keys)); i >= 0 && !seen[i] {
			r.draft.refused[r.at(keys[i]).name()] = true // its absence is the same mistake
		}
	}
}

func (r report) decodeScalar(v reflect.Value, node any, f field) {
	var text string
	if items, isList := node.([]any); isList && v.Type() == reflect.TypeFor[StatusSet]() {
		node = strings.Join(steps(items), ",")
	}
	switch node := node.(type) {
	case string:
		text = node
	case int64, bool:
		text = fmt.Sprint(node)
	case float64:
		if v.Kind() == reflect.String && choices(v.Type()) == nil { // 1.10 would become "1.1"
			r.fail("expected text; put it in quotes")
			return
		}
		text = strconv.FormatFloat(node, 'f', -1, 64)
	default:
		r.fail(wrongShape(v, node))
		return
	}
	if err := setText(v, text); err != nil {
		if f.secret {
			r.draft.secrets = append(r.draft.secrets, text)
			text = hidden
		}
		r.fail(fmt.Sprintf("%q: %v", printable(text, maxShownLine), err))
	}
}

func wrongShape(v reflect.Value, node any) string {
	want := "a table"
	if isScalar(v.Type()) {
		want = "a single value"
	}
	switch node.(type) {
	case map[string]any:
		return "expected " + want + ", not a table"
	case []map[string]any:
		if v.Kind() == reflect.Map {
			return "each one is named in its header, as in [pool.web], with single brackets"
		}
		return "expected " + want + ", not a list of tables; use single brackets"
	case []any:
		return "expected " + want + ", not a list"
	}
	return "expected " + want + ", not a date; put it in quotes"
}
