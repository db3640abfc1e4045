package config

// Log says what lb writes to its log.
type Log struct {
	// Level is the least severe kind of line that is written.
	Level LogLevel `toml:"level" default:"info"`
}

// LogLevel is the severity of a log line.
type LogLevel string

// The levels, least severe first.
const (
	LogTrace LogLevel = "trace"
	LogDebug LogLevel = "debug"
	LogInfo  LogLevel = "info"
	LogWarn  LogLevel = "warn"
	LogError LogLevel = "error"
)

// Values lists the valid levels.
func (LogLevel) Values() []LogLevel {
	return []LogLevel{LogTrace, LogDebug, LogInfo, LogWarn, LogError}
}
