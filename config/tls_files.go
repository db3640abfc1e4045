package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Load reads a certificate and its key, which may share one file.
func (p KeyPair) Load() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(p.Cert, cmp.Or(p.Key, p.Cert))
	switch {
	case err != nil && p.Key != "":
		return nil, fmt.Errorf("certificate %s with key %s: %w", p.Cert, p.Key, err)
	case err != nil:
		return nil, fmt.Errorf("certificate %s, with its key in the same file: %w", p.Cert, err)
	case time.Now().After(pair.Leaf.NotAfter):
		return nil, fmt.Errorf("certificate %s expired on %s", p.Cert, pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, nil
}

// Files returns the pair, or one for each file if it names a directory. A key
// that is not named may lie beside its certificate, with .key added.
func (p KeyPair) Files() (files []KeyPair) {
	entries, err := os.ReadDir(p.Cert)
	if err != nil {
		files = append(files, p)
	}
	for _, entry := range entries {
		name := entry.Name()
		if name[0] != '.' && !entry.IsDir() && !slices.Contains([]string{".key", ".ocsp", ".issuer", ".sctl"}, filepath.Ext(name)) {
			files = append(files, KeyPair{Cert: filepath.Join(p.Cert, name)})
		}
	}
	for i, file := range files {
		if _, err := os.Stat(file.Cert + ".key"); file.Key == "" && err == nil {
			files[i].Key = file.Cert + ".key"
		}
	}
	return files
}

// LoadAuthorities reads a PEM file of certificates to trust.
func LoadAuthorities(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return authorities, nil
}

func (p *KeyPair) validate(r report) {
	switch {
	case p.Cert == "":
		r.errorf("cert", "name the PEM file that holds the certificate")
	case !r.syntaxOnly:
		files := p.Files()
		if len(files) == 0 {
			r.errorf("cert", "the directory %s holds no certificate", p.Cert)
		}
		for _, file := range files {
			if _, err := file.Load(); err != nil {
				r.errorf("cert", "%v", err)
			}
		}
	}
}

func (r report) authorities(key, file string) {
	if file != "" && !r.syntaxOnly {
		if _, err := LoadAuthorities(file); err != nil {
			r.errorf(key, "%v", err)
		}
	}
}

func (t *ListenerTLS) validate(r report) {
	if t.Cert != "" || len(t.Certs) == 0 {
		(&KeyPair{Cert: t.Cert, Key: t.Key}).validate(r)
	}
	r.authorities("client_ca", t.ClientCA)
	if t.MinVersion > t.MaxVersion {
		r.errorf("max_version", "is older than min_version")
	}
}

func (t *BackendTLS) validate(r report) {
	if t.Cert != "" || t.Key != "" {
		(&KeyPair{Cert: t.Cert, Key: t.Key}).validate(r)
	}
	r.authorities("ca", t.CA)
}
