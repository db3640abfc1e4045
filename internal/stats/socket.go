package stats

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"lb/balancer"
	"lb/config"
)

const (
	maxClients   = 100
	maxLineBytes = 16 << 10
	clientIdle   = 2 * time.Minute
)

// socket is a bound stats socket.
type socket struct {
	net.Listener
	// settings are guarded by the server's lock.
	settings config.StatsSocket
	// staged is the name under which a Unix socket waits for Commit.
	staged string
}

// Change is a set of sockets that are bound but not yet served.
type Change struct {
	server   *Server
	settings []config.StatsSocket
	bound    map[string]*socket
}

// Prepare binds the sockets that cfg adds or changes. Commit or Abort must follow.
func (s *Server) Prepare(cfg *config.Config) (*Change, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Change{s, cfg.StatsSockets, map[string]*socket{}}
	for _, settings := range cfg.StatsSockets {
		old := s.sockets[settings.Address]
		if c.bound[settings.Address] != nil || old != nil && old.settings.Mode == settings.Mode && old.settings.User == settings.User && old.settings.Group == settings.Group {
			continue
		}
		bound, err := bind(settings)
		if err != nil {
			c.Abort()
			return nil, fmt.Errorf("stats socket %s: %w", settings.Address, err)
		}
		c.bound[settings.Address] = bound
	}
	return c, nil
}

// bind makes a Unix socket under another name, so that it appears with its
// permissions already set, and replaces a predecessor's without a gap.
func bind(settings config.StatsSocket) (*socket, error) {
	path, unix := config.UnixPath(settings.Address)
	if !unix || strings.HasPrefix(path, "@") {
		listener, err := balancer.ListenShared(settings.Address)
		return &socket{Listener: listener}, err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, errors.New("a file that is no socket has that name")
	}
	staged := path + "." + strconv.Itoa(os.Getpid())
	listener, err := net.Listen("unix", staged)
	if err != nil {
		return nil, err
	}
	if settings.Mode != 0 {
		err = os.Chmod(staged, fs.FileMode(settings.Mode))
	}
	if err == nil && settings.User+settings.Group != "" {
		var uid, gid int
		if uid, gid, err = config.LookupOwner(settings.User, settings.Group); err == nil {
			err = os.Chown(staged, uid, gid)
		}
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return &socket{Listener: listener, staged: staged}, nil
}

// Abort releases what Prepare bound.
func (c *Change) Abort() {
	for _, bound := range c.bound {
		bound.Close()
	}
}

// Commit serves the new set of sockets. Its error names those that could not be given their names.
func (c *Change) Commit() (err error) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	next := map[string]*socket{}
	for _, settings := range c.settings {
		sock := c.bound[settings.Address]
		if sock == nil {
			sock = s.sockets[settings.Address]
		}
		sock.settings, next[settings.Address] = settings, sock
	}
	for address, sock := range c.bound {
		if path, _ := config.UnixPath(address); sock.staged != "" {
			err = errors.Join(err, os.Rename(sock.staged, path))
		}
		go s.accept(sock)
	}
	for address, old := range s.sockets {
		if next[address] != old {
			old.Close()
		}
	}
	s.sockets = next
	return err
}

// Close ends the sockets and their clients. A socket's file stays, as a successor may own it by now.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.closed)
	for _, sock := range s.sockets {
		sock.Close()
	}
	for conn := range s.clients {
		conn.Close()
	}
}

func (s *Server) accept(sock *socket) {
	for {
		conn, err := sock.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		s.mu.Lock()
		if len(s.clients) < maxClients {
			s.clients[conn] = true
			go s.serve(conn, sock.settings.Level)
		} else {
			fmt.Fprintf(conn, "The stats sockets already have %d clients.\n\n", maxClients) // it fits the empty buffer
			conn.Close()
		}
		s.mu.Unlock()
	}
}

// serve answers one line or, after "prompt", lines until "quit".
func (s *Server) serve(conn net.Conn, level config.StatsLevel) {
	defer func() {
		conn.Close()
		s.mu.Lock()
		delete(s.clients, conn)
		s.mu.Unlock()
	}()
	lines, out := bufio.NewScanner(conn), bufio.NewWriter(timedWriter{conn})
	lines.Buffer(nil, maxLineBytes)
	c := &session{Server: s, level: level, out: out}
	for !c.done && conn.SetReadDeadline(time.Now().Add(clientIdle)) == nil && lines.Scan() {
		c.runLine(lines.Text())
		if c.done = c.done || !c.prompt; !c.done {
			fmt.Fprint(out, "> ")
		}
		if out.Flush() != nil {
			return
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		fmt.Fprintf(timedWriter{conn}, "The line is longer than %d bytes.\n\n", maxLineBytes)
	}
}

// timedWriter gives each write its own time, as a wait command may come between two.
type timedWriter struct{ conn net.Conn }

func (w timedWriter) Write(p []byte) (int, error) {
	if err := w.conn.SetWriteDeadline(time.Now().Add(clientIdle)); err != nil {
		return 0, err
	}
	return w.conn.Write(p)
}
