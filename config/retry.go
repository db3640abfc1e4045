package config

import "time"

// Retry says when a failed request goes to another backend.
type Retry struct {
	// Sends is the most times that one request is sent, each time to another backend; 0 is once to each.
	Sends int `toml:"sends" default:"3" max:"100"`
	// Attempts is the most attempts for one request, counting failed connects too; 0 leaves those to go on while the pool holds.
	Attempts int `toml:"attempts" max:"1000"`
	// On lists the failures that move a request. Only "connect" applies to every method.
	On []RetryCause `toml:"on" default:"connect,closed,timeout,malformed,stuck"`
	// Statuses are the answers that move a request.
	Statuses []int `toml:"statuses" default:"500,502,503"`
	// Methods may be sent twice: "safe" is GET, HEAD and OPTIONS; "idempotent" is all but POST, PATCH and LOCK.
	Methods RetryMethods `toml:"methods" default:"safe"`
	// Budget is the percentage of extra load that retries which do not help may add; 100 lifts the limit.
	Budget int `toml:"budget" default:"20" max:"100"`
}

// RetryCause is a kind of failure after which a request may move.
type RetryCause string

// The kinds of failure after which a request may move.
const (
	RetryConnect   RetryCause = "connect"   // the request was never sent
	RetryClosed    RetryCause = "closed"    // a reset or close before the response head
	RetryTimeout   RetryCause = "timeout"   // no response head in time
	RetryMalformed RetryCause = "malformed" // a response that is not HTTP
	RetryStuck     RetryCause = "stuck"     // still waiting on a backend found dead or frozen
)

// Values lists the valid kinds.
func (RetryCause) Values() []RetryCause {
	return []RetryCause{RetryConnect, RetryClosed, RetryTimeout, RetryMalformed, RetryStuck}
}

// RetryMethods is a set of HTTP methods that may be sent twice.
type RetryMethods string

// The sets of methods that may be sent twice.
const (
	SafeMethods       RetryMethods = "safe"
	IdempotentMethods RetryMethods = "idempotent"
	AllMethods        RetryMethods = "all"
)

// Values lists the valid sets.
func (RetryMethods) Values() []RetryMethods {
	return []RetryMethods{SafeMethods, IdempotentMethods, AllMethods}
}

// Includes reports whether a request with this method may be sent twice.
func (m RetryMethods) Includes(method []byte) bool {
	switch string(method) {
	case "GET", "HEAD", "OPTIONS":
		return true
	case "POST", "PATCH", "LOCK":
		return m == AllMethods
	}
	return m == AllMethods || m == IdempotentMethods
}

// Breaker ejects a backend on the evidence of its traffic.
type Breaker struct {
	// Streak is how many failures in a row eject a backend; 0 is off.
	Streak int `toml:"streak" default:"5"`
	// Cooldown is the wait before a trial request. It doubles while trials keep failing, up to eight times this.
	Cooldown time.Duration `toml:"cooldown" default:"5s"`
	// Outliers compares backends with each other, and takes out one that fails, lags, falls silent or asks for rest while its peers do not.
	Outliers bool `toml:"outliers" default:"true"`
	// ErrorRate ejects a backend when this percentage of its requests in a window fail; 0 is off.
	ErrorRate int `toml:"error_rate" max:"100"`
	// Window is the time over which error_rate is measured.
	Window time.Duration `toml:"window" default:"10s" min:"1ms"`
	// MinRequests is how many requests a window needs before error_rate applies.
	MinRequests int `toml:"min_requests" default:"20" min:"1"`
	// MaxEjected is the percentage of the healthy backends that may be ejected at once. Only 100 lets the last one go, and then requests fail fast.
	MaxEjected int `toml:"max_ejected" default:"90" max:"100"`
}
