package compress

import (
	"bytes"
	"encoding/binary"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/flate"

	"lb/config"
)

// Stream compresses one body. Each piece is deflated by itself and flushed to a
// byte boundary, so the client can decode all that the backend has sent, and a
// waiting stream holds a checksum where a gzip.Writer would hold a megabyte.
type Stream struct {
	encoding config.Encoding
	level    int
	started  bool
	length   uint32
	crc      uint32      // gzip's checksum
	adler    hash.Hash32 // deflate's
}

// The headers of RFC 1952 and RFC 1950, with nothing optional.
const (
	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	zlibHeader = "\x78\x9c"
)

// Encoding is the stream's content coding.
func (s *Stream) Encoding() config.Encoding { return s.encoding }

// Append adds the compressed form of the body's next piece to out.
func (s *Stream) Append(out *bytes.Buffer, piece []byte, last bool) {
	if s.encoding == config.Gzip {
		s.begin(out, gzipHeader)
		deflate(out, s.level, piece, last)
		s.crc, s.length = crc32.Update(s.crc, crc32.IEEETable, piece), s.length+uint32(len(piece))
		if last {
			out.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), s.crc), s.length))
		}
		return
	}
	if s.begin(out, zlibHeader) {
		s.adler = adler32.New()
	}
	deflate(out, s.level, piece, last)
	s.adler.Write(piece)
	if last {
		out.Write(s.adler.Sum(out.AvailableBuffer()))
	}
}

func (s *Stream) begin(out *bytes.Buffer, header string) (first bool) {
	if first, s.started = !s.started, true; first {
		out.WriteString(header)
	}
	return first
}

// encoders are the idle ones, by level.
var encoders [flate.BestCompression + 1]sync.Pool

func deflate(out *bytes.Buffer, level int, piece []byte, last bool) {
	encoder, ok := encoders[level].Get().(*flate.Writer)
	if !ok {
		encoder, _ = flate.NewWriter(nil, level) // the config bounds the level
	}
	encoder.Reset(out)
	_, _ = encoder.Write(piece) // a Buffer never fails
	if last {
		_ = encoder.Close()
	} else {
		_ = encoder.Flush()
	}
	encoders[level].Put(encoder)
}
