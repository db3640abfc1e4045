// Package faulty is an HTTP server that misbehaves on command. It is the
// backend of the demo and of the failover benchmark.
package faulty

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// Fault is a way to misbehave.
type Fault string

// The faults. Under Errors, Flaky and Slow the probe path still answers well.
const (
	None   Fault = "none"
	Errors Fault = "errors" // every request gets 500
	Flaky  Fault = "flaky"  // every third request gets 500
	Slow   Fault = "slow"   // every request takes SlowDelay longer
	Freeze Fault = "freeze" // connections are accepted, and nothing is answered until the next Set
	Crash  Fault = "crash"  // the port and every connection close
)

// SlowDelay is what Slow adds to a request.
const SlowDelay = 500 * time.Millisecond

// Options describe a Server.
type Options struct {
	// Address is host:port. One from package freeport is sure to be free after a crash.
	Address string
	// Handler answers the requests that no fault takes, and the probes.
	Handler http.Handler
	// ProbePath is the path that health checks ask for.
	ProbePath string
	// Observe, if set, is called as each request other than a probe arrives,
	// and the function it returns when that request ends.
	Observe func(*http.Request) (done func())
}

// Server serves a handler with a fault in front of it. It is safe for concurrent use.
type Server struct {
	options Options

	mu       sync.Mutex
	fault    Fault
	changed  chan struct{} // closed by the next Set
	requests int           // since the last Set
	server   *http.Server  // nil while crashed
	listener net.Listener
}

// Start opens the port and serves with no fault.
func Start(options Options) (*Server, error) {
	s := &Server{options: options, fault: None, changed: make(chan struct{})}
	if err := s.listen(); err != nil {
		return nil, err
	}
	return s, nil
}

// Address is where the server listens.
func (s *Server) Address() string { return s.options.Address }

// Fault is the current fault.
func (s *Server) Fault() Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// Set replaces the current fault. It fails if the port cannot be reopened after Crash.
func (s *Server) Set(fault Fault) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case fault == Crash && s.server != nil:
		s.listener.Close() // the server may not have taken it over yet
		s.server.Close()
		s.server = nil
	case fault != Crash && s.server == nil:
		if err := s.listen(); err != nil {
			return err
		}
	}
	close(s.changed)
	s.fault, s.changed, s.requests = fault, make(chan struct{}), 0
	return nil
}

// Close stops the server at once.
func (s *Server) Close() { _ = s.Set(Crash) }

// Shutdown closes the port and waits for the requests in flight.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.Close()
	s.mu.Lock()
	server := s.server
	s.mu.Unlock()
	if server == nil {
		return nil
	}
	return server.Shutdown(ctx)
}

func (s *Server) listen() error {
	listener, err := net.Listen("tcp", s.options.Address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	s.server, s.listener = server, listener
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	probe := r.URL.Path == s.options.ProbePath
	if !probe && s.options.Observe != nil {
		defer s.options.Observe(r)()
	}
	s.mu.Lock()
	if !probe {
		s.requests++
	}
	fault, changed, nth := s.fault, s.changed, s.requests
	s.mu.Unlock()

	switch {
	case fault == Freeze:
		await(r, changed)
	case probe:
	case fault == Errors, fault == Flaky && nth%3 == 0:
		http.Error(w, "injected fault", http.StatusInternalServerError)
		return
	case fault == Slow:
		await(r, time.After(SlowDelay))
	}
	s.options.Handler.ServeHTTP(w, r)
}

// await holds a request until the event, and abandons it if its client leaves first.
func await[T any](r *http.Request, event <-chan T) {
	select {
	case <-event:
	case <-r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}
