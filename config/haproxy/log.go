package haproxy

import (
	"slices"
	"strings"

	"lb/config"
)

const (
	connectLog = "Connect from %ci:%cp to %fi:%fp (%f/%s)"
	tcpLog     = "%ci:%cp [%t] %ft %b/%s %Tw/%Tc/%Tt %B %ts %ac/%fc/%bc/%sc/%rc %sq/%bq"
	httpLog    = "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc %ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r"
	httpsLog   = httpLog + " 0/0/0/0/0 %[ssl_fc_sni]/%sslv/%sslc"
	clfLog     = `%{+Q}o %{-Q}ci - - [%trg] %r %ST %B "" "" %cp %ms %ft %b %s %TR %Tw %Tc %Tr %Ta %tsc %ac %fc %bc %sc %rc %sq %bq %CC %CS %hrl %hsl`
	logGaps    = "lb writes 0 for the timers %TR, %Tq, %Th, %Ti and %Td and the counts %bc, %sc, %sq and %bq, and - for cookies"
)

// logTarget is a log line's destination: standard output, standard error or syslog.
type logTarget struct {
	to     config.LogTarget
	syslog *config.Syslog
	// traffic says whether its level takes access log lines.
	traffic bool
}

var (
	syslogLevels = []string{"debug", "info", "notice", "warning", "err", "crit", "alert", "emerg"}
	lbLevels     = []config.LogLevel{config.LogTrace, config.LogInfo, config.LogInfo, config.LogWarn, config.LogError}
)

func (l *line) logTarget() logTarget {
	target, syslog := logTarget{to: config.LogStdout}, config.Defaults[config.Syslog]()
	switch where := l.word("an address"); {
	case where == "stdout" || where == "fd@1" || where == "/dev/stdout":
	case where == "stderr" || where == "fd@2" || where == "/dev/stderr":
		target.to = config.LogStderr
	case strings.HasPrefix(where, "ring@"), strings.HasPrefix(where, "tcp@"), strings.HasPrefix(where, "backend@"):
		l.differs("log %s: lb sends syslog only as datagrams, so these lines go to standard output", where)
	default:
		syslog.Address, target.syslog = l.parseAddress(where).withPort(514), &syslog
	}
	for slices.Contains([]string{"len", "format", "sample", "profile"}, l.peek()) {
		switch option, value := l.word(""), l.word("a value"); {
		case option == "format" && (value == "raw" || value == "rfc5424"):
			syslog.Format = config.SyslogFormat(value)
		case option == "format" && (value == "rfc3164" || value == "local"):
		default:
			l.differs("log %s %s: lb writes every line, whole, with no header or an RFC 3164 one", option, value)
		}
	}
	facilities := each(syslog.Facility.Values(), func(f config.Facility) string { return string(f) })
	syslog.Facility = config.Facility(l.choice(facilities...))
	level := 0
	if l.more() {
		level = max(0, slices.Index(syslogLevels, l.choice(syslogLevels...)))
	}
	l.accept(syslogLevels...)
	syslog.Level, target.traffic = lbLevels[min(level, len(lbLevels)-1)], level <= 1
	return target
}

// logging is what a proxy says of its access log.
type logging struct {
	logTargets  []logTarget
	logsGlobal  bool
	logFormat   *line
	errorsOnly  bool
	dontLogNull bool
	// captures counts the capture slots of each direction.
	captures     [2]int
	idFormat     config.Template
	idHeader     string
	captureRules [2][]rule
}

func usesFormat(format string) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		chosen := *l
		chosen.words, p.logFormat = []string{format}, &chosen
		if l.accept("clf") && format == httpLog {
			chosen.words[0] = clfLog
		}
		if l.off {
			p.logFormat = nil
		}
	}
}

