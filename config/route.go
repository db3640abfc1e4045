package config

// Route sends the requests that it matches to a pool.
type Route struct {
	// Host is the host name to match.
	Host string `toml:"host"`
	// Path is the path prefix to match.
	Path string `toml:"path"`
	// Pool takes the matching requests.
	Pool string `toml:"pool"`
}
