package balancer

import (
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"lb/internal/dial"
	"lb/internal/http1"
	"lb/internal/oserr"
	"lb/pool"
)

// grpcServerFaults are UNKNOWN, INTERNAL, UNAVAILABLE and DATA_LOSS.
var grpcServerFaults = []string{"2", "13", "14", "15"}

var errUnaskedSwitch = &http1.Error{Status: 502, Text: "101 to a request that asked for no upgrade"}

// classify says whether a final response is the server's fault.
func classify(r *http1.Response) pool.Cause {
	if r.Status >= 500 || r.IsGRPC() && isGRPCFault(&r.Fields) {
		return pool.ServerError
	}
	return pool.Answered
}

func isGRPCFault(f *http1.Fields) bool {
	return slices.Contains(grpcServerFaults, string(f.Get("Grpc-Status")))
}

// classifyEnd says whether a body that arrived whole ended with a server fault.
func classifyEnd(trailers []byte) pool.Cause {
	if trailers != nil {
		if fields, err := http1.ParseTrailers(trailers); err == nil && isGRPCFault(fields) {
			return pool.ServerError
		}
	}
	return pool.Answered
}

// dialFailed classifies a failed connect, and makes room if lb is out of descriptors.
func (x *exchange) dialFailed(err error) pool.Cause {
	x.extra().detail = err
	var timeout net.Error
	switch {
	case oserr.OutOfDescriptors(err):
		x.client.port.balancer.makeRoom((*worker).freeDescriptors)
		return pool.NoResources
	case oserr.Exhausted(err):
		return pool.NoResources
	case errors.Is(err, dial.ErrHandshake):
		return pool.TLSFailed
	case oserr.Refused(err), errors.Is(err, syscall.ECONNRESET):
		return pool.Refused
	case errors.As(err, &timeout) && timeout.Timeout():
		return pool.ConnectTimeout
	}
	return pool.Unreachable
}

// retryAfter reads a Retry-After value, in seconds or as a date.
func retryAfter(value []byte, now func() time.Time) time.Duration {
	const longest = 24 * 60 * 60
	if len(value) == 0 {
		return 0
	}
	if seconds, err := fasthttp.ParseUint(value); err == nil {
		return time.Duration(min(seconds, longest)) * time.Second
	}
	if date, err := fasthttp.ParseHTTPDate(value); err == nil {
		return max(date.Sub(now()), 0)
	}
	return 0
}
