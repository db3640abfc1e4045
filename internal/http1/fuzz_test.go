package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"
)

// decode reads a body from in, handed over step bytes at a time, and frames it again as lb would.
func decode(body Body, in []byte, step int) (data, framed, rest []byte, whole bool) {
	chunked, available := body.Framing == Chunked, 0
	var trailers []byte
	for !body.Done() {
		piece, err := body.Next(in[:available])
		switch {
		case err != nil:
			return nil, nil, nil, false
		case piece.Used > 0:
			data, trailers = append(data, piece.Data...), piece.Trailers
			framed, in, available = AppendChunk(framed, piece.Data), in[piece.Used:], available-piece.Used
		case available < len(in):
			available = min(available+step, len(in))
		case !body.End():
			return nil, nil, nil, false
		}
	}
	if !chunked {
		return data, data, in, true
	}
	return data, AppendLastChunk(framed, trailers), in, true
}

// headLength measures a head both at once and a byte at a time, which must agree.
func headLength(t *testing.T, in []byte) int {
	length, err := HeadLength(in, 0)
	for seen := range min(len(in), 512) {
		if n, failure := HeadLength(in[:seen+1], seen); n > 0 || failure != nil {
			if n != length || !errors.Is(failure, err) {
				t.Fatalf("at once: %d, %v; bytewise: %d, %v", length, err, n, failure)
			}
			break
		}
	}
	return length
}

// FuzzRequests checks that whatever lb forwards, net/http reads as the same requests.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		"GET /a?b HTTP/1.1\r\nHost: a\r\nConnection: x, upgrade\r\nUpgrade: ws\r\nX: 1\r\n\r\nGET http://b/ HTTP/1.0\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nConnection: content-length\r\n\r\nhiGET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\n0\r\nA: b\r\n\r\nOPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
	} {
		f.Add([]byte(seed), uint8(3))
	}
	parser := NewParser()
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		for {
			var r Request
			length := headLength(t, in)
			if length == 0 || parser.ParseRequest(&r, in[:length]) != nil {
				return
			}
			data, framed, rest, whole := decode(r.Body, in[length:], int(step)+1)
			if !whole {
				return
			}
			forwarded := slices.Concat(r.AppendHead(nil, false), framed)
			reader := bufio.NewReaderSize(bytes.NewReader(forwarded), 2*MaxHead)
			second, err := http.ReadRequest(reader)
			if _, badURL := errors.AsType[*url.Error](err); badURL {
				return // lb passes on a target that it has no need to decode
			} else if err != nil {
				t.Fatalf("net/http refuses %q: %v", forwarded, err)
			}
			body, err := io.ReadAll(second.Body)
			if err != nil || reader.Buffered() > 0 || !bytes.Equal(body, data) ||
				second.Method != string(r.Method) || second.RequestURI != string(r.Target) || second.Host != string(r.Host) {
				t.Fatalf("net/http reads %q as %+v with body %q, %v, and %d bytes over", forwarded, second, body, err, reader.Buffered())
			}
			in = rest
		}
	})
}

// FuzzResponses checks the same of responses.
func FuzzResponses(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length : 2\r\nKeep-Alive: timeout=5\r\n\r\nok",
		"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\nTrailer: A\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n",
		"HTTP/1.0 500 x\r\nConnection: keep-alive\r\n\r\nto the end",
		"HTTP/1.1 304 \r\nContent-Length: 7\r\n\r\n",
	} {
		f.Add([]byte(seed), uint8(3), false)
	}
	parser := NewParser()
	f.Fuzz(func(t *testing.T, in []byte, step uint8, toHead bool) {
		var r Response
		length := headLength(t, in)
		if length == 0 || parser.ParseResponse(&r, in[:length], toHead) != nil {
			return
		}
		r.IdleHint()
		data, framed, _, whole := decode(r.Body, in[length:], int(step)+1)
		if !whole {
			return
		}
		request := &http.Request{Method: http.MethodGet}
		if toHead {
			request.Method = http.MethodHead
		}
		forwarded := slices.Concat(r.AppendHead(nil, r.Body, Persist), framed)
		reader := bufio.NewReaderSize(bytes.NewReader(forwarded), 2*MaxHead)
		second, err := http.ReadResponse(reader, request)
		if err != nil {
			t.Fatalf("net/http refuses %q: %v", forwarded, err)
		}
		body, err := io.ReadAll(second.Body)
		if err != nil || reader.Buffered() > 0 || !bytes.Equal(body, data) || second.StatusCode != r.Status {
			t.Fatalf("net/http reads %q as %+v with body %q, %v, and %d bytes over", forwarded, second, body, err, reader.Buffered())
		}
	})
}
