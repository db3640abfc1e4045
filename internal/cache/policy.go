package cache

import (
	"bytes"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"lb/internal/http1"
)

// unstated stands for a number of seconds that a message does not give.
const unstated time.Duration = -1

// directives are the parts of Cache-Control that lb acts on.
type directives struct {
	maxAge, sharedMaxAge, staleIfError        time.Duration
	public, private, noStore, noCache, strict bool
}

// readDirectives errs towards not storing: `private="a, b"` counts as private,
// a malformed age as zero, and of two ages the lower holds.
func readDirectives(fields *http1.Fields) directives {
	d := directives{maxAge: unstated, sharedMaxAge: unstated, staleIfError: unstated}
	quoted := false
	for member := range fields.Members("Cache-Control") {
		name, value, _ := bytes.Cut(member, []byte("="))
		is := func(directive string) bool { return http1.EqualFold(bytes.TrimSpace(name), directive) }
		switch {
		case is("private"):
			d.private = true
		case is("no-store"):
			d.noStore = true
		case is("no-cache"):
			d.noCache = true
		case is("must-revalidate"), is("proxy-revalidate"):
			d.strict = true
		case quoted: // a word within another directive's value grants nothing
		case is("public"):
			d.public = true
		case is("max-age"):
			lower(&d.maxAge, value)
		case is("s-maxage"):
			lower(&d.sharedMaxAge, value)
		case is("stale-if-error"):
			lower(&d.staleIfError, value)
		}
		quoted = quoted != (bytes.Count(member, []byte(`"`))%2 == 1)
	}
	return d
}

func lower(age *time.Duration, text []byte) {
	if value := seconds(text); *age == unstated || value < *age {
		*age = value
	}
}

// seconds reads delta-seconds (RFC 9111 section 1.2.2).
func seconds(text []byte) time.Duration {
	var n int64
	for _, digit := range bytes.Trim(text, `" `) {
		if digit < '0' || digit > '9' {
			return 0
		}
		n = min(n*10+int64(digit-'0'), 1<<31)
	}
	return time.Duration(n) * time.Second
}

// terms say for how long, and to whom, a reply may be served.
type terms struct {
	lifetime     time.Duration
	staleIfError time.Duration // unstated leaves it to the route
	public       bool
}

// admit is the one gate: nothing is stored, and so nothing is shared or served
// stale, unless it passes here.
func admit(response *http1.Response, identified bool, now time.Time) (t terms, ok bool) {
	d := readDirectives(&response.Fields)
	switch {
	case d.private, d.noStore, d.noCache, identified && !d.public, response.Has("Set-Cookie"):
		return t, false
	case !storableStatus(response.Status), response.HasMember("Vary", "*"), response.IsEventStream():
		return t, false
	case response.Body.Framing == http1.UntilClose: // its end cannot be told from a cut
		return t, false
	}
	t = terms{lifetime: d.maxAge, staleIfError: d.staleIfError, public: d.public}
	if d.sharedMaxAge != unstated {
		// s-maxage forbids stale copies (RFC 9111 section 5.2.2.10), unless the reply itself asks for them.
		t.lifetime, t.staleIfError = d.sharedMaxAge, max(d.staleIfError, 0)
	}
	if d.strict {
		t.staleIfError = 0
	}
	if t.lifetime != unstated {
		return t, true
	}
	t.lifetime = date(&response.Fields, "Expires", time.Time{}).Sub(date(&response.Fields, "Date", now))
	return t, t.lifetime > 0
}

func storableStatus(status int) bool {
	switch status {
	case 200, 203, 204, 300, 301, 302, 307, 308, 404, 410:
		return true
	}
	return false
}

// IsFailure reports whether a stale copy may stand in for a status (RFC 5861 section 4).
func IsFailure(status int) bool { return status == 500 || 502 <= status && status <= 504 }

// initialAge is how old a reply was when it arrived (RFC 9111 section 4.2.3).
func initialAge(response *http1.Response, delay time.Duration, now time.Time) time.Duration {
	apparent := now.Sub(date(&response.Fields, "Date", now)).Truncate(time.Second)
	stated, _, _ := bytes.Cut(response.Get("Age"), []byte(","))
	return min(max(apparent, seconds(stated)+delay), 1<<31*time.Second)
}

func date(fields *http1.Fields, name string, otherwise time.Time) time.Time {
	if text := fields.Get(name); text != nil {
		if t, err := fasthttp.ParseHTTPDate(text); err == nil {
			return t
		}
	}
	return otherwise
}

// passesBy reports whether a request is one that a stored reply cannot answer.
func passesBy(request *http1.Request) bool {
	return string(request.Method) != http.MethodGet && !request.IsHead() || !request.Body.Done() || request.Upgrades() ||
		request.Has("Range") || request.Has("If-Match") || request.Has("If-Unmodified-Since")
}

// Writes reports whether a request's method may change what is at its URL.
func Writes(request *http1.Request) bool {
	switch string(request.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return false
	}
	return true
}

// Identifies reports whether a request says who is asking.
func Identifies(request *http1.Fields) bool {
	return request.Has("Cookie") || request.Has("Authorization")
}
