package balancer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"lb/config"
	"lb/internal/oserr"
)

// binding is the part of a listener's config that a new socket is needed to change.
type binding struct {
	address             string
	ipv6Only, reusePort bool
}

func bindingOf(cfg *config.Listener) binding {
	return binding{cfg.Address, cfg.IPv6Only, cfg.ReusePort}
}

func (b binding) listen() (net.Listener, error) {
	network, address := "tcp", b.address
	if path, ok := config.UnixPath(address); ok {
		network, address = "unix", path
		removeStaleSocket(path, b.reusePort)
	} else if literal, err := netip.ParseAddrPort(address); err == nil && literal.Addr().Is4() {
		network = "tcp4" // Go would let IPv6 clients into 0.0.0.0
	} else if b.ipv6Only {
		network = "tcp6"
	}
	var settings net.ListenConfig
	settings.SetMultipathTCP(false) // it costs on every packet, and cannot splice
	if b.reusePort && network != "unix" {
		settings.Control = sharePort
	}
	ln, err := settings.Listen(context.Background(), network, address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s: %w", b.address, failure.Err)
	}
	return ln, err
}

// removeStaleSocket clears the way if nobody listens on the socket, or if lb is meant to take over.
func removeStaleSocket(path string, takeOver bool) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	if takeOver || oserr.Refused(err) {
		_ = os.Remove(path)
	}
}

func setSocketMode(cfg *config.Listener) error {
	if path, ok := config.UnixPath(cfg.Address); ok && cfg.SocketMode != 0 {
		return os.Chmod(path, fs.FileMode(cfg.SocketMode))
	}
	return nil
}

// ListenShared binds an address that a successor may bind too.
func ListenShared(address string) (net.Listener, error) {
	return binding{address: address, reusePort: true}.listen()
}
