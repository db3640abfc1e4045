// Package proxy finds and starts lb and the proxies that it is compared with.
package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"text/template"

	"lb/bench/internal/proc"
	"lb/internal/certs/selfsigned"
)

// Program is a proxy, by the name of its binary.
type Program string

// The programs.
const (
	LB      Program = "lb"
	HAProxy Program = "haproxy"
	Nginx   Program = "nginx"
	Caddy   Program = "caddy"
)

var programs = map[Program]struct {
	title, file, version string
	args                 []string
}{
	LB:      {"lb", "lb.toml", "version", []string{"run", "-f"}},
	HAProxy: {"HAProxy", "haproxy.cfg", "-v", []string{"-db", "-f"}},
	Nginx:   {"nginx", "nginx.conf", "-v", []string{"-p", ".", "-e", "stderr", "-g", "daemon off; pid nginx.pid;", "-c"}},
	Caddy:   {"Caddy", "Caddyfile", "version", []string{"run", "--config"}},
}

// Title is the name as its makers write it.
func (p Program) Title() string { return programs[p].title }

// File is the name of its config file.
func (p Program) File() string { return programs[p].file }

// Binary is an installed program.
type Binary struct {
	Program Program
	Path    string
}

// Find looks on the PATH and in /usr/sbin, which Debian leaves off a user's PATH.
func Find(p Program) (Binary, error) {
	for _, name := range []string{string(p), "/usr/sbin/" + string(p)} {
		if path, err := exec.LookPath(name); err == nil {
			return Binary{p, path}, nil
		}
	}
	return Binary{}, fmt.Errorf("%s is not installed", p)
}

// Version is the version number that the binary reports, or "" if it reports none.
func (b Binary) Version() string {
	out, _ := exec.Command(b.Path, programs[b.Program].version).CombinedOutput()
	line, _, _ := bytes.Cut(out, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte("go1"))
	return string(regexp.MustCompile(`\d+\.\d+\.\d+`).Find(line))
}

// Launch says how to start a proxy.
type Launch struct {
	Dir     string   // holds the config and whatever the proxy writes
	Config  []byte   // the config file's text
	Address string   // where that config listens
	Wrapper []string // a command to run it under, such as taskset
}

// Start runs the proxy and waits until it listens.
func (b Binary) Start(ctx context.Context, l Launch) (*proc.Process, error) {
	if err := os.MkdirAll(l.Dir, 0o755); err != nil {
		return nil, err
	}
	file := filepath.Join(l.Dir, b.Program.File())
	if err := os.WriteFile(file, l.Config, 0o600); err != nil {
		return nil, err
	}
	args := slices.Concat(l.Wrapper, []string{b.Path}, programs[b.Program].args, []string{file})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = l.Dir
	// lb's token and Caddy's state stay apart from those of the user's own instances.
	cmd.Env = append(os.Environ(), "LB_RUNTIME_DIR="+filepath.Join(l.Dir, "run"), "XDG_CONFIG_HOME="+l.Dir, "XDG_DATA_HOME="+l.Dir)
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	process.Name = b.Program.Title()
	if err := process.AwaitPort(ctx, l.Address); err != nil {
		process.Kill()
		return nil, err
	}
	return process, nil
}

// WriteCertificate saves a certificate for localhost with its key, and returns client settings that trust it.
func WriteCertificate(path string) (*tls.Config, error) {
	cert := selfsigned.New("localhost")
	return selfsigned.Trusted(cert), os.WriteFile(path, []byte(cert.PEM()), 0o600)
}

// Render fills in the named config template.
func Render[T any](templates *template.Template, name string, data T) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data)
	return text.Bytes(), err
}
