// Package accesslog keeps the places that access logs go to open across reloads.
// Package rules makes the lines.
package accesslog

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"lb/config"
	"lb/internal/logging"
)

// Outputs has one queue for each place, however many logs go there. The zero value is ready.
type Outputs struct {
	mu      sync.Mutex
	open    map[place]*output
	dropped atomic.Uint64
}

type place struct {
	stream *os.File
	file   string
	syslog config.Syslog
}

func placeOf(log *config.AccessLog) place {
	switch {
	case log.Syslog != nil:
		return place{syslog: *log.Syslog}
	case log.File == "/dev/stderr" || log.File == "" && log.To == config.LogStderr:
		return place{stream: os.Stderr}
	case log.File == "/dev/stdout" || log.File == "":
		return place{stream: os.Stdout}
	}
	return place{file: log.File}
}

type output struct {
	queue  *logging.Queue
	closer io.Closer // nil for a standard stream
	file   *file
	wanted bool // since the last Commit or Abort
	inUse  bool // by the running config
}

// Open returns a writer of lines that never blocks. A file is opened again, so a reload completes its rotation.
func (o *Outputs) Open(log *config.AccessLog) (io.Writer, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := placeOf(log)
	out := o.open[at]
	if out == nil {
		out = o.newOutput(at)
		if o.open == nil {
			o.open = map[place]*output{}
		}
		o.open[at] = out
	}
	if out.file != nil && !out.wanted {
		if err := out.file.reopen(at.file); err != nil {
			return nil, err
		}
	}
	out.wanted = true
	return out.queue, nil
}

func (o *Outputs) newOutput(at place) *output {
	switch {
	case at.stream != nil:
		return &output{queue: logging.NewQueue(at.stream, &o.dropped)}
	case at.file != "":
		f := new(file)
		return &output{queue: logging.NewQueue(f, &o.dropped), closer: f, file: f}
	}
	server := logging.NewSyslog(at.syslog)
	return &output{queue: logging.NewQueue(server, &o.dropped), closer: server}
}

// Commit closes what has not been opened since the last Commit or Abort.
func (o *Outputs) Commit() { o.retain(func(out *output) bool { return out.wanted }) }

// Abort closes what only the refused config opened.
func (o *Outputs) Abort() { o.retain(func(out *output) bool { return out.inUse }) }

// Close writes out what is waiting.
func (o *Outputs) Close() { o.retain(func(*output) bool { return false }) }

func (o *Outputs) retain(keep func(*output) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at, out := range o.open {
		if out.inUse, out.wanted = keep(out), false; out.inUse {
			continue
		}
		out.queue.Close()
		if out.closer != nil {
			_ = out.closer.Close()
		}
		delete(o.open, at)
	}
}

// Dropped counts the lines that could not be written.
func (o *Outputs) Dropped() uint64 { return o.dropped.Load() }
