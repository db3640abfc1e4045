package http2

import (
	"context"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/internal/http1"
)

const (
	maxStreams = 250
	// writeStall is how long a client may leave its socket, or the end of a response, unread.
	writeStall = 5 * time.Minute
)

// Server speaks HTTP/2 on connections that it is handed.
type Server struct {
	http     http.Server
	starting sync.Once
	arrivals chan net.Conn
	stopping context.Context
	stop     context.CancelFunc
}

type connKey struct{}

// NewServer returns a server, which starts with its first connection.
func NewServer(timeout config.ListenerTimeouts, logger zerolog.Logger) *Server {
	s := &Server{arrivals: make(chan net.Conn)}
	s.stopping, s.stop = context.WithCancel(context.Background())
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	s.http = http.Server{
		Handler:                      http.HandlerFunc(serveStream),
		Protocols:                    &protocols,
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		ReadHeaderTimeout:            timeout.Head,
		IdleTimeout:                  timeout.Idle,
		MaxHeaderBytes:               http1.MaxHead,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(debugWriter{logger}, "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			conn.(*Conn).noteStreams(state == http.StateActive)
		},
	}
	return s
}

// Serve takes over conn.
func (s *Server) Serve(conn *Conn) {
	s.starting.Do(func() {
		go s.http.Serve((*listener)(s)) //nolint:errcheck // always says that it was stopped
	})
	select {
	case s.arrivals <- conn:
	case <-s.stopping.Done():
		_ = conn.Close()
	}
}

// GoAway tells every client to open no more streams. Their connections close when the last has ended.
func (s *Server) GoAway() {
	s.stop()
	_ = s.http.Shutdown(s.stopping) // with an ended context it does not wait
}

// Close cuts every connection.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close()
}

// listener is how net/http takes connections.
type listener Server

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.stopping.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { return nil }
func (l *listener) Addr() net.Addr { return &net.TCPAddr{} }

// debugWriter logs what net/http has to say, which is about misbehaving clients.
type debugWriter struct{ log zerolog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.log.Debug().Msg(string(line[:len(line)-1]))
	return len(line), nil
}
