package nginx

import (
	"cmp"
	"reflect"
	"strings"

	"lb/config"
	"lb/internal/expr"
)

func logKeywords() []keyword {
	return []keyword{
		{names: "log_format", in: inHTTP | inStream, args: twoOrMore, declare: (*namespace).declareFormat},
		{names: "access_log", in: inWebOrIf | inLimitExcept | inStreams, args: oneOrMore,
			apply: func(s *site, st *statement) { s.logs = append(s.logs, st) }},
		{names: "error_log", class: differs, note: "lb writes its own log to standard error"},
	}
}

type logFormat struct {
	*statement
	text   string
	escape config.LogEscape
}

const combined = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`

func (n *namespace) declareFormat(st *statement) {
	format, parts := logFormat{statement: st, escape: config.EscapeText}, st.args[1:]
	if escape, ok := strings.CutPrefix(parts[0], "escape="); ok {
		switch parts = parts[1:]; escape {
		case "json":
			format.escape = config.EscapeJSON
		case "none":
			st.differs("lb escapes values all the same, so that a client cannot forge a line")
		case "default":
		default:
			st.unknown("escape", escape, "default", "json", "none")
		}
	}
	format.text = strings.Join(parts, "")
	n.formats[st.args[0]] = format
}

func (s *site) accessLogs() (logs config.AccessLogs) {
	defer s.during(expr.End)()
	for _, st := range s.logs {
		log := config.Defaults[config.AccessLog]()
		switch to := st.args[0]; {
		case to == "off":
			return nil
		case to == "/dev/null":
			continue
		case to == "/dev/stdout" || to == "/proc/self/fd/1" || to == "/proc/1/fd/1":
		case to == "/dev/stderr" || to == "/proc/self/fd/2" || to == "/proc/1/fd/2":
			log.To = config.LogStderr
		case strings.HasPrefix(to, "syslog:"):
			log.Syslog = st.syslog(strings.TrimPrefix(to, "syslog:"))
		default:
			if log.File = s.Path(reference().ReplaceAllStringFunc(to, variableName)); reference().MatchString(to) {
				st.differs("lb fills in no variable in a file's name, so every line goes to %s", log.File)
			}
		}
		format := s.format(st)
		log.Format, log.Escape = s.logTemplate(format), format.escape
		st.parameters(st.args[min(2, len(st.args)):], parameters{
			"buffer": nil, "flush": nil,
			"gzip": func(string) { st.differs("lb does not compress the log") },
			"if":   func(v string) { log.When = isSet(s.template(st, v)) },
		})
		logs = append(logs, log)
	}
	return logs
}

func (s *site) format(st *statement) logFormat {
	name := cmp.Or(st.arg(1), "combined")
	format, declared := s.formats[name]
	switch {
	case declared:
		return format
	case name == "combined":
	case s.fragment || s.incomplete:
		st.differs("the format %q is not in this file, so lb writes the combined one", name)
	default:
		st.unknown("log format", name, append(sortedKeys(s.formats), "combined")...)
	}
	return logFormat{st, combined, config.EscapeText}
}

// logTemplate lets a variable that lb lacks be missing, since a log decides nothing.
func (s *site) logTemplate(format logFormat) config.Template {
	return s.translate(format.text, func(name string) config.Template {
		t, known := s.variable(format.statement, name)
		if !known {
			format.differs("lb has no $%s, and logs it as missing", name)
		}
		if t == "" && format.escape == config.EscapeText {
			return "-"
		}
		return t
	})
}

func (st *statement) syslog(settings string) *config.Syslog {
	syslog := config.Defaults[config.Syslog]()
	syslog.Facility = "local7"
	fixed := func(string) { st.differs("lb's syslog lines have its own tag and the severity info") }
	st.parameters(strings.Split(settings, ","), parameters{
		"server":   func(v string) { syslog.Address = st.backend(v, "514").Address },
		"facility": func(v string) { syslog.Facility = config.Facility(strings.Replace(v, "authpriv", "auth2", 1)) },
		"tag":      fixed, "severity": fixed, "nohostname": nil,
	})
	return &syslog
}

// overriding returns what a route must say to have these logs in place of its listener's.
func overriding(logs, listeners config.AccessLogs) config.AccessLogs {
	switch {
	case reflect.DeepEqual(logs, listeners):
		return nil
	case logs == nil:
		off := config.Defaults[config.AccessLog]()
		off.To = config.LogOff
		return config.AccessLogs{off}
	}
	return logs
}
