// Package rules decides what happens to a request: its route, its pool, the
// changes to it and to its response, and its line in the access log.
//
// A config is compiled once into a Table of closures. The balancer fills an Env
// and calls Begin, then Decide until it no longer says Wait, then Respond, then
// End. Nothing here blocks, and a warm Env allocates nothing. Begin copies what
// response rules and logs will need, so the request head may go after Decide.
package rules

import (
	"crypto/tls"
	"net/netip"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/password"
)

// Conn is a client's connection.
type Conn struct {
	Peer, Local netip.AddrPort
	TLS         *tls.ConnectionState
	// Memo is what Accept returned.
	Memo *Memo
}

// Memo is what connection rules leave to the connection's requests.
type Memo struct {
	vars   []variable
	counts []count
	pool   string
}

// Close ends what the connection was counted in. A nil Memo is fine.
func (m *Memo) Close() {
	if m != nil {
		release(m.counts)
	}
}

// Facts are what the balancer knows of a request.
type Facts struct {
	Conn
	// Request and Response are never nil. In TCP mode they are blank.
	Request  *http1.Request
	Response *http1.Response
	// Client and HTTPS take trusted proxies' word.
	Client       netip.Addr
	HTTPS, HTTP2 bool
	ID           []byte
	Start        clock.Instant
	// Waker is woken when Decide may have something new to say.
	Waker interface{ Wake() }

	// These are set by the time of Respond. Decide sets Error when it refuses.
	FromBackend, Connected   bool
	Backend, BackendName     string
	BackendStatus, Attempts  int
	Error                    string
	Queued, Connect, Latency time.Duration

	// These are set by the time of End. Respond sets Status.
	Status                          int
	BytesIn, BytesOut, BodyBytesOut int64
	Termination                     string
}

// Verdict is what the balancer does next.
type Verdict uint8

// The verdicts.
const (
	// Forward sends the request to Env.Pool, or the backend's response to the client.
	Forward Verdict = iota
	// Answer sends Env.Response with Env.Body.
	Answer
	// Drop closes the connection.
	Drop
	// Wait asks for another Decide at Env.Until, or when woken.
	Wait

	// An action may also steer its list.
	stop
	reroute
	next = Forward
)

// Env is one request on its way through the rules. End makes it ready for another.
type Env struct {
	Facts
	Decision
	// Trace, if set, is told of each rule that runs.
	Trace func(step string)

	progress
	live, original head
	sent           []http1.Field // the response headers that logs read
	vars           []variable
	counts         []count
	candidates     [][]entry
	matched        []byte // what lastMatch matched
	scratch        []byte // a stack of values being worked on
	kept           []byte // values that last until End
}

// Decision is what the rules have settled so far.
type Decision struct {
	Route *Route
	Pool  *Pool
	Body  []byte
	Until clock.Instant
	// Shed says that the answer is a refusal for overload.
	Shed bool
}

type progress struct {
	router        *Router
	now           clock.Instant
	stage         stage
	step          int
	reroutes      int
	chosen        *Pool // by a rule
	slot          *meter
	fixed, logged bool // the answer is the config's own; End is writing logs
	lastMatch     match
	check         *password.Check
	checking      bool // a condition met a password that is still being checked
}

type variable struct {
	name  string
	value []byte
}

func (e *Env) variable(name string) []byte {
	for i := range e.vars {
		if e.vars[i].name == name {
			return e.vars[i].value
		}
	}
	if e.Memo != nil {
		for _, v := range e.Memo.vars {
			if v.name == name {
				return v.value
			}
		}
	}
	return nil
}

func (e *Env) setVariable(name string, value []byte) {
	for i := range e.vars {
		if e.vars[i].name == name {
			e.vars[i].value = e.keep(value)
			return
		}
	}
	e.vars = append(e.vars, variable{name, e.keep(value)})
}

// maxKept is the most memory that an idle Env holds on to in each buffer.
const maxKept = 16 << 10

func (e *Env) reset() {
	e.Facts, e.Decision, e.progress = Facts{}, Decision{}, progress{}
	e.live, e.original = head{}, head{fields: e.original.fields[:0]}
	clear(e.counts) // or they would keep an old config alive
	e.sent, e.vars, e.counts = e.sent[:0], e.vars[:0], e.counts[:0]
	if max(cap(e.scratch), cap(e.kept), cap(e.matched)) > maxKept {
		*e = Env{}
	}
	e.scratch, e.kept = e.scratch[:0], e.kept[:0]
}

// present is an empty value, as opposed to a missing one, which is nil.
var present = []byte{}

// push makes grown, which is the scratch with a value appended, the scratch, and returns the value.
func (e *Env) push(grown []byte) []byte {
	start := len(e.scratch)
	e.scratch = grown
	return tail(grown, start)
}

// keep copies a value to where it lasts until End.
func (e *Env) keep(value []byte) []byte {
	if value == nil {
		return nil
	}
	start := len(e.kept)
	e.kept = append(e.kept, value...)
	return tail(e.kept, start)
}

func tail(b []byte, start int) []byte {
	if len(b) == start {
		return present
	}
	return b[start:len(b):len(b)]
}
