package config

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// validator is a part of the model with checks of its own. They run after those
// of its members, and may normalise it, provided that doing so twice changes nothing.
type validator interface{ validate(r report) }

// report takes the problems of one part of the model.
type report struct {
	config *Config
	// syntaxOnly says that files, users and variables need not exist.
	syntaxOnly bool

	draft *Draft
	path  []string
}

// errorf reports a problem at a key of this part. The key may be dotted
// ("timeout.head", "backends.2"), or empty for the part itself.
func (r report) errorf(key, format string, args ...any) {
	r.under(key).fail(fmt.Sprintf(format, args...))
}

// unknown reports a name that is not among the valid ones.
func (r report) unknown(key, what, got string, valid []string) {
	r.under(key).fail(Unknown(what, got, valid))
}

func (r report) under(key string) report {
	if key == "" {
		return r
	}
	return r.at(strings.Split(key, ".")...)
}

func (r report) at(steps ...string) report {
	r.path = slices.Concat(r.path, steps)
	return r
}

// within is at without the copy, so its result is good only until r's next call of it.
func (r report) within(step string) report {
	r.path = append(r.path, step)
	return r
}

// name spells the path as in "pool.web.backends[2].weight", counting from 1.
func (r report) name() string {
	var name strings.Builder
	for _, step := range r.path {
		if index, err := strconv.Atoi(step); err == nil {
			fmt.Fprintf(&name, "[%d]", index+1)
		} else {
			name.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}

// fail reports a problem here, unless this part or one around it could not even be read.
func (r report) fail(message string) {
	for around := r; len(around.path) > 0; around.path = around.path[:len(around.path)-1] {
		if r.draft.refused[around.name()] {
			return
		}
	}
	if r.config == nil { // still decoding
		r.draft.refused[r.name()] = true
	}
	r.say(r, message)
}

// say reports a problem of this part at the line of another.
func (r report) say(line report, message string) {
	if len(r.path) > 0 {
		message = r.name() + ": " + message
	}
	r.draft.Errorf(r.draft.places.find(line.path), "%s", message)
}

// walk checks v and all within it against their tags and their validate methods.
func (r report) walk(v reflect.Value, f field) {
	switch kind := v.Kind(); {
	case isScalar(v.Type()):
		r.checkScalar(v, f)
	case kind == reflect.Pointer:
		if !v.IsNil() {
			r.walk(v.Elem(), f)
		}
	case kind == reflect.Struct:
		for _, member := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(member.index); member.section || member.preset != "" || !value.IsZero() {
				r.within(member.key).walk(value, member)
			}
		}
	case v.Len() == 0:
		v.SetZero() // empty and absent are one model
	case kind == reflect.Slice:
		f.preset = "item" // an item is never "not set"
		for i := range v.Len() {
			r.within(strconv.Itoa(i)).walk(v.Index(i), f)
		}
	default:
		for _, name := range sortedKeys(v) {
			item := reflect.New(v.Type().Elem()).Elem()
			item.Set(v.MapIndex(name))
			r.within(name.String()).walk(item, f)
			v.SetMapIndex(name, item)
		}
	}
	if part, ok := v.Addr().Interface().(validator); ok {
		part.validate(r)
	}
}

func sortedKeys(m reflect.Value) []reflect.Value {
	return slices.SortedFunc(m.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
}

func (r report) checkScalar(v reflect.Value, f field) {
	switch {
	case v.IsZero() && f.preset == "":
	case v.Kind() == reflect.String:
		r.checkString(v, f)
	case v.CanInt() || v.CanUint() || v.CanFloat():
		switch n := number(v); {
		case f.least == "" && n < 0:
			r.fail("must not be negative")
		case n < f.lowest:
			r.fail("must be at least " + f.least)
		case f.most != "" && n > f.highest:
			r.fail("must be at most " + f.most)
		}
	}
}

func (r report) checkString(v reflect.Value, f field) {
	text := v.String()
	if f.secret && text != "" {
		r.draft.secrets = append(r.draft.secrets, text)
	}
	if valid := choices(v.Type()); valid != nil {
		if i := slices.IndexFunc(valid, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
			v.SetString(valid[i])
		} else {
			r.fail(Unknown("value", text, valid))
		}
	}
	if f.path {
		v.SetString(r.draft.Path(text))
	}
	if f.exists && !r.syntaxOnly {
		if file, err := os.Open(v.String()); err != nil {
			r.fail(err.Error())
		} else {
			file.Close()
		}
	}
}
