package balancer

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/valyala/fasthttp"

	"lb/internal/http1"
	"lb/pool"
)

// problem is a reason for which lb refuses or fails a request. Its text goes to
// clients, so it names no address.
type problem struct {
	status      int
	kind        string // an error type of RFC 9209
	text        string
	overload    bool
	proxyStatus []byte
	body        []byte
}

func newProblem(status int, kind, text string) *problem {
	return &problem{
		status: status, kind: kind, text: text,
		proxyStatus: []byte("lb; error=" + kind + "; details=" + strconv.Quote(text)),
		body:        fmt.Appendf(nil, "%d %s: %s\n", status, fasthttp.StatusMessage(status), text),
	}
}

func overloadProblem(text string) *problem {
	p := newProblem(503, "connection_limit_reached", text)
	p.overload = true
	return p
}

var errBodyTooLarge = &http1.Error{Status: 413, Text: "the body is larger than the route allows"}

var (
	clientStalled = newProblem(408, "http_request_error", "the request did not arrive in time")
	internalError = newProblem(500, "proxy_internal_error", "lb failed to handle the request")
)

var causeProblems = [pool.NumCauses]*problem{
	pool.Refused:         newProblem(502, "connection_refused", "the backend refused the connection"),
	pool.Unreachable:     newProblem(502, "destination_ip_unroutable", "the backend cannot be reached"),
	pool.ConnectTimeout:  newProblem(504, "connection_timeout", "the backend did not accept a connection in time"),
	pool.TLSFailed:       newProblem(502, "tls_protocol_error", "the TLS handshake with the backend failed"),
	pool.Closed:          newProblem(502, "connection_terminated", "the backend closed the connection before it answered"),
	pool.ResponseTimeout: newProblem(504, "http_response_timeout", "the backend did not answer in time"),
	pool.Malformed:       newProblem(502, "http_protocol_error", "the backend's response is malformed or its head is too large"),
	pool.Stalled:         newProblem(504, "connection_write_timeout", "the backend stopped reading the request"),
	pool.NoResources:     overloadProblem("lb is out of descriptors, ports or memory"),
	pool.Cut:             newProblem(503, "destination_unavailable", "the request outlasted a drain"),
}

var denialProblems = [pool.NumReasons]*problem{
	pool.NoBackends:   newProblem(503, "destination_unavailable", "the pool has no backends"),
	pool.AllStarting:  newProblem(503, "destination_unavailable", "no backend has passed its health checks yet"),
	pool.AllDown:      newProblem(503, "destination_unavailable", "every backend is down"),
	pool.AllDisabled:  newProblem(503, "destination_unavailable", "every backend is draining or in maintenance"),
	pool.AllEjected:   newProblem(503, "destination_unavailable", "every backend is ejected for failing requests"),
	pool.AtCapacity:   overloadProblem("the pool is at its limit of concurrent requests"),
	pool.QueueFull:    overloadProblem("too many requests are waiting for the pool"),
	pool.QueueTimeout: overloadProblem("the request waited too long for the pool"),
}

// problemOfMessage returns the problem of a malformed message, or nil for any other error.
func problemOfMessage(err error) *problem {
	if malformed, ok := errors.AsType[*http1.Error](err); ok {
		return newProblem(malformed.Status, "http_request_error", malformed.Text)
	}
	return nil
}

func (x *exchange) problemOf(cause pool.Cause) *problem {
	p := cmp.Or(causeProblems[cause], internalError)
	if cause == pool.Refused || cause == pool.Unreachable || cause == pool.TLSFailed ||
		cause == pool.ConnectTimeout && x.pool.UnavailableStatus == 503 {
		return x.pool.unavailable(p)
	}
	return p
}

// problemOfDenial prefers the failure of the last attempt, unless the pool has more to say.
func (x *exchange) problemOfDenial(reason pool.Reason) *problem {
	p := denialProblems[reason]
	if x.failure != pool.Answered && (x.sent || p == nil) {
		return x.problemOf(x.failure)
	}
	return x.pool.unavailable(cmp.Or(p, denialProblems[pool.AllDown]))
}

func (u *upstream) unavailable(p *problem) *problem {
	if u.UnavailableStatus == 0 || u.UnavailableStatus == p.status {
		return p
	}
	other := newProblem(u.UnavailableStatus, p.kind, p.text)
	other.overload = p.overload
	return other
}
