package logging

import (
	"bytes"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// queueLimit bounds the bytes that wait. As many again may be in the hands of the output.
	queueLimit = 4 << 20
	// batchDelay lets lines gather, so that a busy log costs one system call a batch.
	batchDelay = 10 * time.Millisecond
	// restAfter is the silence after which the buffers go, since one stall can grow them to the limit.
	restAfter = time.Second
	// flushDeadline is how long Close waits for an output that nobody reads.
	flushDeadline = 2 * time.Second
)

// surviveClosedPipes stops Go from ending the process when stdout or stderr is a
// broken pipe. Ignoring the signal would do too, but child processes inherit that.
var surviveClosedPipes = sync.OnceFunc(func() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
})

// Queue stands between writers that must never wait and an output that may.
// Lines that do not fit, or that the output refuses, are dropped and counted.
type Queue struct {
	mu      sync.Mutex
	waiting []byte
	closed  bool

	dropped *atomic.Uint64
	ready   chan struct{} // waiting has stopped being empty
	closing chan struct{}
	done    chan struct{}
}

// NewQueue starts a queue in front of out, which gets batches of whole lines.
// Closing out is left to the caller. Queues may share their count of dropped lines.
func NewQueue(out io.Writer, dropped *atomic.Uint64) *Queue {
	surviveClosedPipes()
	q := &Queue{dropped: dropped, ready: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	go q.drain(out)
	return q
}

// Write copies one line, with its newline, into the queue. It never blocks or
// fails, and allocates nothing once warm.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	first := len(q.waiting) == 0
	if q.closed || len(q.waiting)+len(line) > queueLimit {
		q.dropped.Add(1)
	} else {
		q.waiting = append(q.waiting, line...)
	}
	q.mu.Unlock()
	if first {
		select {
		case q.ready <- struct{}{}:
		default:
		}
	}
	return len(line), nil
}

// Close writes out what is waiting, but gives up on a stuck output after two seconds.
func (q *Queue) Close() {
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.closing)
	}
	q.mu.Unlock()
	select {
	case <-q.done:
	case <-time.After(flushDeadline):
	}
}

func (q *Queue) drain(out io.Writer) {
	defer close(q.done)
	var batch []byte
	rest := time.NewTimer(restAfter)
	for closed := false; !closed; {
		select {
		case <-rest.C:
			batch = nil
		case <-q.ready:
			time.Sleep(batchDelay)
		case <-q.closing:
		}
		q.mu.Lock()
		batch, q.waiting, closed = q.waiting, batch[:0], q.closed
		q.mu.Unlock()
		if len(batch) == 0 {
			batch = nil
			continue
		}
		rest.Reset(restAfter)
		if n, err := out.Write(batch); err != nil {
			q.dropped.Add(uint64(bytes.Count(batch[n:], []byte{'\n'})))
		}
	}
}
