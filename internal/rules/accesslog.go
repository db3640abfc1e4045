package rules

import (
	"io"
	"strings"

	"lb/config"
	"lb/internal/expr"
)

// The default formats leave out the query, cookies and credentials, where secrets live.
// A thousandth of microseconds is milliseconds with three decimals.
var jsonFormats = map[config.Mode]config.Template{
	config.ModeHTTP: jsonFormat(
		`"id":"{id}"`, `"method":"{method}"`, `"host":"{host}"`, `"path":"{raw_path}"`, `"protocol":"{protocol}"`,
		`"status":{status|default(0)}`, `"user_agent":"{header.User-Agent}"`, `"route":"{route}"`,
		`"response_ms":{response_us|seconds|default(null)}`,
	),
	config.ModeTCP: jsonFormat(),
}

func jsonFormat(fields ...string) config.Template {
	fields = append([]string{`{"time":"{time|utc_date(2006-01-02T15:04:05.000Z)}","client":"{client}"`}, fields...)
	return config.Template(strings.Join(append(fields,
		`"connect_ms":{connect_us|seconds|default(null)}`, `"queue_ms":{queue_us|seconds|default(null)}`,
		`"total_ms":{total_us|seconds}`, `"listener":"{listener}"`, `"pool":"{pool}"`, `"backend":"{backend}"`,
		`"attempts":{attempts}`, `"bytes_in":{bytes_in}`, `"bytes_out":{bytes_out}`, `"error":"{error}"}`,
	), ","))
}

type accessLog struct {
	when condition
	line getter
	out  io.Writer
}

func (l *accessLog) write(e *Env) {
	if e.scratch = e.scratch[:0]; l.when == nil || l.when(e) {
		_, _ = l.out.Write(l.line(e)) // the queue counts what it drops
	}
}

func (c *compiler) accessLogs(list config.AccessLogs, mode config.Mode) []*accessLog {
	c.phase = expr.End
	var logs []*accessLog
	for i := range list {
		cfg := &list[i]
		if cfg.To == config.LogOff || c.options.OpenLog == nil {
			continue
		}
		out, err := c.options.OpenLog(cfg)
		c.failed(err)
		format, escape := cfg.Format, cfg.Escape
		if format == "" {
			format, escape = jsonFormats[mode], config.EscapeJSON
		}
		line := c.join(c.parse(format+"\n"), func(v *expr.Value) getter { return logValue(c.value(v), escape) })
		logs = append(logs, &accessLog{c.condition(cfg.When), line, out})
	}
	return logs
}

var dash = []byte("-")

func logValue(get getter, escape config.LogEscape) getter {
	if escape == config.EscapeJSON {
		return func(e *Env) []byte { return escapeJSON(e, get(e)) }
	}
	return func(e *Env) []byte {
		if value := get(e); value != nil {
			return escapeText(e, value)
		}
		return dash
	}
}
