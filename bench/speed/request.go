package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const smallSize = 256

// request is what a load sends, and the size of the right reply.
type request struct {
	host, path string
	padding    int // bytes of extra headers
	bodySize   int // above zero, it is a POST
	replySize  int
}

// content is the body of that size that origins send.
func content(size int) []byte {
	const text = "abcdefghijklmnopqrstuvwxyz-0123456789"
	return bytes.Repeat([]byte(text), size/len(text)+1)[:size]
}

func (r request) headers() map[string]string {
	const each = 512
	headers := map[string]string{}
	for i := range r.padding / each {
		name := fmt.Sprintf("X-Padding-%02d", i)
		headers[name] = strings.Repeat("p", each-len(name)-len(": \r\n"))
	}
	if r.host != "" {
		headers["Host"] = r.host
	}
	return headers
}

func (t trial) url(path string) string {
	if t.setup.TLS {
		return "https://" + t.address + path
	}
	return "http://" + t.address + path
}

func (t trial) transport() *http.Transport {
	return &http.Transport{
		TLSClientConfig: t.tls.Clone(), ForceAttemptHTTP2: t.setup.HTTP2,
		DisableCompression: true, MaxIdleConnsPerHost: 10000,
	}
}

// check sends the row's request on a new connection.
func (t trial) check(ctx context.Context) error {
	transport := t.transport()
	defer transport.CloseIdleConnections()
	return t.send(ctx, transport)
}

// send makes the row's request and compares the reply byte for byte.
func (t trial) send(ctx context.Context, transport http.RoundTripper) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	method := http.MethodGet
	if t.request.bodySize > 0 {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, t.url(t.request.path), bytes.NewReader(content(t.request.bodySize)))
	if err != nil {
		return err
	}
	for name, value := range t.request.headers() {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(t.request.host, request.Host)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || !bytes.Equal(body, content(t.request.replySize)) || (response.ProtoMajor == 2) != t.setup.HTTP2 {
		return fmt.Errorf("wrong reply: %s %s with %d bytes: %.100q", response.Proto, response.Status, len(body), body)
	}
	return nil
}
