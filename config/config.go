// Package config holds the one model of an lb setup, with its defaults and
// validation, and reads it from TOML. Every config syntax becomes this model.
package config

// Config is a whole setup. It is never changed once it has been loaded.
type Config struct {
	// Listeners accept clients.
	Listeners []Listener `toml:"listener"`
	// Pools are the groups of backends, by name.
	Pools map[string]*Pool `toml:"pool"`
	// Routes choose a pool for a request.
	Routes []Route `toml:"route"`
	// Admin serves the dashboard, the API and the metrics.
	Admin Admin `toml:"admin"`
	// Log says what lb writes to its log.
	Log Log `toml:"log"`
}
