package config

import "strconv"

// Reply is an answer that lb gives by itself.
type Reply struct {
	// Status is the status code. Default: 200, or in an error page the error's.
	Status int `toml:"status" min:"200" max:"599"`
	// Body is the body.
	Body Template `toml:"body"`
	// File holds the body, and is read at each load. It is no template.
	File string `toml:"file" path:"true" exists:"true"`
	// ContentType is the body's type. Default: by the file's extension, or plain text.
	ContentType string `toml:"content_type"`
	// Headers are further lines, each "Name: template".
	Headers []Header `toml:"headers"`
}

// fromString takes a status or a body: nobody who writes `reply = 403` wants a 200 that says "403".
func (r *Reply) fromString(text string) {
	if status, err := strconv.Atoi(text); err == nil && status >= 100 && len(text) == 3 {
		r.Status = status
	} else {
		r.Body = Template(text)
	}
}

// Redirect sends the client elsewhere.
type Redirect struct {
	// To is the new location.
	To Template `toml:"to"`
	// Status is 301, 302, 303, 307 or 308.
	Status int `toml:"status" default:"302"`
}

func (r *Redirect) fromString(to string) { r.To = Template(to) }

// ErrorPage replaces the errors that lb makes itself.
type ErrorPage struct {
	// Status lists the errors to replace.
	Status []int `toml:"status" min:"200" max:"599"`
	// Reply is the page.
	Reply Reply `toml:"reply"`
	// Intercept also replaces a backend's answers with these statuses.
	Intercept bool `toml:"intercept"`
}
