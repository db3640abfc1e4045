package config

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// field is one key of a model struct, as its tags describe it:
//
//	toml:"key"       the key
//	default:"text"   its value when absent; a list's items are separated by commas
//	min, max         bounds; negative is refused unless min allows it
//	secret:"true"    never shown in a message
//	path:"true"      a file path, made absolute from the config file's directory
//	exists:"true"    with path: the file must be readable, except under SyntaxOnly
//
// Without a default, the zero value means "not set" and passes min and Values.
type field struct {
	key                  string
	index                []int
	preset, least, most  string
	secret, path, exists bool

	// What the tags and the type come to, worked out once.
	presetValue     reflect.Value // unset for a list or a pointer, which must not be shared
	lowest, highest float64
	section         bool // a struct with keys of its own
}

// shorthand is a struct that may be written as a string.
type shorthand interface{ fromString(string) }

// defaulter is a struct with defaults that tags cannot state. They are set after the tags'.
type defaulter interface{ setDefaults() }

var (
	fieldCache  sync.Map // reflect.Type to []field
	choiceCache sync.Map // reflect.Type to []string
	textType    = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// fieldsOf lists a struct's keys, with those of the structs that it embeds.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("toml"), ",")
		if key == "" || key == "-" {
			continue
		}
		member := field{
			key: key, index: f.Index,
			preset: f.Tag.Get("default"), least: f.Tag.Get("min"), most: f.Tag.Get("max"),
			secret: f.Tag.Get("secret") != "", path: f.Tag.Get("path") != "", exists: f.Tag.Get("exists") != "",
			section: f.Type.Kind() == reflect.Struct && !isScalar(f.Type),
		}
		if member.preset != "" && f.Type.Kind() != reflect.Slice && f.Type.Kind() != reflect.Pointer {
			member.presetValue = tagValue(f.Type, member.preset)
		}
		member.lowest, member.highest = bound(f.Type, member.least), bound(f.Type, member.most)
		fields = append(fields, member)
	}
	fieldCache.Store(t, fields)
	return fields
}

// bound reads a min or max tag. On a list it holds for each item.
func bound(t reflect.Type, text string) float64 {
	if text == "" {
		return 0
	}
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return number(tagValue(t, text))
}

func number(v reflect.Value) float64 { return v.Convert(reflect.TypeFor[float64]()).Float() }

// isScalar reports whether a value of the type is written as one string, number or boolean.
func isScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer:
		return false
	case reflect.Struct:
		return reflect.PointerTo(t).Implements(textType)
	default:
		return true
	}
}

// Defaults returns a part of the model with its defaults.
func Defaults[T any]() T {
	var part T
	setDefaults(reflect.ValueOf(&part).Elem())
	return part
}

func newDefault(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	setDefaults(v)
	return v
}

func setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	for _, f := range fieldsOf(v.Type()) {
		switch {
		case f.section:
			setDefaults(v.FieldByIndex(f.index))
		case f.presetValue.IsValid():
			v.FieldByIndex(f.index).Set(f.presetValue)
		case f.preset != "":
			member := v.FieldByIndex(f.index)
			member.Set(tagValue(member.Type(), f.preset))
		}
	}
	if part, ok := v.Addr().Interface().(defaulter); ok {
		part.setDefaults()
	}
}

// tagValue reads the text of a tag, where a mistake is lb's own.
func tagValue(t reflect.Type, text string) reflect.Value {
	v := newDefault(t)
	if t.Kind() == reflect.Slice {
		for item := range strings.SplitSeq(text, ",") {
			v = reflect.Append(v, tagValue(t.Elem(), strings.TrimSpace(item)))
		}
	} else if err := setText(v, text); err != nil {
		panic(fmt.Sprintf("config: tag %q on a %s: %v", text, t, err))
	}
	return v
}

// firstKeys hints at what a section holds.
func firstKeys(t reflect.Type) string {
	const mostShown = 6
	if t.Kind() != reflect.Struct {
		return ""
	}
	keys := keysOf(t)
	return ", with keys such as " + strings.Join(keys[:min(len(keys), mostShown)], ", ")
}

func keysOf(t reflect.Type) (keys []string) {
	for _, f := range fieldsOf(t) {
		keys = append(keys, f.key)
	}
	return keys
}

// choices returns the valid values of an enum, or nil for any other type.
func choices(t reflect.Type) []string {
	if t.Kind() != reflect.String || t.NumMethod() == 0 {
		return nil
	}
	if cached, ok := choiceCache.Load(t); ok {
		return cached.([]string)
	}
	var names []string
	if method := reflect.Zero(t).MethodByName("Values"); method.IsValid() {
		for _, value := range method.Call(nil)[0].Seq2() {
			names = append(names, value.String())
		}
	}
	choiceCache.Store(t, names)
	return names
}
