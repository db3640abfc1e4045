package config

import (
	"strings"
	"time"
)

// Synthetic is a user's visit, played again and again: requests in order, with cookies kept between them.
type Synthetic struct {
	// URL is the site to visit, such as one of lb's own listeners. Without it each backend of the pool is visited.
	URL string `toml:"url"`
	// Pool is the pool whose backends are visited or, with a url, whose rollout is gated.
	Pool string `toml:"pool"`
	// Host is the Host header. Default: the host of the url, or the backend's address as written.
	Host string `toml:"host"`
	// TLS says how to verify an https url.
	TLS *BackendTLS `toml:"tls"`
	// Steps are the requests.
	Steps []SyntheticStep `toml:"steps"`
	// Interval is the time between visits.
	Interval time.Duration `toml:"interval" default:"1m" min:"1ms"`
	// Timeout bounds a whole visit.
	Timeout time.Duration `toml:"timeout" default:"30s" min:"1ms"`
	// Rise is how many good visits in a row end an alert.
	Rise int `toml:"rise" default:"1" min:"1"`
	// Fall is how many bad visits in a row raise one.
	Fall int `toml:"fall" default:"2" min:"1"`
	// OnFailure is what else happens: "eject" takes the backend out; "gate" holds the pool's rollout until visits pass, and rolls back a release that breaks them.
	OnFailure OnFailure `toml:"on_failure" default:"alert"`
}

// SyntheticStep is one request of a visit, and the answer that passes.
type SyntheticStep struct {
	// Path is the path and query.
	Path string `toml:"path" default:"/"`
	// Method is the HTTP method.
	Method string `toml:"method" default:"GET"`
	// Headers are added to the request.
	Headers map[string]string `toml:"headers" secret:"true"`
	// Body is the request body.
	Body string `toml:"body" secret:"true"`
	// FollowRedirects follows up to 10 redirects within the site, and tests the page at their end.
	FollowRedirects bool `toml:"follow_redirects" default:"true"`
	Expectations
}

// OnFailure is what a failing synthetic does.
type OnFailure string

// What a failing synthetic can do.
const (
	FailureAlerts OnFailure = "alert"
	FailureEjects OnFailure = "eject"
	FailureGates  OnFailure = "gate"
)

// Values lists the valid choices.
func (OnFailure) Values() []OnFailure { return []OnFailure{FailureAlerts, FailureEjects, FailureGates} }

func (s *Synthetic) validate(r report) {
	r.pool("pool", s.Pool)
	r.hostHeader(s.Host)
	if len(s.Steps) == 0 {
		r.errorf("steps", `at least one is needed, such as [{ path = "/" }]`)
	}
	if s.URL != "" {
		if site, ok := r.webURL("url", &s.URL); ok && (strings.Trim(site.RequestURI(), "/") != "" || site.User != nil) {
			r.errorf("url", "write only the scheme, host and port; paths and credentials go in the steps")
		}
	}
	if s.TLS != nil && !strings.HasPrefix(strings.ToLower(s.URL), "https:") {
		r.errorf("tls", "is for an https url; backends are visited with their pool's tls")
	}
	switch {
	case s.URL == "" && s.Pool == "":
		r.errorf("", "needs a url to visit, or a pool whose backends to visit")
	case s.OnFailure == FailureEjects && s.URL != "":
		r.errorf("on_failure", "a visit to a url cannot tell which backend to eject; give a pool in place of the url")
	case s.OnFailure == FailureGates && s.Pool == "":
		r.errorf("on_failure", "name the pool whose rollout to gate")
	case s.OnFailure != FailureGates && s.URL != "" && s.Pool != "":
		r.errorf("pool", `beside a url it only names the rollout for on_failure = "gate"`)
	}
}

func (s *SyntheticStep) fromString(path string) { s.Path = path }

func (s *SyntheticStep) validate(r report) {
	r.probePath("path", &s.Path)
	r.probeRequest(&s.Method, s.Headers)
}
