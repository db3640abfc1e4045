package logging

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
)

const (
	// datagramLimit cuts a line to what common syslog servers accept.
	datagramLimit = 8 << 10
	// syslogTimeout bounds resolving the server's name, and sending one batch.
	syslogTimeout = time.Second
)

// Syslog sends each line written to it as a datagram. It may block, so it belongs behind a Queue.
type Syslog struct {
	server   config.Syslog
	facility int
	least    zerolog.Level
	hostname string

	mu   sync.Mutex // Close may come while a queue that gave up waiting still writes
	conn net.Conn
}

// NewSyslog returns a writer to server. It connects when it has something to send, and again after a failure.
func NewSyslog(server config.Syslog) *Syslog {
	hostname, _ := os.Hostname()
	return &Syslog{
		server:   server,
		facility: slices.Index(server.Facility.Values(), server.Facility),
		least:    parseLevel(string(server.Level)),
		hostname: hostname,
	}
}

func (s *Syslog) Write(batch []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		network := "udp"
		address, unix := strings.CutPrefix(s.server.Address, "unix:")
		if unix {
			network = "unixgram"
		}
		if s.conn, err = net.DialTimeout(network, address, syslogTimeout); err != nil {
			return 0, err
		}
	}
	now := time.Now()
	_ = s.conn.SetWriteDeadline(now.Add(syslogTimeout))
	var datagram []byte
	for line := range bytes.Lines(batch) {
		if level := levelOf(line); level >= s.least {
			datagram = append(s.appendHeader(datagram[:0], level, now), line...)
			if _, err := s.conn.Write(datagram[:min(len(datagram), datagramLimit)]); err != nil {
				_ = s.disconnect()
				return n, err
			}
		}
		n += len(line)
	}
	return n, nil
}

// Close releases the socket.
func (s *Syslog) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disconnect()
}

func (s *Syslog) disconnect() error {
	if s.conn == nil {
		return nil
	}
	conn := s.conn
	s.conn = nil
	return conn.Close()
}

var severities = map[zerolog.Level]int{
	zerolog.TraceLevel: 7, zerolog.DebugLevel: 7, zerolog.InfoLevel: 6, zerolog.WarnLevel: 4, zerolog.ErrorLevel: 3,
}

func (s *Syslog) appendHeader(dst []byte, level zerolog.Level, now time.Time) []byte {
	priority := s.facility<<3 | severities[min(level, zerolog.ErrorLevel)]
	switch s.server.Format {
	case config.SyslogRFC3164:
		return fmt.Appendf(dst, "<%d>%s lb[%d]: ", priority, now.Format(time.Stamp), os.Getpid())
	case config.SyslogRFC5424:
		return fmt.Appendf(dst, "<%d>1 %s %s lb %d - - ", priority, now.Format(timeFormat), s.hostname, os.Getpid())
	default:
		return dst
	}
}

// levelOf reads the level that zerolog puts first in a line. Access log lines have none, and count as info.
func levelOf(line []byte) zerolog.Level {
	rest, found := bytes.CutPrefix(line, []byte(`{"level":"`))
	if !found {
		return zerolog.InfoLevel
	}
	name, _, _ := bytes.Cut(rest, []byte(`"`))
	return parseLevel(string(name))
}

// syslogCopies gives each server a queue of its own, so that a stuck one delays no other output.
type syslogCopies struct {
	current atomic.Pointer[[]syslogCopy]
	dropped atomic.Uint64 // by all its queues, past ones too
}

type syslogCopy struct {
	queue *Queue
	out   *Syslog
}

func (c *syslogCopies) Write(line []byte) (int, error) {
	if copies := c.current.Load(); copies != nil {
		for _, to := range *copies {
			_, _ = to.queue.Write(line)
		}
	}
	return len(line), nil
}

func (c *syslogCopies) replace(servers []config.Syslog) {
	var next []syslogCopy
	for _, server := range servers {
		out := NewSyslog(server)
		next = append(next, syslogCopy{NewQueue(out, &c.dropped), out})
	}
	if previous := c.current.Swap(&next); previous != nil {
		for _, to := range *previous {
			to.queue.Close()
			_ = to.out.Close()
		}
	}
}
