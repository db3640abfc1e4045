package pool

import "time"

// Outcome is how one attempt went, up to the response head or the failure.
// Retries, ejections, rollouts, metrics and the log all read this one value.
type Outcome struct {
	Cause      Cause
	Sent       bool          // some of the request may have reached the backend
	Reused     bool          // the connection had served an earlier request
	Status     int           // of the response head, if one came
	Latency    time.Duration // from the end of the request to the response head
	RetryAfter time.Duration // the rest that a 503 asked for
}

// Cause is the way in which an attempt, or its body, ended.
type Cause uint8

// The ways in which an attempt ends.
const (
	Answered        Cause = iota // a response that is no server fault
	ServerError                  // a 5xx, or a gRPC status that is the server's fault
	Refused                      // the port is closed
	Unreachable                  // no route to the host
	ConnectTimeout               // no connection in time
	TLSFailed                    // the handshake with the backend failed
	Closed                       // a reset or end of stream before the response head
	ResponseTimeout              // no response head in time
	Malformed                    // a response that breaks the protocol
	Truncated                    // the response body was cut short
	Stalled                      // the backend stopped reading or writing a body
	ClientGone                   // the client left
	ClientFault                  // the client stalled or broke the protocol
	NoResources                  // lb ran out of descriptors, ports or memory
	Superseded                   // another attempt answered first
	Cut                          // a drain deadline passed

	// NumCauses is the length of an array indexed by Cause.
	NumCauses = iota
)

var causeNames = [NumCauses]string{
	"answered", "server_error", "refused", "unreachable", "connect_timeout", "tls_failed",
	"closed", "response_timeout", "malformed", "truncated", "stalled",
	"client_gone", "client_fault", "no_resources", "superseded", "cut",
}

var causeWords = [NumCauses]string{
	ServerError: "a server error", Refused: "a refused connection", Unreachable: "no route to the host",
	ConnectTimeout: "a connect timeout", TLSFailed: "a failed TLS handshake", Closed: "a connection closed before the response",
	ResponseTimeout: "a response timeout", Malformed: "a malformed response", Truncated: "a response cut short", Stalled: "a stalled body",
}

// String returns a name fit for a metric label.
func (c Cause) String() string { return causeNames[c] }

// Blame says who caused a failure.
type Blame uint8

// The parties to a request.
const (
	BlameNobody Blame = iota
	BlameBackend
	BlameClient
	BlameLB
)

// Blame says who caused c.
func (c Cause) Blame() Blame {
	switch {
	case c == Answered:
		return BlameNobody
	case c <= Stalled:
		return BlameBackend
	case c <= ClientFault:
		return BlameClient
	}
	return BlameLB
}

// Decision is what to do after an attempt.
type Decision uint8

// The decisions after an attempt.
const (
	Deliver   Decision = iota // give the client this answer or failure
	Retry                     // call Acquire again
	Reconnect                 // send again on the same lease over a fresh connection, and Report again
)
