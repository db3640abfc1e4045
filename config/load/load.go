// Package load reads a config file in whichever syntax it has.
package load

import (
	"errors"
	"path/filepath"
	"strings"

	"lb/config"
	"lb/config/haproxy"
	"lb/config/nginx"
)

// Format is the syntax of a config file. It serves as a command-line flag.
type Format string

// The syntaxes. The empty Format goes by the file's name.
const (
	TOML    Format = "toml"
	HAProxy Format = "haproxy"
	Nginx   Format = "nginx"
)

// Formats lists the valid names.
func Formats() []string { return []string{string(TOML), string(HAProxy), string(Nginx)} }

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in help.
func (*Format) Type() string { return strings.Join(Formats(), "|") }

// Set reads the flag.
func (f *Format) Set(name string) error {
	switch format := Format(strings.ToLower(name)); format {
	case TOML, HAProxy, Nginx:
		*f = format
		return nil
	}
	return errors.New(config.Unknown("format", name, Formats()))
}

// Source says where a config comes from.
type Source struct {
	// Paths holds one file, or in HAProxy's syntax any number of files and directories.
	Paths  []string
	Format Format
	config.Options
}

// Load reads and validates the config. When the fault is in its text, the error is config.Problems.
func (s Source) Load() (*config.Loaded, error) {
	if len(s.Paths) == 0 {
		return nil, errors.New("no config file is named")
	}
	format := s.Format
	if format == "" {
		format = formatOf(s.Paths[0])
	}
	if len(s.Paths) > 1 && format != HAProxy {
		return nil, errors.New("only HAProxy's syntax takes several files")
	}
	if format == HAProxy {
		return haproxy.Load(s.Paths, s.Options)
	}
	draft := config.NewDraft(s.Paths[0], s.Options)
	text, err := draft.ReadFile(s.Paths[0])
	if err != nil {
		return nil, err
	}
	if format == Nginx {
		return nginx.Load(draft, s.Paths[0], text)
	}
	return draft.LoadTOML(text)
}

func formatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".cfg":
		return HAProxy
	case ".conf":
		return Nginx
	}
	return TOML
}