var logKeywords = []keyword[*proxy]{
	{names: "log", where: negatable, apply: func(p *proxy, l *line) {
		switch {
		case l.off:
			p.logTargets, p.logsGlobal = nil, false
		case l.accept("global"):
			p.logsGlobal = true
			l.rest()
		default:
			p.logTargets = append(p.logTargets, l.logTarget())
		}
	}},
	{names: "option httplog", where: frontOnly, class: differs, note: logGaps, apply: usesFormat(httpLog)},
	{names: "option httpslog", where: frontOnly, class: differs, note: logGaps, apply: usesFormat(httpsLog)},
	{names: "option tcplog", where: frontOnly, class: differs, note: logGaps, apply: usesFormat(tcpLog)},
	{names: "log-format", where: frontOnly, class: differs, note: logGaps, apply: func(p *proxy, l *line) { usesFormat(l.word("a format"))(p, l) }},
	{names: "option dontlog-normal", where: frontOnly, apply: func(p *proxy, l *line) { p.errorsOnly = !l.off }},
	{names: "option dontlognull", where: frontOnly, apply: func(p *proxy, l *line) { p.dontLogNull = !l.off }},
	{names: "capture request header, capture response header", where: frontOnly, apply: func(p *proxy, l *line) {
		d, source := onRequest, "req.fhdr("
		if strings.Contains(l.keyword, "response") {
			d, source = onResponse, "res.fhdr("
		}
		s := p.sample(l, source+l.word("a header's name")+")", d)
		p.captureRules[d] = append(p.captureRules[d], rule{config.Rule{SetVar: p.capture(l, s, d)}, l.at})
	}},
	{names: "declare capture", where: frontOnly, apply: func(p *proxy, l *line) {
		d := onRequest
		if l.choice("request", "response") == "response" {
			d = onResponse
		}
		p.capture(l, &sample{}, d)
	}},
	{names: "unique-id-format", where: frontOnly, apply: func(p *proxy, l *line) { p.idFormat = p.format(l, l.word("a format"), onRequest) }},
	{names: "unique-id-header", where: frontOnly, apply: func(p *proxy, l *line) { p.idHeader = l.word("a header's name") }},
	{names: "option http-ignore-probes", class: noBearing, note: "lb never logs or answers a connection that sends nothing"},
	{
		names: "option logasap, option log-separate-errors, option log-health-checks, log-tag, log-format-sd, error-log-format, capture cookie, log-steps",
		class: differs, note: "lb logs each request once, at its end, in the access log's format, and a backend only when its state changes",
	},
}

// accessLogs gives a frontend's logs.
func (p *proxy) accessLogs() config.AccessLogs {
	targets := p.logTargets
	if p.logsGlobal {
		targets = slices.Concat(p.loader.logs, targets)
	}
	if targets = slices.DeleteFunc(slices.Clone(targets), func(t logTarget) bool { return !t.traffic }); len(targets) == 0 {
		return nil
	}
	log := config.Defaults[config.AccessLog]()
	log.Format = p.logTemplate()
	if p.errorsOnly {
		log.When = "termination != '--' or status >= 500"
	}
	if p.dontLogNull && p.mode == config.ModeTCP {
		log.When = config.All(log.When, "bytes_in > 0")
	}
	return each(targets, func(t logTarget) config.AccessLog {
		log.To, log.Syslog = t.to, t.syslog
		return log
	})
}

// logTemplate reads the format, now that the proxy's mode and captures are known.
func (p *proxy) logTemplate() config.Template {
	l := line{loader: p.loader, at: p.at, words: []string{strings.Replace(connectLog, "%s", strings.ToUpper(string(p.mode)), 1)}}
	if p.logFormat != nil {
		l = *p.logFormat
	}
	format := l.word("a format")
	if p.mode == config.ModeTCP && l.keyword != "log-format" && p.logFormat != nil {
		format = tcpLog
	}
	template := p.format(&l, format, inLog)
	if l.err != nil {
		// What cannot be logged is no reason to refuse traffic.
		l.differs("log-format: lb writes its own JSON lines, as it cannot follow this format: %v", l.err)
		return ""
	}
	return template
}
