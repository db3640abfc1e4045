package config

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

// reference writes a section for each struct of the model, under the first key that has it.
type reference struct {
	t        *testing.T
	comments map[string]string // by "Type" and "Type.Field"
	paths    map[reflect.Type]string
	shared   map[reflect.Type]bool
	out      strings.Builder
}

func TestDocsListEveryKey(t *testing.T) {
	if os.Getenv("CI") != "true" && os.Getenv("UPDATE") != "true" {
		t.Skip("runs in CI; `make docs` rewrites the reference")
	}
	const page, marker = "../docs/config.md", "`make docs`. -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(text), marker)
	r := &reference{t: t, comments: readComments(t), paths: map[reflect.Type]string{}, shared: map[reflect.Type]bool{}}
	r.claim(reflect.TypeFor[Config]())
	r.section(reflect.TypeFor[Config](), "")
	lbtest.Golden(t, page, intro+marker+r.out.String())
}

func readComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		owner := ""
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				owner = node.Name.Name
			case *ast.Field:
				if node.Tag != nil && len(node.Names) > 0 {
					comments[owner+"."+node.Names[0].Name] = strings.Join(strings.Fields(node.Doc.Text()), " ")
				}
			}
		}
	}
	return comments
}

func core(t reflect.Type) reflect.Type {
	for !isScalar(t) && t.Kind() != reflect.Struct {
		t = t.Elem()
	}
	return t
}

func pathOf(parent string, owner reflect.Type, f field) string {
	path := strings.TrimPrefix(parent+"."+f.key, ".")
	if owner.FieldByIndex(f.index).Type.Kind() == reflect.Map {
		path += ".NAME"
	}
	return path
}

// claim gives each struct its shortest path.
func (r *reference) claim(root reflect.Type) {
	r.paths[root] = ""
	for queue := []reflect.Type{root}; len(queue) > 0; queue = queue[1:] {
		for _, f := range fieldsOf(queue[0]) {
			if t := core(queue[0].FieldByIndex(f.index).Type); !isScalar(t) && r.paths[t] == "" {
				r.paths[t] = pathOf(r.paths[queue[0]], queue[0], f)
				queue = append(queue, t)
			} else {
				r.shared[t] = true
			}
		}
	}
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// title is a struct's key, or its name in words if several keys have it.
func (r *reference) title(t reflect.Type) string {
	if r.shared[t] {
		return t.Name()[:1] + strings.ToLower(wordStart.ReplaceAllString(t.Name(), "$1 $2"))[1:] + " table"
	}
	return cmp.Or(r.paths[t], "Top level")
}

func (r *reference) section(t reflect.Type, path string) {
	level := "##"
	if strings.Contains(strings.ReplaceAll(path, ".NAME", ""), ".") {
		level = "###"
	}
	fmt.Fprintf(&r.out, "\n%s %s\n\n", level, r.title(t))
	if reflect.PointerTo(t).Implements(reflect.TypeFor[shorthand]()) {
		fmt.Fprintf(&r.out, "A string in place of this table sets `%s`.\n\n", shorthandKey(t))
	}
	fields := fieldsOf(t)
	if base := t.Field(0); base.Anonymous && r.paths[base.Type] != "" {
		fields = r.inherit(t, base.Type)
	}
	if len(fields) > 0 {
		r.out.WriteString("| Key | Value | Default | Meaning |\n|---|---|---|---|\n")
	}
	for _, f := range fields {
		member := t.FieldByIndex(f.index)
		fmt.Fprintf(&r.out, "| `%s` | %s | %s | %s |\n", f.key, r.kind(member.Type, f), preset(t, f), r.meaning(t, f))
	}
	for _, f := range fields {
		if inner := core(t.FieldByIndex(f.index).Type); r.paths[inner] == pathOf(path, t, f) {
			r.section(inner, r.paths[inner])
		}
	}
}

// inherit points to the section of an embedded struct, and returns the keys that differ from it.
func (r *reference) inherit(t, base reflect.Type) []field {
	fmt.Fprintf(&r.out, "The keys of %s, and:\n\n", r.link("the "+strings.ToLower(r.title(base)), base))
	return slices.DeleteFunc(slices.Clone(fieldsOf(t)), func(f field) bool {
		return f.index[0] == 0 && preset(t, f) == preset(base, field{index: f.index[1:]})
	})
}

func shorthandKey(t reflect.Type) string {
	v := newDefault(t)
	v.Addr().Interface().(shorthand).fromString("x")
	for _, f := range fieldsOf(t) {
		if !reflect.DeepEqual(v.FieldByIndex(f.index).Interface(), newDefault(t).FieldByIndex(f.index).Interface()) {
			return f.key
		}
	}
	return ""
}

func preset(t reflect.Type, f field) string {
	v := newDefault(t).FieldByIndex(f.index)
	if v.IsZero() || v.Kind() == reflect.Struct && !isScalar(v.Type()) {
		return ""
	}
	return "`" + encode(v, v).inline() + "`"
}

func (r *reference) link(text string, t reflect.Type) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.NewReplacer(".", "", " ", "-").Replace(strings.ToLower(r.title(t))))
}

func (r *reference) kind(t reflect.Type, f field) string {
	named := map[string]string{
		"Duration": "duration", "Prefix": "range", "Size": "size", "Template": "template", "Condition": "condition",
		"Key": "key", "Regexp": "regular expression", "bool": "true or false",
	}
	kind := named[t.Name()]
	switch {
	case kind != "":
	case choices(t) != nil:
		kind = "`" + strings.Join(choices(t), "`, `") + "`"
	case isScalar(t) && f.path:
		kind = "file"
	case t.PkgPath() == "" && (reflect.Zero(t).CanInt() || reflect.Zero(t).CanUint() || reflect.Zero(t).CanFloat()):
		kind = "number"
	case isScalar(t):
		kind = "text"
	case t.Kind() == reflect.Struct:
		return r.link("table", t)
	case t.Kind() == reflect.Slice:
		return "list: " + r.kind(t.Elem(), f)
	case t.Kind() == reflect.Map:
		return "by name: " + strings.TrimPrefix(r.kind(t.Elem(), f), "optional ")
	case isScalar(t.Elem()):
		return r.kind(t.Elem(), f)
	default:
		return "optional " + r.kind(t.Elem(), f)
	}
	if f.least != "" {
		kind += ", from " + f.least
	}
	if f.most != "" {
		kind += ", up to " + f.most
	}
	return kind
}

// meaning turns "Hold is how long…" into "How long…", and "Pool takes…" into "Takes…".
func (r *reference) meaning(t reflect.Type, f field) string {
	owner := t
	if len(f.index) > 1 {
		owner = t.FieldByIndex(f.index[:len(f.index)-1]).Type
	}
	name := t.FieldByIndex(f.index).Name
	text := r.comments[owner.Name()+"."+name]
	if text == "" {
		r.t.Errorf("%s.%s has no comment", owner.Name(), name)
		return ""
	}
	for _, subject := range []string{name + " is ", name + " are "} {
		text = strings.TrimPrefix(text, subject)
	}
	if rest, ok := strings.CutPrefix(text, name+" "); ok && strings.HasSuffix(strings.Fields(rest)[0], "s") && !strings.HasPrefix(rest, "rules ") {
		text = rest
	}
	if rest, ok := strings.CutPrefix(text, name+" "); ok && wordStart.MatchString(name) {
		text = "`" + f.key + "` " + rest
	}
	if !strings.HasPrefix(text, "lb") && !strings.HasPrefix(text, "host:") {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.ReplaceAll(text, "|", `\|`)
}
