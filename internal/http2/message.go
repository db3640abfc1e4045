// Package http2 carries HTTP/2, from clients and to backends, with net/http.
//
// Each stream is turned into one HTTP/1.1 exchange on a pipe in memory, whose
// other end is on an event loop. The balancer therefore has one request path,
// and its checks on framing apply to what comes out of HTTP/2 as well.
package http2

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"lb/internal/http1"
)

// ALPN is HTTP/2's name in a TLS handshake.
const ALPN = "h2"

// scratch is the working memory of one direction of a stream.
type scratch struct {
	reader *bufio.Reader // also the limit on a trailer section
	data   [16 << 10]byte
	out    []byte
}

var scratches = sync.Pool{New: func() any { return &scratch{reader: bufio.NewReaderSize(nil, 32<<10)} }}

func borrow(source io.Reader) *scratch {
	s := scratches.Get().(*scratch)
	s.reader.Reset(source)
	return s
}

func (s *scratch) release() {
	s.reader.Reset(nil)
	scratches.Put(s)
}

// appendFields writes a header without the fields that appendFraming or the start line replace.
func appendFields(dst []byte, header http.Header) []byte {
	for name, values := range header {
		if name == "Content-Length" || name == "Transfer-Encoding" || name == "Host" {
			continue
		}
		for _, value := range values {
			dst = appendField(dst, name, value)
		}
	}
	return dst
}

func appendField(dst []byte, name, value string) []byte {
	return append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
}

// appendFraming ends a head. A negative length stands for chunks, which alone can carry trailers.
func appendFraming(dst []byte, length int64, trailers http.Header) []byte {
	if length >= 0 {
		return append(strconv.AppendInt(append(dst, "Content-Length: "...), length, 10), "\r\n\r\n"...)
	}
	for name := range trailers {
		dst = appendField(dst, "Trailer", name)
	}
	return append(dst, "Transfer-Encoding: chunked\r\n\r\n"...)
}

// copyBody passes on each read at once. trailers is filled by the time that body ends.
func copyBody(dst io.Writer, body io.Reader, chunked bool, trailers *http.Header) error {
	s := borrow(nil)
	defer s.release()
	for {
		n, err := body.Read(s.data[:])
		ended, part := errors.Is(err, io.EOF), s.data[:n]
		if chunked {
			if s.out = http1.AppendChunk(s.out[:0], part); ended {
				s.out = append(appendFields(append(s.out, "0\r\n"...), *trailers), "\r\n"...)
			}
			part = s.out
		}
		if _, err := dst.Write(part); err != nil || ended {
			return err
		}
		if err != nil {
			return err
		}
	}
}
