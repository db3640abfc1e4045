// Package selfsigned makes throwaway certificates for tests and benchmarks.
package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Cert is a P-256 certificate that is its own authority, for servers and clients alike.
type Cert struct {
	CertPEM, KeyPEM string
	Pair            tls.Certificate
}

// New returns a certificate for a name and for 127.0.0.1 that is good for a year.
func New(name string) Cert { return Expiring(name, time.Now().AddDate(1, 0, 0)) }

// Expiring returns a certificate that is good until end.
func Expiring(name string, end time.Time) Cert {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: end.AddDate(-2, 0, 0), NotAfter: end, IsCA: true, BasicConstraintsValid: true,
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	secret := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	return Cert{string(cert), string(secret), must(tls.X509KeyPair(cert, secret))}
}

// PEM is the certificate and its key in one file.
func (c Cert) PEM() string { return c.CertPEM + c.KeyPEM }

// Trusted returns client settings that trust these certificates alone.
func Trusted(certs ...Cert) *tls.Config {
	roots := x509.NewCertPool()
	for _, c := range certs {
		roots.AddCert(c.Pair.Leaf)
	}
	return &tls.Config{RootCAs: roots}
}

// must is for calls whose input is fixed, and so cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
