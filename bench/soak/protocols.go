package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// http1 writes to the socket itself: net/http would hide a closed connection by sending again, and cannot pipeline.
func (c *client) http1(address string, secure bool) error {
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return err
	}
	defer socket.Close()
	conn := socket
	if secure {
		conn = tls.Client(socket, c.rig.tls)
	}
	replies := bufio.NewReader(conn)
	var wire []byte
	for left := c.random.IntN(1000); left > 0 && c.stop.Err() == nil; left-- {
		_ = conn.SetDeadline(c.begin())
		batch := []message{c.message()}
		for c.oneIn(10) {
			// A big upload behind an unread reply would deadlock this client, which writes before it reads.
			if next := c.message(); next.upload < 1<<10 {
				batch = append(batch, next)
			}
		}
		wire = wire[:0]
		for _, m := range batch {
			wire = m.appendWire(wire)
		}
		if _, err := conn.Write(wire); err != nil {
			return err
		}
		for _, m := range batch {
			c.tally.requests.Add(1)
			response, err := http.ReadResponse(replies, nil)
			if err != nil {
				return unlessGarbled(err)
			}
			if err := m.check(response, c.scratch); err != nil || response.Close {
				return err
			}
		}
	}
	if c.oneIn(4) {
		return nil
	}

	// Leave in the middle of the head or the upload, while waiting, or during the reply.
	wire = c.doomedMessage().appendWire(wire[:0])
	if c.oneIn(3) {
		wire = wire[:c.random.IntN(len(wire))]
	}
	_ = conn.SetDeadline(c.begin())
	_, _ = conn.Write(wire)
	time.Sleep(c.moment())
	if c.oneIn(2) {
		_ = socket.(*net.TCPConn).SetLinger(0) // a reset
	}
	return nil
}

// unlessGarbled tells a broken connection from bytes that are no response.
func unlessGarbled(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(net.Error)) {
		return err
	}
	return violation{err}
}

// http2 runs several streams at a time on one connection.
func (c *client) http2() error {
	const streams = 8
	transport := &http.Transport{TLSClientConfig: c.rig.tls.Clone(), Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP2(true)
	ctx, cancel := context.WithDeadline(context.Background(), c.begin())
	defer cancel()
	conn, err := transport.NewClientConn(ctx, "https", c.rig.setup.TLS)
	if err != nil {
		return err
	}
	defer conn.Close()
	var wg sync.WaitGroup
	defer wg.Wait()
	for range streams {
		c := c.fork()
		wg.Go(func() {
			for left := 300; left > 0 && c.stop.Err() == nil && conn.Err() == nil; left-- {
				if c.oneIn(100) {
					if err := c.stream(conn, c.doomedMessage(), c.moment()); errors.As(err, new(violation)) {
						c.fail(err)
					}
					continue
				}
				c.tally.requests.Add(1)
				if err := c.stream(conn, c.message(), patience); err != nil {
					c.fail(err)
				}
			}
		})
	}
	return nil
}

func (c *client) stream(conn http.RoundTripper, m message, limit time.Duration) error {
	c.begin()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, m.method(), "https://soak.test"+m.target(), bytes.NewReader(payload(m.id, m.upload)))
	if err != nil {
		return err
	}
	if m.chunked && m.upload > 0 {
		request.ContentLength = -1
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return m.check(response, c.scratch)
}

// web returns a client for one exchange, over TLS half of the time.
func (c *client) web() (_ *http.Client, url string) {
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: c.rig.tls.Clone(), DisableKeepAlives: true}}
	if c.oneIn(2) {
		return web, "https://" + c.rig.setup.TLS
	}
	return web, "http://" + c.rig.setup.Plain
}

func (c *client) webSocket() error {
	ctx, cancel := context.WithDeadline(context.Background(), c.begin())
	defer cancel()
	web, url := c.web()
	c.tally.requests.Add(1)
	conn, _, err := websocket.Dial(ctx, url+"/echo", &websocket.DialOptions{HTTPClient: web})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(largestBody)
	for left := c.random.IntN(500); left > 0 && c.stop.Err() == nil; left-- {
		c.tally.messages.Add(1)
		sent := payload(c.rig.ledger.nextID(), c.size())
		if err := conn.Write(ctx, websocket.MessageBinary, sent); err != nil {
			return err
		}
		_, echo, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		if !bytes.Equal(echo, sent) {
			return violationf("a message of %d bytes came back as another of %d", len(sent), len(echo))
		}
	}
	if c.oneIn(2) {
		return conn.Close(websocket.StatusNormalClosure, "")
	}
	c.tally.aborted.Add(1)
	return conn.Write(ctx, websocket.MessageBinary, payload(0, c.size()))
}

func (c *client) eventStream() error {
	web, url := c.web()
	web.Timeout = patience
	id := c.rig.ledger.nextID()
	c.tally.requests.Add(1)
	response, err := web.Get(fmt.Sprint(url, "/events/", id))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := checkHead(response, id); err != nil {
		return err
	}
	if c.oneIn(4) {
		c.tally.aborted.Add(1)
		return nil
	}
	want := events(id)
	c.tally.messages.Add(int64(len(want)))
	return expect(response.Body, slices.Concat(want...), c.scratch)
}
