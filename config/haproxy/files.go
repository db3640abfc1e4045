package haproxy

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// path resolves a file's name as HAProxy does: from base if given, else by default-path.
func (l *line) path(base, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	if !filepath.IsAbs(name) {
		name, _ = filepath.Abs(filepath.Join(l.loader.baseDir(l.at), name)) // without a working directory, it stays relative
	}
	return name
}

// readFile reads a file that the line names. A syntax check goes on without a missing one.
func (l *line) readFile(name string, read func(path string) (string, error)) (text string, ok bool) {
	if l.err != nil {
		return "", false
	}
	text, err := read(l.path("", name))
	switch {
	case err == nil:
		return text, true
	case l.loader.SyntaxOnly && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)):
		l.differs("%s cannot be read, so its contents are left out", name)
	default:
		l.failf("%v", err)
	}
	return "", false
}

// listFile gives the lines of a pattern or map file.
func (l *line) listFile(name string) []string {
	text, _ := l.readFile(name, l.loader.readList)
	if !l.loader.afford(l.at, len(text)) {
		return nil
	}
	var entries []string
	for entry := range strings.SplitSeq(text, "\n") {
		if trimmed := strings.TrimLeft(entry, " \t"); trimmed != "" && entry[0] != '#' {
			entries = append(entries, trimmed)
		}
	}
	return entries
}

// readList reads a file once, so that it counts once against the size limit however many lines use it.
func (ld *loader) readList(path string) (text string, err error) {
	text, known := ld.lists[path]
	if !known {
		if text, err = ld.ReadFile(path); err == nil {
			ld.lists[path] = text
		}
	}
	return text, err
}
