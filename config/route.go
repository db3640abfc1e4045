package config

import "time"

// Route says what happens to the requests that it matches. The first match in
// file order wins, except that a route whose host or path narrows that of an
// earlier route with no `when` goes ahead of it.
type Route struct {
	// Name labels the route in logs, metrics and `lb explain`. Default: its host and path.
	Name string `toml:"name"`
	// Listeners limits the route to the listeners with these names. Default: every HTTP listener.
	Listeners Names `toml:"listeners"`
	// Host is a host name, or a list of them. `*.example.com` matches every name under example.com.
	Host Names `toml:"host"`
	// Path is a prefix of the normalised path.
	Path string `toml:"path"`
	// ExactPath is the whole normalised path.
	ExactPath string `toml:"exact_path"`
	// When is a further condition.
	When Condition `toml:"when"`

	// Pool takes the requests. Default: the listener's pool.
	Pool string `toml:"pool"`
	// Reply answers in place of a pool.
	Reply *Reply `toml:"reply"`
	// Redirect answers with a redirect in place of a pool.
	Redirect *Redirect `toml:"redirect"`
	// StripPrefix removes `path` from the path that the backend gets.
	StripPrefix bool `toml:"strip_prefix"`

	// RateLimit answers 429 to requests above a rate.
	RateLimit *RateLimit `toml:"rate_limit"`
	// MaxConcurrent answers 503 at once while this many of the route's requests are in flight; 0 is no limit.
	MaxConcurrent int `toml:"max_concurrent"`
	// BasicAuth asks for a password.
	BasicAuth *BasicAuth `toml:"basic_auth"`
	// Request rules run in order, after the listener's and before the pool's.
	Request []Rule `toml:"request"`
	// Response rules run in order, after the pool's and before the listener's.
	Response []Rule `toml:"response"`
	// ErrorPages replace error replies. They come before the pool's and the listener's.
	ErrorPages []ErrorPage `toml:"error_page"`
	// AccessLogs replace the listener's for this route.
	AccessLogs AccessLogs `toml:"access_log"`

	// Priority decides who waits and who is shed when the pool is full.
	Priority Priority `toml:"priority" default:"normal"`
	// Retry lets more requests be sent twice than those with a safe method.
	Retry RouteRetry `toml:"retry"`
	// Hedge sends a repeatable request to a second backend when the first has not answered in this time; 0 leaves it to the pool.
	Hedge time.Duration `toml:"hedge"`
	// Timeout replaces the pool's timeouts for this route.
	Timeout RouteTimeouts `toml:"timeout"`
	// MaxBody answers 413 to a request body that is larger than this; 0 is no limit.
	MaxBody Size `toml:"max_body"`
	// Fallback serves the request when the pool cannot.
	Fallback *Fallback `toml:"fallback"`
	// Cache stores replies, and serves them when they are fresh or the pool fails. `true` takes the defaults.
	Cache *RouteCache `toml:"cache"`
	// Compress compresses the route's responses. `true` takes the defaults.
	Compress *Compress `toml:"compress"`
}

// Names is a list of names, or a single one.
type Names []string

// RouteRetry names the writes that a route's backends can safely get twice.
type RouteRetry struct {
	// Idempotent repeats PUT and DELETE.
	Idempotent bool `toml:"idempotent"`
	// IdempotencyKey repeats any request that has an Idempotency-Key header.
	IdempotencyKey bool `toml:"idempotency_key"`
}

// RouteTimeouts replace the pool's timeouts of the same names. Zero keeps the pool's.
type RouteTimeouts struct {
	// Connect bounds one attempt to connect.
	Connect time.Duration `toml:"connect"`
	// Response runs from the end of the request to the response head.
	Response time.Duration `toml:"response"`
	// Stall is how long a body may make no progress.
	Stall time.Duration `toml:"stall"`
	// Tunnel is how long a WebSocket, event stream or TCP connection may be silent.
	Tunnel time.Duration `toml:"tunnel"`
}

// Fallback is another pool, a fixed reply, or both, tried in that order.
type Fallback struct {
	// Pool takes the request.
	Pool string `toml:"pool"`
	// Reply is the answer.
	Reply *Reply `toml:"reply"`
}

func (f *Fallback) fromString(pool string) { f.Pool = pool }
