package http1

import (
	"bytes"
	"slices"
	"strconv"
)

// Framing is how a reader finds the end of a body.
type Framing uint8

// The ways to frame a body.
const (
	NoBody Framing = iota
	Sized
	Chunked
	UntilClose
)

const maxChunkLine = 4 << 10

type chunkPart uint8

const (
	chunkSize chunkPart = iota
	chunkData
	chunkDataEnd
	chunkTrailers
	chunksDone
)

// Body decodes a body as its bytes arrive.
type Body struct {
	// Remaining counts the bytes left in a sized body, or in the current chunk.
	Remaining int64
	Framing   Framing
	part      chunkPart
	seen      int32 // bytes of the trailer section searched so far
}

// Piece is the next part of a body.
type Piece struct {
	// Data points into the input.
	Data []byte
	// Trailers is the trailer section with its empty line, in the last piece of a chunked body that has one.
	Trailers []byte
	// Used is how much input the piece took, framing included. Zero asks for more input.
	Used int
}

// Done reports whether the whole body has been decoded. One that runs until the
// connection closes is done once the caller says so with End.
func (b *Body) Done() bool {
	return b.Framing == NoBody || b.Framing == Sized && b.Remaining == 0 || b.part == chunksDone
}

// End tells the body that its connection has closed, and reports whether it is whole.
func (b *Body) End() bool {
	if b.Framing == UntilClose {
		b.Framing = NoBody
	}
	return b.Done()
}

// Next decodes from the start of in. Data is returned as soon as it is there,
// without waiting for the end of its chunk.
func (b *Body) Next(in []byte) (Piece, error) {
	switch {
	case b.Done():
		return Piece{}, nil
	case b.Framing == UntilClose:
		return Piece{Data: in, Used: len(in)}, nil
	case b.Framing == Sized || b.part == chunkData:
		n := int(min(b.Remaining, int64(len(in))))
		if b.Remaining -= int64(n); b.Remaining == 0 && b.Framing == Chunked {
			b.part = chunkDataEnd
		}
		return Piece{Data: in[:n], Used: n}, nil
	case b.part == chunkSize:
		return b.nextSize(in)
	case b.part == chunkTrailers:
		return b.nextTrailers(in)
	case len(in) < len(crlf):
		return Piece{}, nil
	case string(in[:len(crlf)]) != crlf:
		return Piece{}, errChunk
	}
	b.part = chunkSize
	return Piece{Used: len(crlf)}, nil
}

// nextSize reads a chunk's size line. Extensions are dropped, as RFC 9112 section 7.1.1 allows.
func (b *Body) nextSize(in []byte) (Piece, error) {
	end := bytes.IndexByte(in[:min(len(in), maxChunkLine)], '\n')
	if end < 0 && len(in) < maxChunkLine {
		return Piece{}, nil
	}
	if end < 2 || in[end-1] != '\r' || in[0] <= ' ' {
		return Piece{}, errChunk
	}
	digits, extensions, _ := bytes.Cut(in[:end-1], []byte{';'})
	size, err := strconv.ParseUint(string(trimSpace(digits)), 16, 62)
	if err != nil || hasControl(extensions) {
		return Piece{}, errChunk
	}
	if b.Remaining, b.part = int64(size), chunkData; size == 0 {
		b.part = chunkTrailers
	}
	return Piece{Used: end + 1}, nil
}

func (b *Body) nextTrailers(in []byte) (Piece, error) {
	if crlf := []byte(crlf); bytes.HasPrefix(in, crlf) {
		b.part = chunksDone
		return Piece{Used: len(crlf)}, nil
	} else if bytes.HasPrefix(crlf, in) {
		return Piece{}, nil
	}
	n, err := HeadLength(in, int(b.seen))
	if err == errNotHTTP { //nolint:errorlint // never wrapped
		err = errFieldName
	}
	if n == 0 {
		b.seen = int32(min(len(in), MaxHead))
		return Piece{}, err
	}
	trailers, err := ParseTrailers(in[:n])
	if err != nil {
		return Piece{}, err
	}
	b.part = chunksDone
	var section []byte
	for _, f := range trailers.list {
		section = append(section, f.line...)
	}
	return Piece{Trailers: append(section, crlf...), Used: n}, nil
}

// ParseTrailers indexes a trailer section, without the fields that only a head may carry.
func ParseTrailers(section []byte) (*Fields, error) {
	f := new(Fields)
	if err := f.split(section, false); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(f.list, func(field Field) bool { return hasControl(field.Value) }) {
		return nil, errFieldValue
	}
	f.DelFunc(func(field *Field) bool { return field.role != roleOrdinary })
	return f, nil
}

// AppendChunk writes data as one chunk. Empty data writes nothing, since that would end the body.
func AppendChunk(dst, data []byte) []byte {
	if len(data) == 0 {
		return dst
	}
	dst = append(strconv.AppendInt(dst, int64(len(data)), 16), crlf...)
	return append(append(dst, data...), crlf...)
}

// AppendLastChunk ends a chunked body with the Trailers of a Piece, or with none.
func AppendLastChunk(dst, trailers []byte) []byte {
	if dst = append(dst, "0\r\n"...); trailers == nil {
		return append(dst, crlf...)
	}
	return append(dst, trailers...)
}

func (b *Body) appendFraming(dst []byte) []byte {
	switch b.Framing {
	case Sized:
		return append(strconv.AppendInt(append(dst, "Content-Length: "...), b.Remaining, 10), crlf...)
	case Chunked:
		return append(dst, "Transfer-Encoding: chunked\r\n"...)
	default:
		return dst
	}
}
