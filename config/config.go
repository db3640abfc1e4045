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
	// Watches look after daemons and jobs that get no traffic, by name.
	Watches map[string]*Watch `toml:"watch"`
	// Synthetics play a user's visit on a slow schedule, by name.
	Synthetics map[string]*Synthetic `toml:"synthetic"`
	// Webhooks hear of every change of state.
	Webhooks []Webhook `toml:"webhook"`
	// Admin serves the dashboard, the API and the metrics.
	Admin Admin `toml:"admin"`
	// Health is lb's own health endpoint.
	Health Health `toml:"health"`
	// Log says what lb writes to its log.
	Log Log `toml:"log"`
	// AccessLogs record the requests of every listener that names no log of its own.
	AccessLogs AccessLogs `toml:"access_log"`
	// Maps are values chosen by the request, by name.
	Maps map[string]*Map `toml:"map"`
	// Counters keep numbers for rules to test, by name.
	Counters map[string]*Counter `toml:"counter"`
	// Users are lists of passwords for basic auth, by name.
	Users map[string]*Users `toml:"users"`
	// StatsSockets take the commands of HAProxy's stats socket.
	StatsSockets []StatsSocket `toml:"stats_socket"`
	// Process says whom lb runs as.
	Process Process `toml:"process"`
	// Cache bounds the memory that all caching routes share.
	Cache Cache `toml:"cache"`
}
