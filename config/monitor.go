package config

import (
	"net/url"
	"strings"
	"time"
)

// Liveness asks whether a backend's process is alive at all. Failing it raises an
// alert and may heal the backend, but only check decides on traffic. It has the
// keys of a check, but interval defaults to 10s, timeout to 5s and rise to 1.
type Liveness struct {
	Check
	// Heal is what lb does for a backend that keeps failing.
	Heal *Heal `toml:"heal"`
}

func (l *Liveness) setDefaults() { l.Interval, l.Timeout, l.Rise = 10*time.Second, 5*time.Second, 1 }

// Heal is an action, a command or a webhook, that mends something that keeps failing.
type Heal struct {
	// Command is a program and its arguments, run without a shell. LB_POOL, LB_NAME, LB_ADDRESS, LB_HOST and LB_PORT say what failed.
	Command []string `toml:"command"`
	// Webhook is a URL that gets a POST with the same facts as JSON.
	Webhook string `toml:"webhook" secret:"true"`
	// Headers are added to the webhook's request.
	Headers map[string]string `toml:"headers" secret:"true"`
	// Timeout bounds one action.
	Timeout time.Duration `toml:"timeout" default:"1m" min:"1ms"`
	// Backoff is the least wait after the first action. It doubles after each further one.
	Backoff time.Duration `toml:"backoff" default:"30s" min:"1ms" max:"24h"`
	// Attempts is how many actions lb runs before it gives up.
	Attempts int `toml:"attempts" default:"5" min:"1"`
	// ResetAfter is how long the patient must stay up for the count of attempts to start again.
	ResetAfter time.Duration `toml:"reset_after" default:"10m"`
}

// Heartbeat has something report to lb, by a POST to /heartbeat/NAME on the admin or health address.
type Heartbeat struct {
	// Deadline is the longest silence.
	Deadline time.Duration `toml:"deadline" min:"10ms"`
	// Token must come with each heartbeat, as Authorization: Bearer TOKEN. It opens nothing else.
	Token string `toml:"token" secret:"true"`
	// TokenFile holds the token, in place of the token key. A reload reads it again.
	TokenFile string `toml:"token_file" path:"true"`
}

// ReadToken returns the token, from the file if there is one.
func (h *Heartbeat) ReadToken() (string, error) { return readToken(h.Token, h.TokenFile) }

// Watch looks after a daemon or a job that gets no traffic from lb.
type Watch struct {
	// Address is what the check connects to.
	Address string `toml:"address"`
	// Check is the probe. Default, with an address: a TCP connect.
	Check *Check `toml:"check"`
	// Heartbeat has the job report for itself, in place of a check.
	Heartbeat *Heartbeat `toml:"heartbeat"`
	// Heal is what lb does when it keeps failing.
	Heal *Heal `toml:"heal"`
}

// Webhook gets a POST for each change of state.
type Webhook struct {
	// URL is where to send it.
	URL string `toml:"url" secret:"true"`
	// Headers are added to the request.
	Headers map[string]string `toml:"headers" secret:"true"`
	// Timeout bounds one try.
	Timeout time.Duration `toml:"timeout" default:"10s" min:"1ms"`
	// Attempts is how often lb tries to deliver one event.
	Attempts int `toml:"attempts" default:"10" min:"1"`
}

func (l *Liveness) validate(r report) { l.Probe.validate(r); r.rotationKeys(&l.Check) }

// rotationKeys refuses the keys that only the check which governs traffic has a use for.
func (r report) rotationKeys(c *Check) {
	if c.AssumeUp {
		r.errorf("assume_up", "applies only to a pool's or a backend's check")
	}
	if c.DrainOn404 {
		r.errorf("drain_on_404", "applies only to a pool's or a backend's check")
	}
}

func (s *Startup) validate(r report) { s.Probe.validate(r); r.rotationKeys(&s.Check) }

func (h *Heal) validate(r report) {
	switch {
	case (len(h.Command) == 0) == (h.Webhook == ""):
		r.errorf("", "needs either a command or a webhook")
	case h.Webhook != "":
		r.webURL("webhook", &h.Webhook)
		r.probeHeaders(h.Headers)
	case len(h.Headers) > 0:
		r.errorf("headers", "are for a webhook, not a command")
	default:
		r.command("command", h.Command)
	}
}

func (h *Heartbeat) validate(r report) {
	if h.Deadline == 0 {
		r.errorf("deadline", `is needed: the longest silence, such as "30s"`)
	}
	if (h.Token == "") == (h.TokenFile == "") {
		r.errorf("token", "set either token or token_file, so that not just anyone can report")
	} else {
		r.token(h.Token, h.TokenFile)
	}
}

func (w *Watch) validate(r report) {
	if w.Heartbeat != nil {
		if w.Check != nil || w.Address != "" {
			r.errorf("heartbeat", "a watch has a heartbeat or a check, not both; write two watches")
		}
		return
	}
	if w.Check == nil {
		w.Check = new(Defaults[Check]())
	}
	r.under("check").rotationKeys(w.Check)
	switch {
	case strings.HasPrefix(w.Address, "srv:"):
		r.errorf("address", "a watch has one address, host:port")
	case w.Address != "":
		r.backendAddress("address", &w.Address)
	case w.Check.Kind() != ProbeCommand:
		r.errorf("", "needs an address, a check with a command, or a heartbeat")
	}
}

func (w *Webhook) validate(r report) {
	r.webURL("url", &w.URL)
	r.probeHeaders(w.Headers)
}

// webURL checks an http or https URL without quoting it, since it may hold a secret.
func (r report) webURL(key string, text *string) (parsed *url.URL, ok bool) {
	*text = strings.TrimSpace(*text)
	parsed, err := url.Parse(*text)
	if ok = err == nil && parsed.Hostname() != "" && (parsed.Scheme == "http" || parsed.Scheme == "https"); !ok {
		r.errorf(key, "must be a URL that starts with http:// or https://")
	}
	return parsed, ok
}
