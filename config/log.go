package config

// Log says what lb writes to its log.
type Log struct {
	// Level is the least severe kind of line that is written.
	Level LogLevel `toml:"level" default:"info"`
	// Syslog lists servers that get a copy of the log, which always goes to standard error.
	Syslog []Syslog `toml:"syslog"`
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

// Syslog is a syslog server that gets a copy of a log. While it is unreachable its lines are dropped.
type Syslog struct {
	// Address is host:port for UDP, or unix:PATH for a datagram socket such as /dev/log.
	Address string `toml:"address"`
	// Facility is the syslog facility of every line.
	Facility Facility `toml:"facility" default:"local0"`
	// Level is the least severe kind of line that is sent. Access log lines are info.
	Level LogLevel `toml:"level" default:"trace"`
	// Format is the header before each line.
	Format SyslogFormat `toml:"format" default:"rfc3164"`
}

func (s *Syslog) validate(r report) { r.backendAddress("address", &s.Address) }

// Facility is the name of a syslog facility.
type Facility string

// Values lists the facilities in the order of their codes.
func (Facility) Values() []Facility {
	return []Facility{
		"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news",
		"uucp", "cron", "auth2", "ftp", "ntp", "audit", "alert", "cron2",
		"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
}

// SyslogFormat is a kind of syslog header.
type SyslogFormat string

// The kinds of syslog header.
const (
	SyslogRFC3164 SyslogFormat = "rfc3164"
	SyslogRFC5424 SyslogFormat = "rfc5424"
	SyslogRaw     SyslogFormat = "raw"
)

// Values lists the valid formats.
func (SyslogFormat) Values() []SyslogFormat {
	return []SyslogFormat{SyslogRFC3164, SyslogRFC5424, SyslogRaw}
}
