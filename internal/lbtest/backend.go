package lbtest

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Backend is a Go server that can stop and come back on the same address.
type Backend struct {
	Addr string
	// Health is the status of /health, and Status that of a Named backend's other paths. Both start at 200.
	Health, Status atomic.Int32

	t        testing.TB
	handler  http.Handler
	listener net.Listener
	server   *http.Server
	conns    sync.Map // of *net.TCPConn
	mu       sync.Mutex
	requests []*http.Request
}

// Serve starts a backend that answers /health itself and leaves the rest to the handler.
func Serve(t testing.TB, handler http.HandlerFunc) *Backend {
	t.Helper()
	b := &Backend{t: t, Addr: FreeAddr(t), handler: handler}
	b.Health.Store(http.StatusOK)
	b.Status.Store(http.StatusOK)
	b.Start()
	t.Cleanup(b.Stop)
	return b
}

// Named starts a backend that reads each request's body and answers with its name.
func Named(t testing.TB, name string) *Backend {
	t.Helper()
	var self atomic.Pointer[Backend]
	self.Store(Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(int(self.Load().Status.Load()))
		_, _ = io.WriteString(w, name)
	}))
	return self.Load()
}

func (b *Backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/health" {
		w.WriteHeader(int(b.Health.Load()))
		return
	}
	b.mu.Lock()
	b.requests = append(b.requests, r.Clone(r.Context()))
	b.mu.Unlock()
	b.handler.ServeHTTP(w, r)
}

// Requests are the heads of all requests so far, except those for /health.
func (b *Backend) Requests() []*http.Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Start brings a stopped backend back.
func (b *Backend) Start() {
	b.t.Helper()
	b.listener, b.server = Listen(b.t, b.Addr), &http.Server{Handler: b, ConnState: b.track}
	go b.server.Serve(b.listener) //nolint:errcheck // it ends with Stop
}

func (b *Backend) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		b.conns.Store(conn, nil)
	case http.StateClosed, http.StateHijacked:
		b.conns.Delete(conn)
	}
}

// Stop closes the port and every connection, as a crash would. It shuts them down
// first, since a child that another test is starting holds them open until its exec.
func (b *Backend) Stop() {
	b.listener.Close()
	for conn := range b.conns.Range {
		_ = conn.(*net.TCPConn).CloseWrite() // it may have closed meanwhile
	}
	b.server.Close()
}

// Node runs a script of testdata/node with PORT set to that of the address,
// and waits until it listens. testdata/node/server.js says what it serves.
func Node(t testing.TB, script, address string) *Process {
	t.Helper()
	cmd := exec.Command(Need(t, "node"), script)
	cmd.Dir = filepath.Join(Root(), "testdata", "node")
	if _, err := os.Stat(filepath.Join(cmd.Dir, "node_modules")); err != nil {
		Missing(t, "the Node test servers need `npm ci` in testdata/node")
	}
	cmd.Env = append(os.Environ(), "PORT="+Port(address))
	p := Spawn(t, cmd)
	p.Await(script+" to listen", func() bool { return Accepts(address) })
	return p
}
