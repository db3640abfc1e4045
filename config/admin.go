package config

// Admin serves the dashboard, the API and the metrics.
type Admin struct {
	// Address is where the admin server listens.
	Address string `toml:"address" default:"127.0.0.1:8088"`
}
