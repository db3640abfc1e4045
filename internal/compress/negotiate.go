// Package compress decides which responses to compress, and compresses them as they stream.
package compress

import (
	"bytes"
	"slices"
	"strings"

	"lb/config"
	"lb/internal/http1"
)

// Accepted is what a client can decode.
type Accepted struct{ gzip, deflate bool }

// AcceptedBy reads a request's head.
func AcceptedBy(request *http1.Fields) Accepted {
	return Accepted{accepts(request, config.Gzip), accepts(request, config.Deflate)}
}

// first returns the first of some encodings that the client can decode, or "".
func (a Accepted) first(encodings []config.Encoding) config.Encoding {
	for _, encoding := range encodings {
		if encoding == config.Gzip && a.gzip || encoding == config.Deflate && a.deflate {
			return encoding
		}
	}
	return ""
}

// accepts reads Accept-Encoding (RFC 9110 section 12.5.3). Of the weights only zero matters.
func accepts(request *http1.Fields, encoding config.Encoding) (byWildcard bool) {
	for member := range request.Members("Accept-Encoding") {
		name, weight, weighted := bytes.Cut(member, []byte(";"))
		wanted := !weighted || bytes.ContainsAny(weight, "123456789")
		if name = bytes.TrimSpace(name); http1.EqualFold(name, string(encoding)) {
			return wanted
		} else if string(name) == "*" {
			byWildcard = wanted
		}
	}
	return byWildcard
}

// Begin reports whether a response is to be compressed, and if so makes its
// head say so. The caller then drops its length and passes the body through the Stream.
func Begin(cfg *config.Compress, accepted Accepted, response *http1.Response) (Stream, bool) {
	if !suits(cfg, response) {
		return Stream{}, false
	}
	// Caches must learn of the choice from an uncompressed reply too.
	if !response.HasMember("Vary", "Accept-Encoding") {
		response.Add("Vary", []byte("Accept-Encoding"))
	}
	encoding := accepted.first(cfg.Encodings)
	if encoding == "" || response.Body.Done() {
		return Stream{}, false
	}
	response.Add("Content-Encoding", []byte(encoding))
	// What describes the exact bytes no longer holds.
	if tag := response.Get("ETag"); len(tag) > 0 && !bytes.HasPrefix(tag, []byte("W/")) {
		response.Set("ETag", append(append(make([]byte, 0, 128), "W/"...), tag...))
	}
	for _, name := range []string{"Accept-Ranges", "Content-Digest", "Repr-Digest", "Digest", "Content-MD5"} {
		response.Del(name)
	}
	return Stream{encoding: encoding, level: cfg.Level}, true
}

func suits(cfg *config.Compress, response *http1.Response) bool {
	mediaType, _, _ := bytes.Cut(response.ContentType(), []byte(";"))
	mediaType = bytes.TrimSpace(mediaType)
	switch {
	case !response.MayHaveBody(), response.Status == 206:
	case response.Body.Framing == http1.Sized && response.Body.Remaining < int64(cfg.MinSize):
	case response.IsEventStream(), response.IsGRPC(): // messages too small to gain, and gRPC has its own coding
	case response.Has("Content-Encoding"), response.HasMember("Cache-Control", "no-transform"):
	default:
		return slices.ContainsFunc(cfg.Types, func(pattern string) bool { return matches(pattern, mediaType) })
	}
	return false
}

func matches(pattern string, mediaType []byte) bool {
	before, after, wild := strings.Cut(pattern, "*")
	if !wild || len(mediaType) < len(before)+len(after) {
		return http1.EqualFold(mediaType, pattern)
	}
	return http1.EqualFold(mediaType[:len(before)], before) && http1.EqualFold(mediaType[len(mediaType)-len(after):], after)
}
