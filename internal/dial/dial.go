// Package dial connects to backends. Probes and traffic both use it, so they
// reach the same place in the same way.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/pires/go-proxyproto"

	"lb/config"
	"lb/internal/certs"
	"lb/internal/netio"
)

// ErrHandshake marks a connection that was made but whose TLS handshake failed.
var ErrHandshake = errors.New("TLS handshake failed")

// Dialer holds what a pool adds to a bare connection.
type Dialer struct {
	tls          *tls.Config
	proxyVersion byte
	keepAlive    bool // for connections that are shared and last long
}

// Plain adds nothing.
var Plain = &Dialer{}

// New reads the files that a pool's TLS settings name.
func New(cfg *config.Pool) (*Dialer, error) {
	d := &Dialer{proxyVersion: map[config.ProxyProtocol]byte{config.ProxyV1: 1, config.ProxyV2: 2}[cfg.ProxyProtocol]}
	d.keepAlive = cfg.Protocol == config.HTTP2
	if cfg.TLS != nil {
		var err error
		if d.tls, err = certs.Client(cfg.TLS); err != nil {
			return nil, err
		}
		if cfg.Protocol == config.HTTP2 {
			d.tls.NextProtos = []string{"h2"}
		}
	}
	return d, nil
}

// Offering returns a dialer like d that offers these protocols by ALPN.
func (d *Dialer) Offering(protocols ...string) *Dialer {
	other := *d
	if other.tls = d.tls.Clone(); other.tls != nil {
		other.tls.NextProtos = protocols
	}
	return &other
}

// Secure reports whether connections use TLS.
func (d *Dialer) Secure() bool { return d.tls != nil }

// Candidates returns the socket addresses to try in turn, or none for a name
// that must be resolved. localhost means both families, whatever the hosts file says.
func Candidates(address string) []net.Addr {
	if path, ok := config.UnixPath(address); ok {
		return []net.Addr{&net.UnixAddr{Net: "unix", Name: path}}
	}
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		return append(Candidates("127.0.0.1:"+port), Candidates("[::1]:"+port)...)
	}
	if literal, err := netip.ParseAddrPort(address); err == nil {
		return []net.Addr{net.TCPAddrFromAddrPort(literal)}
	}
	return nil
}

// Dial connects on lb's own behalf. serverName is the name that the address was resolved from, if any.
func (d *Dialer) Dial(ctx context.Context, address, serverName string) (net.Conn, error) {
	return d.DialFor(ctx, address, serverName, nil)
}

// DialFor connects on behalf of the client that a ProxyHeader describes.
func (d *Dialer) DialFor(ctx context.Context, address, serverName string, header []byte) (net.Conn, error) {
	conn, err := d.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	if header == nil {
		header = d.ownHeader(conn)
	}
	if header != nil {
		if _, err := conn.Write(header); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	if d.tls == nil {
		return conn, nil
	}
	settings := d.tls.Clone()
	host, _, _ := net.SplitHostPort(address) // a Unix socket has no host
	settings.ServerName = cmp.Or(settings.ServerName, serverName, host)
	secured := tls.Client(netio.NewWire(conn, nil), settings)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", ErrHandshake, err)
	}
	return secured, nil
}

// connect reports the first error: a host without IPv6 should not hide that IPv4 refused.
func (d *Dialer) connect(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	if d.keepAlive {
		dialer = net.Dialer{Control: limitUnacknowledged} // with Go's keep-alive
	}
	candidates := Candidates(address)
	if candidates == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	var first error
	for _, candidate := range candidates {
		conn, err := dialer.DialContext(ctx, candidate.Network(), candidate.String())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// ProxyHeader returns the PROXY header for a client, or nil if the pool sends none.
func (d *Dialer) ProxyHeader(client, local netip.AddrPort) []byte {
	if d.proxyVersion == 0 {
		return nil
	}
	if !client.IsValid() || !local.IsValid() {
		return d.header(nil, nil)
	}
	return d.header(net.TCPAddrFromAddrPort(client), net.TCPAddrFromAddrPort(local))
}

// ownHeader names lb itself. Version 2 has a command for that; version 1 gives the real addresses.
func (d *Dialer) ownHeader(conn net.Conn) []byte {
	switch d.proxyVersion {
	case 1:
		return d.header(conn.LocalAddr(), conn.RemoteAddr())
	case 2:
		return d.header(nil, nil)
	}
	return nil
}

func (d *Dialer) header(source, destination net.Addr) []byte {
	header, err := proxyproto.HeaderProxyFromAddrs(d.proxyVersion, source, destination).Format()
	if err != nil { // addresses that the version cannot express are sent as unknown
		header, _ = proxyproto.HeaderProxyFromAddrs(d.proxyVersion, nil, nil).Format()
	}
	return header
}
