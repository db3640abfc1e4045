package cache

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"lb/internal/clock"
	"lb/internal/http1"
)

// reply is a stored response. Once it is in the cache, only compressed changes.
type reply struct {
	key     string  // see Visit.key
	varies  []field // the request's values of the fields that Vary names
	status  int
	fields  []field
	body    []byte
	created clock.Instant // when its age was zero
	terms
	compressed atomic.Pointer[compressed]
}

type field struct {
	name  string
	value []byte
}

// replyOverhead and fieldOverhead are the bookkeeping that counts towards max_size.
const replyOverhead, fieldOverhead = 400, 64

func (r *reply) weight() int {
	n := replyOverhead + len(r.key) + cap(r.body)
	if kept := r.compressed.Load(); kept != nil {
		n += cap(kept.body)
	}
	for _, list := range [][]field{r.varies, r.fields} {
		for _, f := range list {
			n += fieldOverhead + len(f.name) + len(f.value)
		}
	}
	return n
}

// copyHead keeps what holds for every client, and the request's values that the reply depends on.
func (r *reply) copyHead(request *http1.Request, response *http1.Response, now time.Time) {
	r.status = response.Status
	for _, f := range response.List() {
		if f.EndToEnd() && !http1.EqualFold(f.Name, "Age") && !http1.EqualFold(f.Name, "X-Request-Id") {
			r.fields = append(r.fields, field{string(f.Name), bytes.Clone(f.Value)})
		}
	}
	if !response.Has("Date") {
		r.fields = append(r.fields, field{"Date", fasthttp.AppendHTTPDate(nil, now)})
	}
	for name := range response.Members("Vary") {
		r.varies = append(r.varies, field{string(name), appendValues(nil, request, string(name))})
	}
}

// appendValues ends each line with a byte that no value holds, so that absent and empty differ.
func appendValues(dst []byte, request *http1.Request, name string) []byte {
	for value := range request.All(name) {
		dst = append(append(dst, value...), '\n')
	}
	return dst
}

func (r *reply) get(name string) []byte {
	if i := slices.IndexFunc(r.fields, func(f field) bool { return http1.EqualFold(f.name, name) }); i >= 0 {
		return r.fields[i].value
	}
	return nil
}

// restore makes response the stored head.
func (r *reply) restore(response *http1.Response, status int) {
	response.Start(status)
	for _, f := range r.fields {
		response.Add(f.name, f.value)
	}
	if response.MayHaveBody() {
		response.Body = http1.Body{Framing: http1.Sized, Remaining: int64(len(r.body))}
	}
}

// alreadyHeldBy evaluates a conditional request (RFC 9111 section 4.3.2).
func (r *reply) alreadyHeldBy(request *http1.Request) bool {
	if request.Has("If-None-Match") {
		for tag := range request.Members("If-None-Match") {
			if string(tag) == "*" || sameTag(tag, r.get("ETag")) {
				return true
			}
		}
		return false
	}
	since := date(&request.Fields, "If-Modified-Since", time.Time{})
	if since.IsZero() {
		return false
	}
	modified, err := fasthttp.ParseHTTPDate(r.get("Last-Modified"))
	return err == nil && !modified.After(since)
}

// sameTag is the weak comparison of entity tags.
func sameTag(a, b []byte) bool {
	weak := []byte("W/")
	return len(a) > 0 && bytes.Equal(bytes.TrimPrefix(a, weak), bytes.TrimPrefix(b, weak))
}

// renewed is the stored head with a 304's fields in place of its own (RFC 9111 section 3.2).
func (r *reply) renewed(notModified *http1.Response) *http1.Response {
	head := new(http1.Response)
	r.restore(head, r.status)
	head.DelFunc(func(f *http1.Field) bool { return http1.EqualFold(f.Name, "Date") || notModified.Has(string(f.Name)) })
	for _, f := range notModified.List() {
		if f.EndToEnd() {
			head.Add(string(f.Name), f.Value)
		}
	}
	return head
}
