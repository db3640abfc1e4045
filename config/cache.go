package config

import "time"

// Cache bounds the memory that all caching routes share.
type Cache struct {
	// MaxSize bounds all stored replies together. The least useful ones make way.
	MaxSize Size `toml:"max_size" default:"64MiB" min:"64KiB"`
	// MaxReply is the largest body that is stored, up to a quarter of max_size. A larger one passes through.
	MaxReply Size `toml:"max_reply" default:"1MiB" min:"1" max:"128MiB"`
}

// RouteCache stores the replies that state their own freshness and are nobody's private reply.
type RouteCache struct {
	// StaleIfError is how long past its freshness a reply still stands in for failing backends, unless it has a stale-if-error of its own.
	StaleIfError time.Duration `toml:"stale_if_error" default:"1h"`
}
