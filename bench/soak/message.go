package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
)

const largestBody = 1 << 20

// noise is the same in every process. Each body is a stretch of it.
var noise = func() []byte {
	noise := make([]byte, 2*largestBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
}()

// payload is a body that belongs to one id, so both ends can check it with nothing stored.
func payload(id uint64, size int) []byte {
	return noise[id*2654435761%largestBody:][:size]
}

// violation is what lb must never do, whatever happens to its backends.
// Any other error is a failure, which a backend's death may excuse.
type violation struct{ error }

func violationf(format string, args ...any) error { return violation{fmt.Errorf(format, args...)} }

// message is one request and the reply that it must get.
type message struct {
	id       uint64
	post     bool
	upload   int
	size     int
	chunked  bool // both ways
	prefix   string
	lingerMS int // the backend waits this long before it answers
}

func (m message) method() string {
	if m.post {
		return http.MethodPost
	}
	return http.MethodGet
}

func (m message) target() string {
	return fmt.Sprintf("%s/data/%d/%d/%d/%t/%d", m.prefix, m.id, m.upload, m.size, m.chunked, m.lingerMS)
}

// parseMessage reads what target wrote.
func parseMessage(r *http.Request) (m message) {
	m.id, _ = strconv.ParseUint(r.PathValue("id"), 10, 64)
	m.upload, _ = strconv.Atoi(r.PathValue("upload"))
	m.size, _ = strconv.Atoi(r.PathValue("size"))
	m.chunked, _ = strconv.ParseBool(r.PathValue("chunked"))
	m.lingerMS, _ = strconv.Atoi(r.PathValue("linger"))
	m.post = r.Method == http.MethodPost
	return m
}

// appendWire adds the request in HTTP/1.1.
func (m message) appendWire(wire []byte) []byte {
	wire = fmt.Appendf(wire, "%s %s HTTP/1.1\r\nHost: soak.test\r\n", m.method(), m.target())
	body := payload(m.id, m.upload)
	switch {
	case !m.post:
		return append(wire, "\r\n"...)
	case m.chunked:
		wire = append(wire, "Transfer-Encoding: chunked\r\n\r\n"...)
		for chunk := range slices.Chunk(body, 5000) {
			wire = fmt.Appendf(wire, "%x\r\n%s\r\n", len(chunk), chunk)
		}
		return append(wire, "0\r\n\r\n"...)
	default:
		return fmt.Appendf(wire, "Content-Length: %d\r\n\r\n%s", len(body), body)
	}
}

// check reads the reply.
func (m message) check(response *http.Response, scratch []byte) error {
	if err := checkHead(response, m.id); err != nil {
		return err
	}
	return expect(response.Body, payload(m.id, m.size), scratch)
}

func checkHead(response *http.Response, id uint64) error {
	switch got := response.Header.Get("X-Id"); {
	case got == "" && response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout:
		return fmt.Errorf("%s (%s)", response.Status, response.Header.Get("Proxy-Status"))
	case response.StatusCode != http.StatusOK:
		return violationf("request %d got %s", id, response.Status)
	case got != strconv.FormatUint(id, 10):
		return violationf("request %d got the reply to %q", id, got)
	}
	return nil
}

// expect reads a body to its end. One that breaks off is a failure; one that
// differs, or ends early as if it were whole, is a violation.
func expect(body io.Reader, want, scratch []byte) error {
	for offset := 0; ; {
		n, err := body.Read(scratch)
		if !bytes.HasPrefix(want[offset:], scratch[:n]) {
			return violationf("a body of %d bytes is corrupt after byte %d: %.40q", len(want), offset, scratch[:n])
		}
		offset += n
		switch {
		case errors.Is(err, io.EOF) && offset < len(want):
			return violationf("a body of %d bytes ended cleanly after %d", len(want), offset)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// events is the body of an event stream.
func events(id uint64) (list [][]byte) {
	for i := range uint64(20) {
		list = append(list, fmt.Appendf(nil, "id: %d\ndata: %x\n\n", i, payload(id+i, 40)))
	}
	return list
}
