package config

import "time"

// Probe is one question to a backend, and the answer that passes.
type Probe struct {
	// Type is the kind of probe. Default: "http" with a path, "command" with a command, else "tcp".
	Type ProbeType `toml:"type"`
	// Address is a host to probe in place of the backend's own.
	Address string `toml:"address"`
	// Port is a port to probe in place of the backend's own.
	Port int `toml:"port" max:"65535"`
	// Plain probes without the pool's TLS and PROXY header.
	Plain bool `toml:"plain"`
	// TLS makes the probe speak TLS with these settings, in place of the pool's.
	TLS *BackendTLS `toml:"tls"`

	// Path makes the probe an HTTP request. Without it the probe is a TCP connect.
	Path string `toml:"path"`
	// Method is the HTTP method.
	Method string `toml:"method" default:"GET"`
	// Host is the Host header. Default: the backend's address as written, or none in HTTP/1.0.
	Host string `toml:"host"`
	// Headers are added to an HTTP or gRPC probe.
	Headers map[string]string `toml:"headers" secret:"true"`
	// Body is the request body.
	Body string `toml:"body" secret:"true"`
	// HTTPVersion is the version of the request. Default: "2" if the pool speaks HTTP/2, else "1.1".
	HTTPVersion HTTPVersion `toml:"http_version"`
	// Service is the name that a gRPC probe asks about. Default: the whole server.
	Service string `toml:"service"`

	// Send is written to the connection by a TCP probe.
	Send string `toml:"send" secret:"true"`
	// Steps make a TCP probe a dialogue. They follow send and expect.
	Steps []ProbeStep `toml:"steps"`

	// Command is a program and its arguments, run without a shell. Exit status 0 passes.
	Command []string `toml:"command"`

	Expectations
}

// Expectations are what an answer must show to pass.
type Expectations struct {
	// ExpectStatus lists the HTTP statuses that pass, such as "200,301-302".
	ExpectStatus StatusSet `toml:"expect_status" default:"200-399"`
	// ExpectBody is text that the answer must contain.
	ExpectBody string `toml:"expect_body"`
	// Expect lists further tests of the answer. All must hold.
	Expect []Expect `toml:"expect"`
	// ExpectLatency fails an answer that takes longer.
	ExpectLatency time.Duration `toml:"expect_latency"`
}

// ProbeStep is one turn of a TCP dialogue: send, then read until the tests hold.
type ProbeStep struct {
	// Send is text to write.
	Send string `toml:"send" secret:"true"`
	// SendHex is bytes to write, in hexadecimal.
	SendHex Hex `toml:"send_hex"`
	// Expect lists tests of what arrives next.
	Expect []Expect `toml:"expect"`
}

// ProbeType is a kind of probe.
type ProbeType string

// The kinds of probe.
const (
	ProbeTCP     ProbeType = "tcp"
	ProbeHTTP    ProbeType = "http"
	ProbeGRPC    ProbeType = "grpc"
	ProbeCommand ProbeType = "command"
)

// Values lists the valid kinds.
func (ProbeType) Values() []ProbeType {
	return []ProbeType{ProbeTCP, ProbeHTTP, ProbeGRPC, ProbeCommand}
}

// Kind returns the probe's type, stated or implied.
func (p *Probe) Kind() ProbeType {
	switch {
	case p.Type != "":
		return p.Type
	case p.Path != "":
		return ProbeHTTP
	case len(p.Command) > 0:
		return ProbeCommand
	}
	return ProbeTCP
}

// HTTPVersion is the version of HTTP that a probe speaks.
type HTTPVersion string

// The versions of HTTP.
const (
	ProbeHTTP10 HTTPVersion = "1.0"
	ProbeHTTP11 HTTPVersion = "1.1"
	ProbeHTTP2  HTTPVersion = "2"
)

// Values lists the valid versions.
func (HTTPVersion) Values() []HTTPVersion { return []HTTPVersion{ProbeHTTP10, ProbeHTTP11, ProbeHTTP2} }

// SpeaksHTTP2 reports whether the probe uses HTTP/2, given whether its pool does.
func (p *Probe) SpeaksHTTP2(poolDoes bool) bool {
	return p.Type == ProbeGRPC || p.HTTPVersion == ProbeHTTP2 || p.HTTPVersion == "" && poolDoes
}
