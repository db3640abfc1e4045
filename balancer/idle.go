package balancer

import (
	"net"
	"slices"
	"time"

	"lb/internal/clock"
	"lb/internal/dial"
	"lb/internal/http1"
	"lb/internal/netio"
	"lb/pool"
)

const (
	// hintMargin is how long before a backend's announced timeout a connection is retired.
	hintMargin = time.Second
	maxIdle    = time.Minute
	// writeFreshness is how long after its last use a connection may carry a
	// request that cannot be repeated, when the backend announces no timeout.
	// Some close after two seconds, and a write that meets the close is lost.
	writeFreshness = time.Second
	// idleSlack batches the closing of connections that expire close together.
	idleSlack = 100 * time.Millisecond
)

// backendConn is a connection to a backend.
type backendConn struct {
	netio.Conn
	home       *idleSet
	expires    clock.Instant
	freshUntil clock.Instant
}

// noteIdleLimit counts from the response's head, because the backend's own
// timer starts when it has written the body, however late the client reads it.
func (c *backendConn) noteIdleLimit(r *http1.Response, now clock.Instant, unhinted time.Duration) {
	switch hint, hinted := r.IdleHint(); {
	case r.Close || r.Status == 101:
		c.expires = now
	case hinted:
		c.expires = now.Add(min(max(hint-hintMargin, hint/2), maxIdle))
		c.freshUntil = c.expires
	default:
		c.expires, c.freshUntil = now.Deadline(unhinted), now.Add(writeFreshness)
	}
}

// idleSet is one loop's unused connections to one backend. It watches them, so
// that one which the backend closes or speaks on is never used.
type idleSet struct {
	conns      []*backendConn // the most recently used last
	via        *transport
	worker     *worker
	used       clock.Instant
	sweepAt    clock.Instant
	task       netio.Task
	backend    *pool.Backend
	candidates []net.Addr
	retired    bool
}

func (w *worker) idleSetOf(backend *pool.Backend, via *transport) *idleSet {
	s := w.idle[backend]
	if s != nil && s.via == via {
		return s
	}
	if s != nil {
		s.Abort()
	}
	s = &idleSet{via: via, worker: w, backend: backend, candidates: dial.Candidates(backend.Address())}
	s.task.Bind(w.loop, s)
	s.sweepBy(w.loop.Now().Add(maxIdle))
	w.idle[backend] = s
	return s
}

// take returns the warmest connection that is safe to use, or nil. For a request
// that cannot be repeated it asks the kernel, since a close may have just arrived.
func (s *idleSet) take(repeatable bool) *backendConn {
	now := s.worker.loop.Now()
	s.used = now
	for last := len(s.conns) - 1; last >= 0; last-- {
		c := s.conns[last]
		s.conns[last], s.conns = nil, s.conns[:last]
		if now < c.expires && (repeatable || now < c.freshUntil) && c.Quiet(!repeatable) {
			return c
		}
		c.Close()
	}
	return nil
}

func (s *idleSet) put(c *backendConn) {
	if s.retired {
		c.Close()
		return
	}
	c.SetTask(&s.task)
	if s.conns = append(s.conns, c); c.expires < s.sweepAt {
		s.sweepBy(c.expires)
	}
}

func (s *idleSet) sweepBy(at clock.Instant) {
	s.sweepAt = at
	s.task.WakeAt(at.Add(idleSlack))
}

// Step closes the connections that have expired or stirred, and retires a set that is out of use.
func (s *idleSet) Step() {
	now, next := s.worker.loop.Now(), clock.Never
	s.conns = slices.DeleteFunc(s.conns, func(c *backendConn) bool {
		if now < c.expires && c.Quiet(false) {
			next = min(next, c.expires)
			return false
		}
		c.Close()
		return true
	})
	if s.sweepBy(min(next, now.Add(maxIdle))); len(s.conns) == 0 && now.Sub(s.used) >= maxIdle {
		s.Abort()
	}
}

func (s *idleSet) closeAll() {
	for _, c := range s.conns {
		c.Close()
	}
	s.conns = nil
}

// Abort retires the set. A connection that is in use is closed when it comes back.
func (s *idleSet) Abort() {
	s.closeAll()
	s.retired = true
	s.task.Stop()
	delete(s.worker.idle, s.backend)
}
