package config

// Protocol is the version of HTTP that lb speaks to a pool.
type Protocol string

// The versions of HTTP for backends. HTTP/2 without TLS goes by prior knowledge.
const (
	HTTP1 Protocol = "http1"
	HTTP2 Protocol = "http2"
)

// Values lists the valid protocols.
func (Protocol) Values() []Protocol { return []Protocol{HTTP1, HTTP2} }

// ProxyProtocol is a version of the PROXY protocol.
type ProxyProtocol string

// The versions of the PROXY protocol.
const (
	ProxyOff ProxyProtocol = "off"
	ProxyV1  ProxyProtocol = "v1"
	ProxyV2  ProxyProtocol = "v2"
)

// Values lists the valid versions.
func (ProxyProtocol) Values() []ProxyProtocol { return []ProxyProtocol{ProxyOff, ProxyV1, ProxyV2} }
