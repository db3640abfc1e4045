package http2

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"

	"lb/internal/netio"
)

// roundTrip plays an HTTP/1.1 server on behalf of a stream that is reserved on conn.
func roundTrip(ctx context.Context, conn *http.ClientConn, pipe *netio.Pipe, scheme string) error {
	// The reader is not pooled: net/http may still be reading the body when this returns.
	request, err := http.ReadRequest(bufio.NewReader(pipe))
	if err != nil {
		conn.Release()
		_, err = io.WriteString(pipe, "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
		return err
	}
	prepare(request, scheme)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
		_, err := pipe.Write(append(appendResponseStart(status, http.Header(header)), "\r\n"...))
		return err
	}})
	response, err := conn.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	length := response.ContentLength
	if length > 0 && len(response.Trailer) > 0 && request.Method != http.MethodHead {
		length = -1
	}
	if _, err := pipe.Write(appendFraming(appendResponseStart(response.StatusCode, response.Header), length, response.Trailer)); err != nil {
		return err
	}
	return copyBody(pipe, response.Body, length < 0, &response.Trailer)
}

// prepare turns a request that was read into one to send, with nothing added or re-encoded.
func prepare(r *http.Request, scheme string) {
	if path, _, _ := strings.Cut(r.RequestURI, "?"); !strings.HasPrefix(path, "//") {
		r.URL.Opaque = path
	}
	r.URL.Scheme, r.URL.Host, r.RequestURI, r.Close = scheme, r.Host, "", false
	r.Header.Del("Connection")
	r.Header.Del("Upgrade")
	if r.Header["User-Agent"] == nil {
		r.Header["User-Agent"] = []string{""}
	}
	if r.Body != http.NoBody {
		r.Body = io.NopCloser(r.Body) // its own Close would read to the end
	}
}

func appendResponseStart(status int, header http.Header) []byte {
	return appendFields(fmt.Appendf(make([]byte, 0, 512), "HTTP/1.1 %d %s\r\n", status, http.StatusText(status)), header)
}
