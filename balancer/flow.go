package balancer

import (
	"errors"
	"io"
	"math"

	"lb/internal/http1"
	"lb/internal/netio"
)

const (
	// headRead is small so that little of a large body is copied before splicing starts.
	headRead = 16 << 10
	bodyRead = 64 << 10
	// spliceFrom is the size at which two splices cost less than two copies.
	spliceFrom    = 16 << 10
	chunkOverhead = 32
)

// flowState is why pump stopped.
type flowState uint8

const (
	flowEnded flowState = iota
	awaitingSource
	awaitingSink
	awaitingFilter
	sourceFailed // flow.err says how
	sinkFailed
)

// filter sees a body's decoded data and says what to send in its place.
type filter interface {
	// transform gets the next piece, valid only during the call. While it says
	// busy it gets empty pieces, and must wake the client's task when it has more.
	transform(piece http1.Piece, last bool) (out []byte, busy bool)
}

// flow is one direction of a body or a tunnel. It reads only when what it read
// before has been sent, so a slow receiver slows the sender and memory stays flat.
type flow struct {
	body     http1.Body
	bytes    int64 // decoded so far
	retained int64 // how many of them are kept for a retry
	limit    int64 // how many there may be, unless 0
	filter   filter
	trailers []byte
	err      error
	chunked  bool // on the way out
	busy     bool // the filter has output to come
	gathers  bool // a little output may wait for what follows it
	bulk     bool // the last read was large, so a stream of unknown length is worth splicing
	ended    bool // all of it has been handed to the sink
	shut     bool // and, in a tunnel, so has the end of the stream
}

// pump moves the body from src to dst until one of them must wait.
func (f *flow) pump(dst, src *netio.Conn) flowState {
	for {
		err := f.forward(dst, src)
		switch {
		case f.err != nil:
			return sourceFailed
		case netio.Blocked(err):
			return awaitingSink
		case err != nil:
			return sinkFailed
		case f.ended:
			return flowEnded
		case f.busy:
			return awaitingFilter
		}
		if state, stopped := f.read(dst, src); stopped {
			return state
		}
	}
}

// forward sends the input that has been read. It returns the sink's error.
func (f *flow) forward(dst, src *netio.Conn) error {
	for !f.ended && (f.busy || len(src.Input()) > 0 || f.body.Done()) {
		var piece http1.Piece
		if !f.busy {
			if piece, f.err = f.next(src); piece.Used == 0 && !f.body.Done() {
				break
			}
		}
		last := f.body.Done()
		if f.filter != nil {
			piece.Data, f.busy = f.filter.transform(piece, last)
		}
		f.ended = last && !f.busy
		if !f.chunked && len(piece.Data) > 0 {
			err := dst.Write(piece.Data)
			if src.Consume(piece.Used); err != nil {
				return err
			}
		} else {
			if f.chunked {
				out := dst.Output(len(src.Input()) + chunkOverhead)
				out.B = f.encode(out.B, piece, f.ended)
			}
			src.Consume(piece.Used)
		}
		if f.busy {
			break
		}
	}
	if f.gathers && !f.ended && dst.Backlog() < headRead {
		return nil
	}
	return dst.Flush()
}

func (f *flow) next(src *netio.Conn) (http1.Piece, error) {
	piece, err := f.body.Next(src.Input())
	if f.bytes += int64(len(piece.Data)); f.limit > 0 && f.bytes+f.body.Remaining > f.limit {
		return http1.Piece{}, errBodyTooLarge
	}
	if piece.Trailers != nil {
		f.trailers = piece.Trailers
	}
	return piece, err
}

func (f *flow) encode(dst []byte, piece http1.Piece, last bool) []byte {
	if !f.chunked {
		return append(dst, piece.Data...)
	}
	if dst = http1.AppendChunk(dst, piece.Data); last {
		return http1.AppendLastChunk(dst, f.trailers)
	}
	return dst
}

// drain decodes the input that has been read, and gives it to take, if set, in place of a sink.
func (f *flow) drain(src *netio.Conn, take func(piece http1.Piece, last bool)) error {
	for !f.body.Done() {
		piece, err := f.next(src)
		if piece.Used == 0 {
			return err
		}
		if take != nil {
			take(piece, f.body.Done())
		}
		src.Consume(piece.Used)
	}
	f.ended = true
	return nil
}

// read gets more input, or moves it without looking where nothing needs to see it.
func (f *flow) read(dst, src *netio.Conn) (state flowState, stopped bool) {
	var err error
	if limit := f.spliceLimit(); limit >= spliceFrom && dst.CanSplice(src) {
		var n int
		n, err = dst.Splice(src, limit)
		f.bytes += int64(n)
		f.bulk = n >= spliceFrom || n == 0
		if f.body.Framing == http1.Sized {
			f.body.Remaining -= int64(n)
		}
		switch {
		case n > 0 && netio.Blocked(err):
			return awaitingSink, true
		case n > 0 && err != nil:
			return sinkFailed, true
		}
	} else if err = src.Fill(bodyRead); err == nil {
		f.bulk = len(src.Input()) >= spliceFrom
	}
	switch {
	case netio.Blocked(err):
		return awaitingSource, true
	case err == nil, errors.Is(err, io.EOF) && f.body.End():
		return 0, false
	}
	f.err = err
	return sourceFailed, true
}

func (f *flow) spliceLimit() int64 {
	switch {
	case f.chunked || f.filter != nil:
		return 0
	case f.body.Framing == http1.Sized:
		return f.body.Remaining
	case f.body.Framing == http1.UntilClose && f.bulk:
		return math.MaxInt64
	}
	return 0
}

// readHead reads until conn's input starts with a whole head, and returns its
// length. seen remembers how far the search has got.
func readHead(conn *netio.Conn, seen *int32) (int, error) {
	for {
		in := conn.Input()
		// RFC 9112 section 2.2 allows empty lines before a head.
		if len(in) > 0 && (in[0] == '\r' || in[0] == '\n') {
			conn.Consume(1)
			continue
		}
		if length, err := http1.HeadLength(in, int(*seen)); length > 0 || err != nil {
			*seen = 0
			return length, err
		}
		*seen = int32(len(in))
		if err := conn.Fill(headRead); err != nil {
			return 0, err
		}
	}
}
