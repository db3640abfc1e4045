package http1

import (
	"bufio"
	"bytes"
	"errors"

	"github.com/valyala/fasthttp"
)

// Limits on a head or a trailer section.
const (
	MaxHead    = 64 << 10
	maxFields  = 1000
	maxOptions = 100
)

// HeadLength returns the length of the head at the start of b, or 0 while it is
// incomplete. The first seen bytes were given to an earlier call.
func HeadLength(b []byte, seen int) (int, error) {
	if len(b) > 0 && !tokenBytes[b[0]] {
		return 0, errNotHTTP
	}
	b = b[:min(len(b), MaxHead)]
	for at := seen; ; {
		i := bytes.IndexByte(b[at:], '\n')
		if i < 0 {
			break
		}
		at += i + 1
		if b[at-2] != '\r' {
			return 0, errBareLF
		}
		if b[at-3] == '\n' {
			return at, nil
		}
	}
	if len(b) == MaxHead {
		return 0, ErrHeadTooLarge
	}
	return 0, nil
}

// Parser holds fasthttp's working memory. One goroutine uses it at a time.
type Parser struct {
	source   bytes.Reader
	reader   *bufio.Reader
	request  fasthttp.RequestHeader
	response fasthttp.ResponseHeader
}

// NewParser returns a parser for heads up to MaxHead.
func NewParser() *Parser {
	p := &Parser{reader: bufio.NewReaderSize(nil, MaxHead)}
	p.request.DisableNormalizing()
	p.response.DisableNormalizing()
	return p
}

// load copies a head into f, indexes its fields, readies it for fasthttp and
// returns its start line.
func (p *Parser) load(f *Fields, head []byte, trimNames bool) ([]byte, error) {
	p.source.Reset(head)
	p.reader.Reset(&p.source)
	f.Reset()
	head = f.Keep(head)
	end := bytes.IndexByte(head, '\n')
	return head[:end-1], f.split(head[end+1:], trimNames)
}

// explain names the cause of a parse failure. fasthttp's own messages quote the
// head, which may hold secrets.
func explain(err error, f *Fields) error {
	for i := range f.list {
		switch field := &f.list[i]; {
		case hasControl(field.Value):
			return errFieldValue
		case field.role == roleLength:
			if _, bad := fasthttp.ParseUint(field.Value); bad != nil || errors.Is(err, fasthttp.ErrDuplicateContentLength) {
				return errLength
			}
		}
	}
	if errors.Is(err, fasthttp.ErrUnsupportedTransferEncoding) {
		return errCoding
	}
	return errSyntax
}

// minorVersion reads "HTTP/1.x". A higher minor version is treated as 1.1 (RFC 9110 section 2.5).
func minorVersion(version []byte) (int, error) {
	if version[5] != '1' {
		return 0, errVersion
	}
	return min(int(version[7]-'0'), 1), nil
}

// declaredBody applies RFC 9112 section 6.3, refusing every case that two readers could take differently.
func declaredBody(f *Fields, minor, length int, otherwise Framing) (Body, error) {
	switch {
	case f.roles.has(roleCoding) && f.roles.has(roleLength):
		return Body{}, errTwoFramings
	case f.roles.has(roleCoding):
		if minor == 0 || !EqualFold(f.first(roleCoding), "chunked") {
			return Body{}, errCoding
		}
		return Body{Framing: Chunked}, nil
	case f.roles.has(roleLength):
		return Body{Framing: Sized, Remaining: int64(length)}, nil
	}
	return Body{Framing: otherwise}, nil
}
