package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"lb/bench/internal/proc"
	"lb/bench/internal/stats"
)

// This file has the loads that neither wrk nor h2load can make.

// closedLoop repeats each step on a goroutine of its own, and measures a window of that.
func closedLoop(ctx context.Context, t trial, steps []func() error) (sample, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var (
		wg        sync.WaitGroup
		mu        sync.Mutex
		done      atomic.Int64
		latencies []time.Duration
	)
	for _, step := range steps {
		wg.Go(func() {
			for ctx.Err() == nil {
				start := time.Now()
				if err := step(); err != nil {
					stop(err)
				}
				done.Add(1)
				mu.Lock()
				latencies = append(latencies, time.Since(start))
				mu.Unlock()
			}
		})
	}
	result, err := t.meterWindow(ctx, func() (int64, error) { return done.Load(), nil })
	stop(nil)
	wg.Wait()
	result.p99 = stats.Quantile(latencies, 0.99)
	return result, err
}

// handshakes never resumes a session, as wrk would, and offers one key exchange, so that all do the same work.
type handshakes struct{ connections int }

func (h handshakes) run(ctx context.Context, t trial) (sample, error) {
	transport := t.transport()
	transport.DisableKeepAlives = true
	transport.TLSClientConfig.MinVersion = tls.VersionTLS13
	transport.TLSClientConfig.CurvePreferences = []tls.CurveID{tls.X25519}
	steps := make([]func() error, h.connections)
	for i := range steps {
		steps[i] = func() error { return t.send(ctx, transport) }
	}
	return closedLoop(ctx, t, steps)
}

// echoes sends small WebSocket messages and waits for each to come back.
type echoes struct{ connections int }

func (e echoes) run(ctx context.Context, t trial) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, t.window+time.Minute)
	defer cancel()
	message := content(smallSize)
	steps := make([]func() error, e.connections)
	for i := range steps {
		conn, _, err := websocket.Dial(ctx, t.url("/echo"), nil)
		if err != nil {
			return sample{}, err
		}
		context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
		steps[i] = func() error {
			if err := conn.Write(context.Background(), websocket.MessageBinary, message); err != nil {
				return err
			}
			_, reply, err := conn.Read(context.Background())
			if err == nil && !bytes.Equal(reply, message) {
				err = fmt.Errorf("wrong echo %q", reply)
			}
			return err
		}
	}
	return closedLoop(ctx, t, steps)
}

// idleClients each make one request and then stay connected.
type idleClients struct{ connections int }

func (c idleClients) run(ctx context.Context, t trial) (sample, error) {
	for range c.connections {
		transport := t.transport()
		defer transport.CloseIdleConnections()
		if err := t.send(ctx, transport); err != nil {
			return sample{}, err
		}
	}
	return sample{}, nil
}

// probing sends nothing, and measures the health checks.
type probing struct{}

func (probing) run(ctx context.Context, t trial) (sample, error) {
	const interval = 2 * time.Second
	if err := errors.Join(t.check(ctx), proc.Sleep(ctx, 2*interval)); err != nil {
		return sample{}, err
	}
	return t.meter(t.origin.served, func() error { return proc.Sleep(ctx, max(t.window, 3*interval)) })
}

// hugeBodies uploads one body and downloads another, and compares both with what was sent.
type hugeBodies struct{ size int64 }

func (h hugeBodies) run(ctx context.Context, t trial) (sample, error) {
	transport := t.transport()
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url("/huge"), io.LimitReader(&endless{}, h.size))
	if err != nil {
		return sample{}, err
	}
	request.ContentLength = h.size
	return t.meter(t.origin.served, func() error {
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("wrong reply: %s", response.Status)
		}
		return expectEndless(response.Body, h.size)
	})
}

// endless reads as the same block over and over. Its length is prime, so a lost or repeated buffer shows.
type endless struct{ offset int }

var block = content(100_003)

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, block[e.offset:])
	e.offset = (e.offset + n) % len(block)
	return n, nil
}

func expectEndless(r io.Reader, size int64) error {
	got := make([]byte, len(block))
	for offset := int64(0); offset < size; offset += int64(len(got)) {
		got = got[:min(int64(len(got)), size-offset)]
		if _, err := io.ReadFull(r, got); err != nil {
			return err
		}
		if !bytes.HasPrefix(block, got) {
			return fmt.Errorf("the body differs after byte %d", offset)
		}
	}
	return nil
}
