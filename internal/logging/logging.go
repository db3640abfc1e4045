// Package logging writes lb's log without ever making traffic wait for it.
package logging

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"lb/config"
)

// timeFormat has milliseconds, since a whole failover fits within one second.
const timeFormat = "2006-01-02T15:04:05.000Z07:00"

func init() { zerolog.TimeFieldFormat = timeFormat }

// Log is a logger together with its queue and its level.
type Log struct {
	// Logger may be copied and extended freely: every copy follows SetLevel.
	Logger zerolog.Logger

	queue   *Queue
	dropped atomic.Uint64 // by queue
	level   threshold
	copies  syslogCopies
}

// New starts a log on out: readable lines if that is a terminal, JSON otherwise.
func New(out io.Writer, level config.LogLevel) *Log {
	if IsTerminal(out) {
		out = newConsole(out)
	}
	l := &Log{}
	l.queue = NewQueue(&gapReporter{out: out, dropped: &l.dropped}, &l.dropped)
	l.Logger = zerolog.New(io.MultiWriter(l.queue, &l.copies)).Sample(&l.level).With().Timestamp().Logger()
	l.SetLevel(level)
	return l
}

// IsTerminal reports whether a person is likely to be reading out.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && isatty.IsTerminal(file.Fd())
}

// SetLevel changes the least severe level that is written.
func (l *Log) SetLevel(level config.LogLevel) { l.level.least.Store(int32(parseLevel(string(level)))) }

// SetSyslog replaces the syslog servers that get a copy of the log.
func (l *Log) SetSyslog(servers []config.Syslog) { l.copies.replace(servers) }

// parseLevel takes anything that is not a level for info.
func parseLevel(name string) zerolog.Level {
	level, err := zerolog.ParseLevel(name)
	if err != nil || level == zerolog.NoLevel {
		return zerolog.InfoLevel
	}
	return level
}

// Dropped is the number of lines lost because an output was too slow or closed.
func (l *Log) Dropped() uint64 { return l.dropped.Load() + l.copies.dropped.Load() }

// Close writes out what is waiting, but gives up on a stuck output after two seconds.
func (l *Log) Close() {
	l.SetSyslog(nil)
	l.queue.Close()
}

// threshold is a level in the guise of a sampler: a logger's own level is
// copied with it, and so could not be changed by a reload.
type threshold struct{ least atomic.Int32 }

func (t *threshold) Sample(level zerolog.Level) bool { return int32(level) >= t.least.Load() }

// gapReporter tells the reader of a log when lines are missing from it.
type gapReporter struct {
	out      io.Writer
	dropped  *atomic.Uint64
	reported uint64
}

func (g *gapReporter) Write(batch []byte) (int, error) {
	n, err := g.out.Write(batch)
	if dropped := g.dropped.Load(); err == nil && dropped > g.reported {
		direct := zerolog.New(g.out)
		direct.Warn().Timestamp().Uint64("lines", dropped-g.reported).Msg("log lines were dropped: the log was not read fast enough")
		g.reported = dropped
	}
	return n, err
}
