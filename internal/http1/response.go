package http1

import (
	"bytes"
	"time"

	"github.com/valyala/fasthttp"
)

// Version starts every response head that lb writes.
const Version = "HTTP/1.1 "

// Persistence is what a head says about its connection, as the line that says it.
type Persistence string

// The things that a head can say about its connection.
const (
	Persist   Persistence = ""
	KeepAlive Persistence = "Connection: keep-alive\r\n" // an HTTP/1.0 client must be told
	Close     Persistence = "Connection: close\r\n"
	Switch    Persistence = "Connection: Upgrade\r\n"
)

// Response is a response head.
type Response struct {
	Status int
	Reason []byte
	Fields
	// Body is the framing of what follows the head.
	Body Body
	// Close says that the connection ends with this response.
	Close bool
}

// ParseResponse fills r from a head that HeadLength has measured. r keeps its
// own copy. toHead says that the request was a HEAD.
func (p *Parser) ParseResponse(r *Response, head []byte, toHead bool) error {
	line, err := p.load(&r.Fields, head, true)
	if err != nil {
		return err
	}
	if err := p.response.Read(p.reader); err != nil {
		return explain(err, &r.Fields)
	}
	minor, err := minorVersion(line)
	if err != nil {
		return err
	}
	status := trimSpace(line[len(Version):])
	r.Status, r.Reason = p.response.StatusCode(), status[min(len(status), len("200 ")):]
	if status[0] < '1' || hasControl(r.Reason) {
		return errSyntax
	}
	if r.Body, err = declaredBody(&r.Fields, minor, p.response.ContentLength(), UntilClose); err != nil {
		return err
	}
	if toHead || !r.MayHaveBody() {
		r.Body = Body{}
	}
	o, err := r.readConnection()
	r.Close = o.close || minor == 0 && !o.keepAlive || r.Body.Framing == UntilClose
	return err
}

// Start makes r an empty response of lb's own.
func (r *Response) Start(status int) {
	r.Reset()
	r.Status, r.Body, r.Close = status, Body{}, false
	r.bytes = append(r.bytes, fasthttp.StatusMessage(status)...)
	r.Reason = r.bytes[:len(r.bytes):len(r.bytes)]
}

// MayHaveBody reports whether the status allows a body.
func (r *Response) MayHaveBody() bool { return r.Status >= 200 && r.Status != 204 && r.Status != 304 }

// ContentType returns the value of Content-Type, or nil.
func (f *Fields) ContentType() []byte { return f.first(roleContentType) }

// IsEventStream reports whether the body is server-sent events.
func (r *Response) IsEventStream() bool { return hasPrefixFold(r.ContentType(), "text/event-stream") }

// IsGRPC reports whether the body is gRPC messages.
func (f *Fields) IsGRPC() bool { return hasPrefixFold(f.ContentType(), "application/grpc") }

// IdleHint returns how long the backend says that it keeps an unused connection.
func (r *Response) IdleHint() (time.Duration, bool) {
	for parameter := range Tokens(r.first(roleKeepAlive)) {
		if name, value, _ := bytes.Cut(parameter, []byte{'='}); EqualFold(trimSpace(name), "timeout") {
			seconds, err := fasthttp.ParseUint(trimSpace(value))
			return time.Duration(min(seconds, 24*60*60)) * time.Second, err == nil
		}
	}
	return 0, false
}

// AppendHead writes the head for a body that is sent as body says. A
// Content-Length that arrived with the head stays in place unless the framing
// changes, so the reply to a HEAD keeps it.
func (r *Response) AppendHead(dst []byte, body Body, persistence Persistence) []byte {
	dst = append(dst, Version...)
	dst = append(dst, '0'+byte(r.Status/100), '0'+byte(r.Status/10%10), '0'+byte(r.Status%10), ' ')
	dst = append(append(dst, r.Reason...), crlf...)
	keepLength := body == r.Body && r.Status >= 200 && r.Status != 204
	lengthKept := false
	for i := range r.list {
		switch f := &r.list[i]; {
		case f.EndToEnd():
			dst = append(dst, f.line...)
		case f.role == roleLength && keepLength:
			dst, lengthKept = append(dst, f.line...), true
		case f.role == roleUpgrade && (persistence == Switch || r.Status == 426):
			dst = append(dst, f.line...)
		}
	}
	if !lengthKept {
		dst = body.appendFraming(dst)
	}
	return append(append(dst, persistence...), crlf...)
}
