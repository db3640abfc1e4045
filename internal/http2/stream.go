package http2

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"lb/internal/netio"
)

// serveStream plays an HTTP/1.1 client on behalf of one stream.
func serveStream(w http.ResponseWriter, r *http.Request) {
	guard := &writeGuard{w: w}
	defer guard.release()
	pipe := netio.NewPipe(guard.loopClosed)
	defer pipe.Close()
	defer context.AfterFunc(r.Context(), func() { pipe.Fail(context.Canceled) })()
	s := borrow(pipe)
	defer s.release()

	length := r.ContentLength
	if length > 0 && len(r.Trailer) > 0 {
		length = -1
	}
	s.out = appendRequestHead(s.out[:0], r, length)
	r.Context().Value(connKey{}).(*Conn).open(pipe)
	_, _ = pipe.Write(s.out) // a head that is too large still gets its answer
	if length != 0 {
		go func() {
			if err := copyBody(pipe, r.Body, length < 0, &r.Trailer); err != nil {
				_ = pipe.CloseWrite()
			}
		}()
	}
	if relayResponse(w, r, s) != nil {
		panic(http.ErrAbortHandler) // resets the stream, so a cut response cannot pass for whole
	}
}

func appendRequestHead(dst []byte, r *http.Request, length int64) []byte {
	dst = append(append(append(append(dst, r.Method...), ' '), r.RequestURI...), " HTTP/1.1\r\nConnection: close\r\n"...)
	dst = appendFields(appendField(dst, "Host", r.Host), r.Header)
	if length == 0 && r.Header["Content-Length"] == nil && r.Method != http.MethodPost && r.Method != http.MethodPut {
		return append(dst, "\r\n"...)
	}
	return appendFraming(dst, length, r.Trailer)
}

func relayResponse(w http.ResponseWriter, r *http.Request, s *scratch) error {
	for {
		response, err := http.ReadResponse(s.reader, r)
		if err != nil {
			return err
		}
		header := w.Header()
		header["Content-Type"] = nil // or net/http would guess one
		maps.Copy(header, response.Header)
		for name := range response.Trailer {
			header.Add("Trailer", name)
		}
		if w.WriteHeader(response.StatusCode); response.StatusCode >= http.StatusOK {
			return relayBody(w, response, s)
		}
		clear(header)
	}
}

// relayBody flushes before every wait, and not otherwise, so a small response ends its stream in the same frame.
func relayBody(w http.ResponseWriter, response *http.Response, s *scratch) error {
	for response.Body != http.NoBody {
		if s.reader.Buffered() == 0 || response.ContentLength < 0 {
			w.(http.Flusher).Flush()
		}
		n, err := response.Body.Read(s.data[:])
		if _, err := w.Write(s.data[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	for name, values := range response.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

// writeGuard frees a handler that is waiting on a client which the loop has finished with.
type writeGuard struct {
	mu    sync.Mutex
	w     http.ResponseWriter // nil once the handler has returned
	timer *time.Timer
}

func (g *writeGuard) loopClosed(reset bool) {
	delay := writeStall
	if reset {
		delay = 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.w != nil {
		g.timer = time.AfterFunc(delay, g.cut)
	}
}

func (g *writeGuard) cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.w != nil {
		_ = http.NewResponseController(g.w).SetWriteDeadline(time.Unix(1, 0))
	}
}

func (g *writeGuard) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.w = nil; g.timer != nil {
		g.timer.Stop()
	}
}
