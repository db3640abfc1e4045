package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Limits on a config in any syntax.
const (
	MaxSize    = 16 << 20 // bytes, over all its files
	MaxFiles   = 10_000
	MaxNesting = 32

	maxProblems = 1000
)

const hidden = "***"

// Options adjust a load.
type Options struct {
	// SyntaxOnly needs no named file, user or variable to exist.
	SyntaxOnly bool
}

// Loaded is a valid config with what was learnt in reading it.
type Loaded struct {
	Config *Config
	Notes  []Note
	// Files are the config files that were read.
	Files []string

	places *place
}

// Position returns where the part of the model at a path, such as ("route", 2), was written.
func (l *Loaded) Position(path ...any) Position { return l.places.find(steps(path)) }

// Draft is a config being read. The loader of a syntax fills Config, says where
// its parts were written and what is wrong, and calls Finish.
type Draft struct {
	Options
	// Config starts with its defaults. Make its parts with Defaults too.
	Config *Config

	dir      string
	places   *place
	problems Problems
	notes    []Note
	files    []string
	size     int
	secrets  []string
	// refused holds the paths that already have a problem, so that one mistake gets one message.
	refused map[string]bool
}

// NewDraft starts a config whose main file is name. Relative paths start at its directory.
func NewDraft(name string, options Options) *Draft {
	config := Defaults[Config]()
	config.Pools = map[string]*Pool{}
	dir, _ := filepath.Abs(filepath.Dir(name)) // without a working directory, paths stay relative
	return &Draft{
		Options: options,
		Config:  &config,
		dir:     dir,
		places:  &place{at: Position{File: name}},
		refused: map[string]bool{},
	}
}

// Path resolves a path that the config names.
func (d *Draft) Path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.dir, name)
}

// ReadFile reads a config file, or one that it includes, within the limits, as Text gives it.
func (d *Draft) ReadFile(name string) (string, error) {
	if len(d.files) >= MaxFiles {
		return "", fmt.Errorf("the config has more than %d files", MaxFiles)
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(MaxSize-d.size)+1))
	if err != nil {
		return "", err
	}
	d.files = append(d.files, name)
	text, err := d.Text(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// Text counts a file against the size limit and returns it without a BOM and with LF line ends.
func (d *Draft) Text(data []byte) (string, error) {
	if d.size += len(data); d.size > MaxSize {
		return "", fmt.Errorf("the config is larger than %d MiB", MaxSize>>20)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("the file is UTF-16 or binary; save it as UTF-8")
	}
	return lineEnds.Replace(strings.TrimPrefix(string(data), "\ufeff")), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Place records where a part of the model was written. The path is its TOML
// keys and list indexes, such as ("pool", "web", "backends", 0). A problem in a
// part that has no place of its own is reported at the nearest part around it.
func (d *Draft) Place(at Position, path ...any) {
	p := d.places
	for _, step := range steps(path) {
		p = p.child(step, at)
	}
	p.at = at
}

// Errorf refuses the config.
func (d *Draft) Errorf(at Position, format string, args ...any) {
	if !d.Full() {
		d.problems = append(d.problems, Problem{at, fmt.Sprintf(format, args...)})
	}
}

// Full says that further problems will be dropped, so that none is worth the work of wording it.
func (d *Draft) Full() bool { return len(d.problems) >= maxProblems }

// Notef records a directive that is ignored or that differs.
func (d *Draft) Notef(at Position, kind NoteKind, format string, args ...any) {
	at.Text = ""
	d.notes = append(d.notes, Note{at, kind, fmt.Sprintf(format, args...)})
}

// Err returns the Problems so far, or nil. A loader that cannot go on returns it in place of Finish.
func (d *Draft) Err() error {
	if len(d.problems) == 0 {
		return nil
	}
	problems := distinct(d.problems)
	for i := range problems {
		for _, secret := range d.secrets {
			if len(secret) < 4 { // hiding "1" or "a" everywhere would garble the line and point at the secret
				continue
			}
			problems[i].At.Text = strings.ReplaceAll(problems[i].At.Text, secret, hidden)
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.At.compare(b.At) })
	return problems
}

// Finish normalises and validates the model. Its error is Problems.
func (d *Draft) Finish() (*Loaded, error) {
	report{config: d.Config, syntaxOnly: d.SyntaxOnly, draft: d, path: make([]string, 0, MaxNesting)}.walk(reflect.ValueOf(d.Config).Elem(), field{})
	if err := d.Err(); err != nil {
		return nil, err
	}
	notes := distinct(d.notes)
	slices.SortStableFunc(notes, func(a, b Note) int { return a.At.compare(b.At) })
	return &Loaded{Config: d.Config, Notes: notes, Files: d.files, places: d.places}, nil
}

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line))
}

// distinct drops repeats, which arise when many parts inherit one line.
func distinct[S ~[]E, E comparable](list S) S {
	seen := map[E]bool{}
	return slices.DeleteFunc(slices.Clone(list), func(e E) bool {
		repeat := seen[e]
		seen[e] = true
		return repeat
	})
}
