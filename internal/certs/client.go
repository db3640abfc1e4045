package certs

import (
	"crypto/tls"
	"crypto/x509"

	"lb/config"
)

// Client returns the settings for connections to a pool's backends.
func Client(cfg *config.BackendTLS) (*tls.Config, error) {
	settings := &tls.Config{
		ServerName:         cfg.ServerName,
		ClientSessionCache: tls.NewLRUClientSessionCache(0),
		InsecureSkipVerify: cfg.Verify != config.VerifyFull, //nolint:gosec // the config asks for less
	}
	if cfg.CA != "" {
		var err error
		if settings.RootCAs, err = config.LoadAuthorities(cfg.CA); err != nil {
			return nil, err
		}
	}
	if cfg.Cert != "" {
		pair, err := config.KeyPair{Cert: cfg.Cert, Key: cfg.Key}.Load()
		if err != nil {
			return nil, err
		}
		settings.Certificates = []tls.Certificate{*pair}
	}
	if cfg.Verify == config.VerifyChain {
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
			for _, intermediate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(intermediate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return settings, nil
}
