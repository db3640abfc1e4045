package logging

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestQuietQueueKeepsNoBuffer(t *testing.T) {
	surviveClosedPipes() // its goroutine must start outside the bubble
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(io.Discard)
		defer q.Close()
		for range 2 { // grows both buffers
			q.Write(make([]byte, queueLimit))
			time.Sleep(2 * batchDelay)
		}
		time.Sleep(2 * restAfter)
		q.Write([]byte("line\n")) // brings the other buffer round
		time.Sleep(2 * batchDelay)
		q.mu.Lock()
		defer q.mu.Unlock()
		if kept := cap(q.waiting); kept != 0 || q.Dropped() != 0 {
			t.Errorf("%d bytes kept, %d lines dropped", kept, q.Dropped())
		}
	})
}
