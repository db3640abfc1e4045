package balancer

import (
	"io"
	"net"
	"testing"
	"time"

	"lb/internal/clock"
	"lb/internal/http2"
	"lb/internal/netio"
)

// unreadExchange is one whose client has just taken some bytes, after age, and has more waiting.
func unreadExchange(t *testing.T, age time.Duration, check func(x *exchange, now clock.Instant)) {
	engine, err := netio.Start(netio.Options{Loops: 1, OnPanic: func(cause any, _ []byte) { t.Error(cause) }})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	loop := engine.Next()
	loop.Call(func() {
		c := &client{worker: newWorker(loop), since: loop.Now().Add(-age)}
		c.task.Bind(loop, c)
		_ = c.conn.Adopt(&c.task, netio.NewPipe(nil))
		defer c.conn.Close()
		c.conn.Output(1)
		c.exchange = &exchange{client: c, worker: c.worker, started: c.since, stage: relaying}
		check(c.exchange, loop.Now())
	})
}

func TestWhoCountsAsStalled(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(x *exchange)
		silence time.Duration
		want    bool
	}{
		"a trickling download":         {func(*exchange) {}, 0, true},
		"a brisk download":             {func(x *exchange) { x.down.bytes = 1 << 30 }, time.Second, false},
		"a download that has stopped":  {func(x *exchange) { x.down.bytes = 1 << 30 }, 2 * time.Hour, true},
		"a burst on a quiet tunnel":    {func(x *exchange) { x.stage = tunnelling }, time.Second, false},
		"a burst on an event stream":   {func(x *exchange) { x.streams = true }, time.Second, false},
		"a tunnel that nobody reads":   {func(x *exchange) { x.stage = tunnelling }, 2 * time.Hour, true},
		"output that lb is gathering":  {func(x *exchange) { x.gatherUntil = x.now().Add(gatherFor) }, 0, false},
		"output that lb once gathered": {func(x *exchange) { x.down.gathers = true }, 0, true},
	} {
		unreadExchange(t, time.Hour, func(x *exchange, now clock.Instant) {
			if c.prepare(x); x.client.stalled(now.Add(c.silence)) != c.want {
				t.Errorf("%s: want stalled = %v", name, c.want)
			}
		})
	}
}

func TestHTTP2OutputThatIsQueuedOutlastsAClose(t *testing.T) {
	ours, theirs := net.Pipe()
	closed := make(chan struct{})
	s := &session{Conn: http2.NewConn(ours, nil, func() { close(closed) })}
	io.WriteString(s, "the end of a response")
	s.Close()
	if moved := s.Activity().Moved; s.stalled(moved) || !s.stalled(moved.Add(time.Hour)) {
		t.Error("a reader should count as stalled after a long pause, and only then")
	}
	if got, err := io.ReadAll(theirs); string(got) != "the end of a response" {
		t.Errorf("got %q, %v", got, err)
	}
	<-closed
}
