package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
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
}

// shorthand is a struct that may be written as a string.
type shorthand interface{ fromString(string) }

// defaulter is a struct with defaults that tags cannot state. They are set after the tags'.
type defaulter interface{ setDefaults() }

var (
	fieldCache sync.Map // reflect.Type to []field
	textType   = reflect.TypeFor[encoding.TextUnmarshaler]()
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
		fields = append(fields, field{
			key: key, index: f.Index,
			preset: f.Tag.Get("default"), least: f.Tag.Get("min"), most: f.Tag.Get("max"),
			secret: f.Tag.Get("secret") != "", path: f.Tag.Get("path") != "", exists: f.Tag.Get("exists") != "",
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

// isScalar reports whether a value of the type is written as one string, number or boolean.
func isScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Map, reflect.Pointer:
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
		member := v.FieldByIndex(f.index)
		setDefaults(member)
		if f.preset != "" {
			member.SetZero()
			mustSetText(member, f.preset)
		}
	}
	if part, ok := v.Addr().Interface().(defaulter); ok {
		part.setDefaults()
	}
}

// mustSetText sets v from the text of a tag, where a mistake is lb's own.
func mustSetText(v reflect.Value, text string) {
	if v.Kind() == reflect.Slice && !isScalar(v.Type()) {
		for part := range strings.SplitSeq(text, ",") {
			item := newDefault(v.Type().Elem())
			mustSetText(item, strings.TrimSpace(part))
			v.Set(reflect.Append(v, item))
		}
	} else if err := setText(v, text); err != nil {
		panic(fmt.Sprintf("config: tag %q on a %s: %v", text, v.Type(), err))
	}
}

// setText is the one reader of scalar values.
func setText(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		*target = d
		return expected(err, `a duration with a unit, such as "500ms", "10s" or "5m"`)
	case *netip.Prefix:
		prefix, err := ParsePrefix(text)
		*target = prefix
		return expected(err, `an IP address or a range such as "10.0.0.0/8"`)
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case shorthand:
		target.fromString(text)
		return nil
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(newDefault(v.Type().Elem()).Addr())
		return setText(v.Elem(), text)
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return expected(err, "true or false")
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return expected(err, "a whole number")
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return expected(err, "a whole number")
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		if math.IsNaN(n) || math.IsInf(n, 0) {
			err = strconv.ErrRange
		}
		v.SetFloat(n)
		return expected(err, "a number")
	}
	return errors.New("expected a table" + firstKeys(v.Type()))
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

func expected(err error, what string) error {
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("out of range")
	case err != nil:
		return errors.New("expected " + what)
	}
	return nil
}

// choices returns the valid values of an enum, or nil for any other type.
func choices(t reflect.Type) []string {
	if t.Kind() != reflect.String || t.NumMethod() == 0 {
		return nil
	}
	method := reflect.Zero(t).MethodByName("Values")
	if !method.IsValid() {
		return nil
	}
	var names []string
	for _, value := range method.Call(nil)[0].Seq2() {
		names = append(names, value.String())
	}
	return names
}
