// Package haproxy reads haproxy.cfg into lb's config model.
//
// Files are cut into lines and sections. Each line is looked up in a table of
// keywords, whose row either applies it to a proxy or says why it is ignored,
// differs or is refused. The proxies then become listeners, routes and pools.
package haproxy

import (
	"os"
	"path/filepath"
	"strings"

	"lb/config"
)

const (
	maxLineBytes = 1 << 20
	maxNesting   = config.MaxNesting
	// maxExpansion bounds the model's size once defaults, ACLs and rules are
	// copied to every place that uses them.
	maxExpansion = 64 << 20
	// itemCost is what one copied line or rule counts against maxExpansion.
	itemCost = 64
)

// loader is one load in progress.
type loader struct {
	*config.Draft
	global
	sections []*section
	// env holds HAProxy's own variables, and what setenv and its kin have changed; nil is unset.
	env map[string]*string
	// setsMethod says that some rule changes the method, which HAProxy's fetches do not notice.
	setsMethod bool
	variables  int
	spent      int
	proxies    []*proxy
	backends   map[string]*proxy

	lists       map[string]string
	stored      map[string]config.KeyPair
	resolvers   map[string]*config.DNS
	userlists   map[string]*userlist
	errorSets   map[string]errorPages
	stickTables map[string]*stickTable
	trackers    map[string][]tracker
}

// Load reads files, and the *.cfg files of directories, as one config.
func Load(paths []string, options config.Options) (*config.Loaded, error) {
	ld := newLoader(paths[0], options)
	for _, path := range paths {
		names, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			text, err := ld.ReadFile(name)
			if err != nil {
				return nil, err
			}
			ld.read(name, text)
		}
	}
	return ld.finish()
}

func newLoader(name string, options config.Options) *loader {
	return &loader{
		Draft:       config.NewDraft(name, options),
		env:         map[string]*string{"HAPROXY_TCP_LOG_FMT": new(tcpLog), "HAPROXY_HTTP_LOG_FMT": new(httpLog), "HAPROXY_HTTPS_LOG_FMT": new(httpsLog)},
		backends:    map[string]*proxy{},
		lists:       map[string]string{},
		stored:      map[string]config.KeyPair{},
		resolvers:   map[string]*config.DNS{},
		userlists:   map[string]*userlist{},
		errorSets:   map[string]errorPages{},
		stickTables: map[string]*stickTable{},
	}
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".cfg") && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			names = append(names, filepath.Join(path, name))
		}
	}
	return names, err
}

func (ld *loader) finish() (*config.Loaded, error) {
	ld.applySections()
	ld.applyProxies()
	ld.link()
	// A model built from refused lines would add errors that are only their echoes.
	if err := ld.Err(); err != nil {
		return nil, err
	}
	ld.build()
	return ld.Finish()
}

// afford counts bytes against maxExpansion and reports whether they fit.
func (ld *loader) afford(at config.Position, bytes int) bool {
	within := ld.spent <= maxExpansion
	if ld.spent += bytes; within && ld.spent > maxExpansion {
		ld.Errorf(at, "the config is larger than %d MiB once defaults, ACLs and rules are copied to where they are used", maxExpansion>>20)
	}
	return ld.spent <= maxExpansion
}

func (ld *loader) getenv(name string) (string, bool) {
	value, changed := ld.env[name]
	if !changed {
		return os.LookupEnv(name)
	}
	if value == nil {
		return "", false
	}
	return *value, true
}

// file is the state of reading one file.
type file struct {
	blocks  []block
	section *section
}

// read cuts a file into sections.
func (ld *loader) read(name, text string) {
	var f file
	number := 0
	for raw := range strings.SplitSeq(text, "\n") {
		number++
		l := &line{loader: ld, at: config.Position{File: name, Line: number, Text: raw}}
		if f.skipping() && !strings.HasPrefix(strings.TrimSpace(raw), ".") {
			continue
		}
		switch l.split(); {
		case !l.more():
		case strings.HasPrefix(l.peek(), "."):
			f.preprocess(l)
		default:
			f.add(l)
		}
		l.report()
	}
	for _, open := range f.blocks {
		ld.Errorf(open.opened.at, ".if has no .endif")
	}
}
