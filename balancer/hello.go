package balancer

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"lb/config"
)

var errHelloRead = errors.New("the hello has been read")

// peeksHello reports whether the listener routes TLS that it passes through by its server name.
func (f *frontend) peeksHello() bool {
	return f.Timeout.Hello > 0 && f.TLS == nil && f.Mode == config.ModeTCP
}

// peekHello reads a TLS ClientHello, if one comes in time, and returns every byte that it took, to be passed on.
func peekHello(raw net.Conn, unread []byte, wait time.Duration, from *origin) []byte {
	_ = raw.SetReadDeadline(time.Now().Add(wait))
	defer raw.SetReadDeadline(time.Time{}) //nolint:errcheck // fails only once closed
	taken := bytes.NewBuffer(bytes.Clone(unread))
	listener := eavesdropper{raw, io.MultiReader(bytes.NewReader(unread), io.TeeReader(raw, taken))}
	_ = tls.Server(listener, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			from.tls = &tls.ConnectionState{ServerName: hello.ServerName}
			return nil, errHelloRead
		},
	}).Handshake()
	return taken.Bytes()
}

// eavesdropper lets crypto/tls read a connection but not answer on it.
type eavesdropper struct {
	net.Conn
	input io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.input.Read(p) }
func (eavesdropper) Write(p []byte) (int, error)  { return len(p), nil }
