package config

import (
	"os"
	"path/filepath"
	"strings"

	"lb/internal/expr"
)

// AccessLog writes a line for each request, or each connection in TCP mode.
type AccessLog struct {
	// To is where the lines go, unless `file` or `syslog` is set.
	To LogTarget `toml:"to" default:"stdout"`
	// File gets the lines appended. A reload opens it again.
	File string `toml:"file" path:"true"`
	// Syslog is a server that gets the lines.
	Syslog *Syslog `toml:"syslog"`
	// Format is a template for the line. Default: JSON.
	Format Template `toml:"format"`
	// Escape is how values are written into `format`.
	Escape LogEscape `toml:"escape" default:"text"`
	// When limits the lines that are written.
	When Condition `toml:"when"`
}

// AccessLogs is a list of access logs, or the target or file of a single one.
type AccessLogs []AccessLog

func (l *AccessLog) fromString(to string) {
	switch word := LogTarget(strings.ToLower(to)); word {
	case "true", "on", "-":
	case "false", "":
		l.To = LogOff
	case LogStdout, LogStderr, LogOff:
		l.To = word
	default:
		l.File = to
	}
}

func (l *AccessLog) validate(r report) {
	if l.File != "" && l.Syslog != nil {
		r.errorf("syslog", "a log has one target; give the file and the syslog server a log each")
	}
	if _, err := os.Stat(filepath.Dir(l.File)); err != nil && !r.syntaxOnly {
		r.errorf("file", "%v", err)
	}
	if strings.ContainsAny(string(l.Format), "\r\n") {
		r.errorf("format", "must be one line")
	}
	r.template("format", l.Format, expr.End)
	r.condition("when", l.When, expr.End)
}

// LogTarget is where an access log goes.
type LogTarget string

// The targets that are no file.
const (
	LogStdout LogTarget = "stdout"
	LogStderr LogTarget = "stderr"
	LogOff    LogTarget = "off"
)

// Values lists the valid targets.
func (LogTarget) Values() []LogTarget { return []LogTarget{LogStdout, LogStderr, LogOff} }

// LogEscape is a way to keep values from breaking a log line.
type LogEscape string

// The ways to write values into a log line.
const (
	EscapeText LogEscape = "text" // quotes, backslashes and unprintable bytes as \xHH; a missing value as -
	EscapeJSON LogEscape = "json" // as inside a JSON string; a missing value as nothing
)

// Values lists the valid ways.
func (LogEscape) Values() []LogEscape { return []LogEscape{EscapeText, EscapeJSON} }
