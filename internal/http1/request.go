package http1

import (
	"bytes"
	"slices"
)

// Request is a request head.
type Request struct {
	Method []byte
	// Target is the path and query as the client sent them, or "*".
	Target []byte
	// Host is written in place of the Host field. It is empty if an HTTP/1.0 client sent none.
	Host  []byte
	Minor int
	Fields
	// Body is the framing that the head declares.
	Body Body
	// Close says that the client wants no further request on this connection.
	Close bool

	upgrade bool
}

// ParseRequest fills r from a head that HeadLength has measured. r keeps its own copy.
func (p *Parser) ParseRequest(r *Request, head []byte) error {
	r.Method, r.Target, r.Host = nil, nil, nil
	line, err := p.load(&r.Fields, head, false)
	if err != nil {
		return err
	}
	if err := p.request.Read(p.reader); err != nil {
		if bytes.HasSuffix(line, []byte(" HTTP/1.1")) && !r.hasOneHost() {
			return errHost
		}
		return explain(err, &r.Fields)
	}
	space, version := len(p.request.Method()), len(line)-len("HTTP/1.1")
	r.Method, r.Target, r.Host = line[:space:space], slices.Clip(line[space+1:version-1]), r.first(roleHost)
	if r.Minor, err = minorVersion(line[version:]); err != nil {
		return err
	}
	if err := r.readTarget(); err != nil {
		return err
	}
	if r.Body, err = declaredBody(&r.Fields, r.Minor, p.request.ContentLength(), NoBody); err != nil {
		return err
	}
	o, err := r.readConnection()
	r.Close = o.close || r.Minor == 0 && !o.keepAlive
	// A tunnel to h2c would carry requests past every rule.
	r.upgrade = o.upgrade && r.Minor == 1 && r.Body.Done() && r.roles.has(roleUpgrade) && !r.asksForH2C()
	return err
}

func (r *Request) hasOneHost() bool {
	count := 0
	for range r.All("Host") {
		count++
	}
	return count == 1 && len(r.first(roleHost)) > 0
}

func (r *Request) asksForH2C() bool {
	for protocols := range r.All("Upgrade") {
		if hasToken(protocols, "h2c") {
			return true
		}
	}
	return false
}

// readTarget turns an absolute-form target into a host and a path (RFC 9112 section 3.2.2).
func (r *Request) readTarget() error {
	if string(r.Method) == "CONNECT" {
		return errConnect
	}
	if bytes.IndexByte(r.Target, '#') >= 0 {
		return errTarget
	}
	if r.Target[0] != '/' && string(r.Target) != "*" {
		scheme, rest, _ := bytes.Cut(r.Target, []byte("://"))
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		if end == 0 || !EqualFold(scheme, "http") && !EqualFold(scheme, "https") {
			return errTarget
		}
		r.Host, r.Target = rest[:end:end], rest[end:]
		if !bytes.HasPrefix(r.Target, []byte("/")) {
			r.Target = r.Keep(slices.Concat([]byte("/"), r.Target))
		}
	}
	for _, c := range r.Host {
		if !hostBytes[c] {
			return errHost
		}
	}
	return nil
}

// Set is Fields.Set, and also changes Host when that is the name.
func (r *Request) Set(name string, value []byte) {
	r.Fields.Set(name, value)
	if EqualFold(name, "Host") {
		r.Host = r.Get(name)
	}
}

// Path is the target without its query.
func (r *Request) Path() []byte {
	if i := bytes.IndexByte(r.Target, '?'); i >= 0 {
		return r.Target[:i]
	}
	return r.Target
}

// IsHead reports whether the response will have no body.
func (r *Request) IsHead() bool { return string(r.Method) == "HEAD" }

// ExpectsContinue reports whether the client waits for a 100 before it sends the body.
func (r *Request) ExpectsContinue() bool { return EqualFold(r.first(roleExpect), "100-continue") }

// RequestID returns the X-Request-Id that the request carries, or nil.
func (r *Request) RequestID() []byte { return r.first(roleRequestID) }

// AuthenticatesConnection reports whether the request logs in the whole
// connection, as NTLM does, so that nobody else may use it afterwards.
func (r *Request) AuthenticatesConnection() bool {
	scheme := r.first(roleAuthorization)
	return hasPrefixFold(scheme, "NTLM") || hasPrefixFold(scheme, "Negotiate")
}

// Upgrades reports whether the request, as it now stands, asks to switch protocols.
func (r *Request) Upgrades() bool { return r.upgrade && r.first(roleUpgrade) != nil }

// DropForwarding removes what the client says about earlier hops.
func (r *Request) DropForwarding() {
	if r.roles.has(roleForwarding) {
		r.DelFunc(func(f *Field) bool { return f.role == roleForwarding })
	}
}

// AppendHead writes the head for the next hop. With closing, it asks the backend to close afterwards.
func (r *Request) AppendHead(dst []byte, closing bool) []byte {
	dst = append(append(append(append(dst, r.Method...), ' '), r.Target...), " HTTP/1.1\r\n"...)
	hostKept := bytes.Equal(r.first(roleHost), r.Host) && r.first(roleHost) != nil
	if !hostKept {
		dst = append(append(append(dst, "Host: "...), r.Host...), crlf...)
	}
	lengthKept := false
	for i := range r.list {
		f := &r.list[i]
		switch f.role {
		case roleHost:
			if !hostKept {
				continue
			}
			hostKept = false
		case roleExpect:
			if r.Minor == 0 { // RFC 9110 section 10.1.1
				continue
			}
		case roleLength:
			lengthKept = true
		case roleUpgrade:
			if !r.upgrade {
				continue
			}
		case roleTE:
			if hasToken(f.Value, "trailers") {
				dst = append(dst, "TE: trailers\r\n"...)
			}
			continue
		default:
			if !f.EndToEnd() {
				continue
			}
		}
		dst = append(dst, f.line...)
	}
	if !lengthKept {
		dst = r.Body.appendFraming(dst)
	}
	switch {
	case r.Upgrades():
		dst = append(dst, Switch...)
	case closing:
		dst = append(dst, Close...)
	}
	return append(dst, crlf...)
}
