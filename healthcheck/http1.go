package healthcheck

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"lb/config"
)

const (
	// UserAgent marks lb's own requests.
	UserAgent = "lb-health"
	maxHead   = 64 << 10
	// A body that no test needs is still read, this far and this long, since
	// closing a socket with unread data resets it and backends log that.
	courtesyBytes = 64 << 10
	courtesyWait  = 50 * time.Millisecond
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxHead) }}

func probeHTTP1(conn net.Conn, p *config.Probe, host string) Result {
	if _, err := conn.Write(request(p, host)); err != nil {
		return Failure(err)
	}
	// The large buffer is taken only once there is an answer to put in it.
	var first [512]byte
	n, err := io.ReadAtLeast(conn, first[:], len("HTTP/"))
	if n > 0 && !bytes.HasPrefix(first[:n], []byte("HTTP/")) {
		return Result{Cause: Malformed, Detail: withExcerpt("not an HTTP answer", first[:n])}
	} else if err != nil {
		return Failure(err)
	}
	reader := readers.Get().(*bufio.Reader)
	reader.Reset(io.MultiReader(bytes.NewReader(first[:n]), conn))
	response := fasthttp.AcquireResponse()
	defer func() {
		fasthttp.ReleaseResponse(response)
		reader.Reset(nil)
		readers.Put(reader)
	}()
	head := &response.Header
	if r := readHead(head, reader); !r.OK() {
		return r
	}

	got := answer{Status: head.StatusCode(), Header: func(name string) (values []string) {
		for _, value := range head.PeekAll(name) {
			values = append(values, string(value))
		}
		return values
	}}
	body := bodyOf(head, reader, p.Method)
	if p.ExpectStatus.Has(got.Status) && needsBody(&p.Expectations) {
		if got.Body, err = io.ReadAll(io.LimitReader(body, MaxAnswer)); err != nil {
			return Failure(err)
		}
	} else {
		_ = conn.SetReadDeadline(time.Now().Add(courtesyWait))
		if !p.ExpectStatus.Has(got.Status) {
			got.Body, _ = io.ReadAll(io.LimitReader(body, courtesyBytes))
		}
		_, _ = io.CopyN(io.Discard, body, courtesyBytes)
	}
	return got.judge(&p.Expectations)
}

func request(p *config.Probe, host string) []byte {
	var head fasthttp.RequestHeader
	head.SetNoDefaultContentType(true)
	head.SetMethod(p.Method)
	head.SetRequestURI(cmp.Or(p.Path, "/"))
	head.SetUserAgent(UserAgent)
	head.SetConnectionClose()
	if p.HTTPVersion == config.ProbeHTTP10 {
		head.SetProtocol("HTTP/1.0")
		host = p.Host
	}
	head.SetHost(host)
	for name, value := range p.Headers {
		head.Set(name, value)
	}
	if p.Body != "" || head.IsPost() || head.IsPut() {
		head.SetContentLength(len(p.Body))
	}
	return append(head.AppendBytes(make([]byte, 0, 256)), p.Body...)
}

// readHead reads the final response head, past any interim ones.
func readHead(head *fasthttp.ResponseHeader, reader *bufio.Reader) Result {
	for {
		head.SetNoDefaultContentType(true)
		var small *fasthttp.ErrSmallBuffer
		switch err := head.Read(reader); {
		case errors.As(err, &small):
			return Result{Cause: Malformed, Detail: "the response head is over 64 KiB"}
		case err != nil:
			r := Failure(err)
			if r.Cause == Malformed { // fasthttp's own words quote the head, cookies and all
				r.Detail = "the response head is not valid HTTP"
			}
			return r
		case head.StatusCode() >= http.StatusOK, head.StatusCode() == http.StatusSwitchingProtocols:
			return Result{Cause: Passed}
		}
	}
}

func bodyOf(head *fasthttp.ResponseHeader, reader *bufio.Reader, method string) io.Reader {
	const chunked = -1
	switch status, length := head.StatusCode(), head.ContentLength(); {
	case method == http.MethodHead, status < http.StatusOK, status == http.StatusNoContent, status == http.StatusNotModified:
		return http.NoBody
	case length >= 0:
		return io.LimitReader(reader, int64(length))
	case length == chunked:
		return httputil.NewChunkedReader(reader)
	}
	return reader
}
