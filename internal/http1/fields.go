package http1

import (
	"bytes"
	"iter"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// Field is one line of a head.
type Field struct {
	Name, Value []byte
	line        []byte // as it arrived, with its CRLF
	role        role
}

// EndToEnd reports whether the field belongs to the message itself, and not to
// its framing or to one connection.
func (f *Field) EndToEnd() bool { return f.role < roleLength }

// Fields is the ordered list of a head's fields. Names match in any letter
// case. The slices that it returns hold until the next parse or Reset.
type Fields struct {
	list  []Field
	bytes []byte // the head, then every line added since
	roles roleSet
}

// Reset empties the list and keeps its memory.
func (f *Fields) Reset() { f.list, f.bytes, f.roles = f.list[:0], f.bytes[:0], 0 }

// List returns the fields in order. The caller must not change them.
func (f *Fields) List() []Field { return f.list }

// Size is an upper bound on the bytes that the fields take when written.
func (f *Fields) Size() int { return len(f.bytes) }

// Get returns the first value of a field, or nil.
func (f *Fields) Get(name string) []byte {
	if i := f.index(name); i >= 0 {
		return f.list[i].Value
	}
	return nil
}

// Has reports whether a field is present, even if empty.
func (f *Fields) Has(name string) bool { return f.index(name) >= 0 }

// All yields the value of every line of a field.
func (f *Fields) All(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range f.list {
			if EqualFold(f.list[i].Name, name) && !yield(f.list[i].Value) {
				return
			}
		}
	}
}

// Add appends a line. Control characters in the value become spaces, so a value
// cannot split the head. Framing and hop-by-hop fields are ignored.
func (f *Fields) Add(name string, value []byte) {
	if field, ok := f.newField(name, value); ok {
		f.list = append(f.list, field)
	}
}

// AddOwn is Add without the checks, for what lb adds to every request. The value
// must be lb's own, or come from a parsed head.
func (f *Fields) AddOwn(name *OwnName, value []byte) {
	f.roles.add(name.role)
	f.list = append(f.list, Field{role: name.role})
	fillLine(f, &f.list[len(f.list)-1], name.Text, value)
}

// Set replaces every line of a field with one, under the rules of Add.
func (f *Fields) Set(name string, value []byte) {
	if field, ok := f.newField(name, value); ok {
		f.Del(name)
		f.list = append(f.list, field)
	}
}

// SetValue replaces the value of the i-th line in place, under the rules of Add.
func (f *Fields) SetValue(i int, value []byte) {
	if old := &f.list[i]; old.EndToEnd() {
		*old = appendLine(f, old.Name, value, old.role)
	}
}

// Del removes every line of a field.
func (f *Fields) Del(name string) {
	f.DelFunc(func(field *Field) bool { return EqualFold(field.Name, name) })
}

// DelFunc removes the lines for which drop is true.
func (f *Fields) DelFunc(drop func(*Field) bool) {
	for i := len(f.list) - 1; i >= 0; i-- {
		if drop(&f.list[i]) {
			f.list = slices.Delete(f.list, i, i+1)
		}
	}
}

// Keep copies b into memory that lives as long as the fields, for a new Target or Reason.
func (f *Fields) Keep(b []byte) []byte {
	start := len(f.bytes)
	f.bytes = append(f.bytes, b...)
	return slices.Clip(f.bytes[start:])
}

func (f *Fields) index(name string) int {
	for i := range f.list {
		if EqualFold(f.list[i].Name, name) {
			return i
		}
	}
	return -1
}

func (f *Fields) newField(name string, value []byte) (Field, bool) {
	r := roleOf(name)
	if r >= roleLength || !httpguts.ValidHeaderFieldName(name) {
		return Field{}, false
	}
	f.roles.add(r)
	return appendLine(f, name, value, r), true
}

func appendLine[T text](f *Fields, name T, value []byte, r role) Field {
	field := Field{role: r}
	fillLine(f, &field, name, value)
	for i, c := range field.Value {
		if isControl(c) {
			field.Value[i] = ' '
		}
	}
	return field
}

func fillLine[T text](f *Fields, field *Field, name T, value []byte) {
	start := len(f.bytes)
	f.bytes = append(append(append(append(f.bytes, name...), ':', ' '), value...), '\r', '\n')
	line := slices.Clip(f.bytes[start:])
	field.Name, field.Value, field.line = line[:len(name):len(name)], line[len(name)+2:len(line)-2:len(line)-2], line
}

// split indexes the field lines of a block that ends with its empty line.
// RFC 9112 section 5.1 has a proxy refuse space before the colon in a request,
// and remove it from a response.
func (f *Fields) split(block []byte, trimNames bool) error {
	for {
		end := bytes.IndexByte(block, '\n')
		if end < 1 || block[end-1] != '\r' {
			return errBareLF
		}
		if end == 1 {
			return nil
		}
		if len(f.list) == maxFields {
			return errTooManyFields
		}
		line := block[: end+1 : end+1]
		block = block[end+1:]

		nameEnd := 0
		for tokenBytes[line[nameEnd]] {
			nameEnd++
		}
		colon := nameEnd
		for trimNames && line[colon] == ' ' {
			colon++
		}
		if nameEnd == 0 || line[colon] != ':' {
			return errFieldName
		}
		f.list = append(f.list, Field{})
		field := &f.list[len(f.list)-1] // filled in place: copying one costs more than parsing it
		field.Name, field.Value, field.line = line[:nameEnd:nameEnd], trimSpace(line[colon+1:end-1]), line
		field.role = roleOf(field.Name)
		if f.roles.add(field.role); colon != nameEnd {
			fillLine(f, field, field.Name, field.Value)
		}
	}
}

// first returns the value of the first field with a role, or nil.
func (f *Fields) first(r role) []byte {
	if f.roles.has(r) {
		for i := range f.list {
			if f.list[i].role == r {
				return f.list[i].Value
			}
		}
	}
	return nil
}

// options are the members of Connection that lb acts on.
type options struct{ close, keepAlive, upgrade bool }

// readConnection reads Connection and marks the fields that it names as hop-by-hop.
func (f *Fields) readConnection() (o options, err error) {
	if !f.roles.has(roleConnection) {
		return o, nil
	}
	count := 0
	for i := range f.list {
		if f.list[i].role != roleConnection {
			continue
		}
		for option := range Tokens(f.list[i].Value) {
			switch count++; {
			case count > maxOptions:
				return o, errTooManyOptions
			case EqualFold(option, "keep-alive"):
				o.keepAlive = true
			case EqualFold(option, "close"):
				o.close = true
			case EqualFold(option, "upgrade"):
				o.upgrade = true
			default:
				f.markHop(option)
			}
		}
	}
	return o, nil
}

func (f *Fields) markHop(name []byte) {
	for i := range f.list {
		if field := &f.list[i]; field.EndToEnd() && field.role != roleHost && EqualFold(field.Name, name) {
			field.role = roleHop
		}
	}
}
