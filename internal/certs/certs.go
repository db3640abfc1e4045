// Package certs turns the certificate files that a config names into TLS settings.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"
)

// loadPair reads a certificate and its key, which may share one file.
func loadPair(certFile, keyFile string, now time.Time) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
	switch {
	case err != nil && keyFile != "":
		return nil, fmt.Errorf("certificate %s with key %s: %w", certFile, keyFile, err)
	case err != nil:
		return nil, fmt.Errorf("certificate %s, which must hold its key too: %w", certFile, err)
	case now.After(pair.Leaf.NotAfter):
		return nil, fmt.Errorf("certificate %s expired on %s", certFile, pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, nil
}

func loadAuthorities(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("certificate authorities: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("certificate authorities: %s holds no PEM certificate", file)
	}
	return authorities, nil
}
