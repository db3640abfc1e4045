package logging

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
)

func TestMain(m *testing.M) {
	surviveClosedPipes() // its goroutine must start outside any synctest bubble
	m.Run()
}

func TestCopiesOfTheLoggerFollowTheLevel(t *testing.T) {
	var out bytes.Buffer
	log := New(&out, config.LogInfo)
	child := log.Logger.With().Str("pool", "web").Logger()
	child.Debug().Msg("before")
	log.SetLevel(config.LogTrace)
	child.Trace().Msg("after")
	log.Close()
	if got := out.String(); strings.Contains(got, "before") || !strings.HasPrefix(got, `{"level":"trace","pool":"web"`) {
		t.Errorf("log = %s", got)
	}
}

func TestAnUnreadOutputDropsLinesAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		log := New(writer, config.LogInfo)
		const sent = 200
		for range sent {
			log.Logger.Info().Msg(strings.Repeat("x", 60_000))
		}
		start := time.Now()
		log.Close()
		if waited := time.Since(start); waited != flushDeadline {
			t.Errorf("Close waited %v", waited)
		}
		go func() { <-log.queue.done; _ = writer.Close() }()
		got, _ := io.ReadAll(reader)
		written := uint64(bytes.Count(got, []byte("x\"}\n")))
		if log.Dropped() == 0 || written+log.Dropped() != sent || !bytes.Contains(got, []byte("lines were dropped")) {
			t.Errorf("%d written and %d dropped of %d", written, log.Dropped(), sent)
		}
	})
}

func TestAClosedPipeCountsAsDropped(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = reader.Close()
	defer func() { _ = writer.Close() }()
	log := New(writer, config.LogInfo)
	log.Logger.Info().Msg("one")
	log.Logger.Info().Msg("two")
	log.Close()
	if log.Dropped() != 2 {
		t.Errorf("dropped %d lines, want 2", log.Dropped())
	}
}

func TestControlCharactersStayTextOnATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\nb\u009b\u202e é"
	var out bytes.Buffer
	terminal := newConsole(&out)
	terminal.format.NoColor = true
	logger := zerolog.New(terminal)
	logger.Info().Str("body", hostile).Err(errors.New(hostile)).Msg(hostile)
	if got := strings.Count(out.String(), `a\x1b[2J\nb\u009b\u202e é`); got != 2 {
		t.Errorf("%d of 2 fields were escaped: %q", got, out.String())
	}
	if !strings.Contains(out.String(), `a\x1b[2J`+"\n    "+`b\u009b\u202e é`) {
		t.Errorf("the message was not escaped and indented: %q", out.String())
	}
}

func TestATerminalLineSaysEachThingOnce(t *testing.T) {
	var out bytes.Buffer
	terminal := newConsole(&out)
	terminal.format.NoColor = true
	logger := zerolog.New(terminal)
	logger.Warn().Str("pool", "web").Str("backend", "a:1").Str("state", "down").Msg("a:1 is down: HTTP 503")
	if !strings.HasSuffix(out.String(), "a:1 is down: HTTP 503 pool=web\n") {
		t.Errorf("line = %q", out.String())
	}
}

func TestAWarmWriteAllocatesNothing(t *testing.T) {
	q := NewQueue(io.Discard, new(atomic.Uint64))
	defer q.Close()
	line := []byte("a line\n")
	if n := testing.AllocsPerRun(10_000, func() { _, _ = q.Write(line) }); n != 0 {
		t.Errorf("%v allocations a line", n)
	}
}

func TestQuietQueueKeepsNoBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(io.Discard, new(atomic.Uint64))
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
		if kept := cap(q.waiting); kept != 0 || q.dropped.Load() != 0 {
			t.Errorf("%d bytes kept, %d lines dropped", kept, q.dropped.Load())
		}
	})
}
