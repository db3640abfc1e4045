package admin

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxHead        = 64 << 10 // browsers send localhost's cookies to every port
	maxBody        = 64 << 10
	maxConnections = 1024
	ioTimeout      = 10 * time.Second
	idleTimeout    = 75 * time.Second
	acceptPause    = 50 * time.Millisecond
)

// socket is one listening address. A reload keeps it if it is still wanted.
type socket struct {
	wanted   netip.AddrPort // as configured; the port may be 0
	listener net.Listener
	server   *fasthttp.Server // nil until it is served
}

func (s *socket) address() netip.AddrPort { return addrPort(s.listener.Addr()) }

func addrPort(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

// covers reports whether a socket on outer receives the connections made to inner.
func covers(outer, inner netip.AddrPort) bool {
	return outer.Port() != 0 && outer.Port() == inner.Port() &&
		(outer.Addr().IsUnspecified() || outer.Addr() == inner.Addr())
}

func resolve(address string) (netip.AddrPort, error) {
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if tcp.IP == nil {
		tcp.IP = net.IPv4zero
	}
	return addrPort(tcp), nil
}

func (s *Server) serve(bound *socket) {
	bound.server = &fasthttp.Server{
		Handler: s.handle, Logger: debugLogger{s.Log},
		ReadBufferSize: maxHead, MaxRequestBodySize: maxBody, Concurrency: maxConnections,
		ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: idleTimeout,
		ReduceMemoryUsage: true, CloseOnShutdown: true, NoDefaultServerHeader: true,
		SecureErrorLogMessage: true, DisablePreParseMultipartForm: true,
	}
	go func() { _ = bound.server.Serve(patientListener{bound.listener}) }()
}

// retire closes the socket and gives the requests in progress a moment to end.
func (s *socket) retire() {
	_ = s.listener.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.server.ShutdownWithContext(ctx)
}

// patientListener outlasts a shortage of descriptors, which would end fasthttp's Serve.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(acceptPause)
	}
}
