// Package certs turns the certificate files that a config names into TLS settings.
package certs

import (
	"crypto/tls"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"lb/config"
)

var versions = map[config.TLSVersion]uint16{config.TLS12: tls.VersionTLS12, config.TLS13: tls.VersionTLS13}

// Server holds a listener's certificates and follows their files.
type Server struct {
	// Config is ready for tls.Server.
	Config *tls.Config

	pairs   []config.KeyPair
	current atomic.Pointer[catalog]
	stamp   string // the files' sizes and times when they were last read
}

// catalog finds certificates by server name.
type catalog struct {
	byName   map[string][]*tls.Certificate
	fallback *tls.Certificate
}

// NewServer reads the files of a listener. protocols are offered by ALPN.
func NewServer(cfg *config.ListenerTLS, protocols ...string) (*Server, error) {
	s := &Server{pairs: cfg.Certs}
	if cfg.Cert != "" {
		s.pairs = slices.Concat([]config.KeyPair{{Cert: cfg.Cert, Key: cfg.Key}}, cfg.Certs)
	}
	s.Config = &tls.Config{ //nolint:gosec // the oldest version on offer is 1.2
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.current.Load().choose(hello), nil
		},
		NextProtos: protocols,
		MinVersion: versions[cfg.MinVersion],
		MaxVersion: versions[cfg.MaxVersion],
	}
	if cfg.ClientCA != "" {
		var err error
		if s.Config.ClientCAs, err = config.LoadAuthorities(cfg.ClientCA); err != nil {
			return nil, err
		}
		if s.Config.ClientAuth = tls.RequireAndVerifyClientCert; cfg.ClientOptional {
			s.Config.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	if _, err := s.Refresh(); err != nil {
		return nil, err
	}
	return s, nil
}

// Refresh reads the files again if they have changed. After an error the old
// certificates stay, and the same files are not tried twice. One goroutine calls it.
func (s *Server) Refresh() (changed bool, err error) {
	var pairs []config.KeyPair
	for _, pair := range s.pairs {
		pairs = append(pairs, pair.Files()...)
	}
	stamp := stampOf(pairs)
	if stamp == s.stamp {
		return false, nil
	}
	s.stamp = stamp
	next := &catalog{byName: map[string][]*tls.Certificate{}}
	for _, pair := range pairs {
		cert, err := pair.Load()
		if err != nil {
			return false, err
		}
		next.add(cert, pair.Names)
	}
	if next.fallback == nil {
		return false, fmt.Errorf("no certificate in %s", s.pairs[0].Cert)
	}
	s.current.Store(next)
	return true, nil
}

func stampOf(pairs []config.KeyPair) string {
	var stamp strings.Builder
	fmt.Fprintln(&stamp, len(pairs))
	for _, pair := range pairs {
		for _, file := range []string{pair.Cert, pair.Key} {
			if info, err := os.Stat(file); err == nil {
				fmt.Fprintln(&stamp, file, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return stamp.String()
}

func (c *catalog) add(cert *tls.Certificate, names []string) {
	if c.fallback == nil {
		c.fallback = cert
	}
	if len(names) == 0 {
		names = cert.Leaf.DNSNames
	}
	if len(names) == 0 && cert.Leaf.Subject.CommonName != "" {
		names = []string{cert.Leaf.Subject.CommonName}
	}
	for _, name := range names {
		name = strings.ToLower(name)
		c.byName[name] = append(c.byName[name], cert)
	}
}

// choose prefers an exact name to a wildcard, and among several for one name, the first that the client can use.
func (c *catalog) choose(hello *tls.ClientHelloInfo) *tls.Certificate {
	name := strings.ToLower(hello.ServerName)
	candidates := c.byName[name]
	if _, parent, ok := strings.Cut(name, "."); ok && candidates == nil {
		candidates = c.byName["*."+parent]
	}
	if candidates == nil {
		return c.fallback
	}
	usable := slices.IndexFunc(candidates, func(cert *tls.Certificate) bool {
		return len(candidates) == 1 || hello.SupportsCertificate(cert) == nil
	})
	return candidates[max(usable, 0)]
}
