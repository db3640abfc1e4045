package config

// Log says what lb writes to its log.
type Log struct {
	// Level is the least severe kind of line that is written.
	Level LogLevel `toml:"level" default:"info"`
}

// LogLevel is the severity of a log line.
type LogLevel string

// Values lists the valid levels.
func (LogLevel) Values() []LogLevel { return []LogLevel{"trace", "debug", "info", "warn", "error"} }
