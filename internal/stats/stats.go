// Package stats shows and steers lb through HAProxy's interfaces: the stats
// socket, the CSV of `show stat`, and the stats page.
package stats

import (
	"net"
	"sync"
	"time"

	"lb/config"
	"lb/internal/fleet"
	"lb/internal/status"
)

// Process is the running lb.
type Process interface {
	Status() status.Status
	Config() *config.Config
}

// Server serves the sockets and pages of one process.
type Server struct {
	process Process
	fleet   *fleet.Fleet
	closed  chan struct{}

	mu      sync.Mutex
	sockets map[string]*socket // by address
	clients map[net.Conn]bool
	// cleared holds the rows as they were when their counters were last cleared.
	cleared map[rowKey]row
	// earlier and latest are readings at least a second apart, from which rates come.
	earlier, latest reading
}

// reading is the rows at one moment.
type reading struct {
	at   time.Time
	rows map[rowKey]row
}

// New returns a server with no sockets.
func New(process Process, f *fleet.Fleet) *Server {
	return &Server{process: process, fleet: f, closed: make(chan struct{}), clients: map[net.Conn]bool{}, latest: reading{at: time.Now()}}
}
