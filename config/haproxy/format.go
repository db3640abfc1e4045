package haproxy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"lb/config"
)

const (
	uniqueID    = "var.unique_id"
	clfDate     = "'02/Jan/2006:15:04:05 -0700'"
	preciseDate = "{time|date('02/Jan/2006:15:04:05.000')}"
	requestLine = "{method} {target} {protocol}"
	// unmeasured stands for a figure that lb does not keep, so that parsers of the line still work.
	unmeasured = "0"
)

// formatTags are the %name tags of a log format. Those that start with a quote are text, which +Q quotes.
var formatTags = map[string]string{
	"ci": `"{client}`, "cp": "{client_port}", "fi": `"{local}`, "fp": "{local_port}",
	"si": `"{backend|replace(':\d+$','')}`, "sp": "{backend|field(-1,:)}",
	"f": `"{listener}`, "ft": `"{listener}{tls|replace(0,'')|replace(1,'~')}`,
	"b": `"{pool}`, "s": `"{backend_name|default('<NOSRV>')}`, "H": `"{hostname}`, "pid": "{pid}",
	"t": preciseDate, "tr": preciseDate, "T": "{time|utc_date(" + clfDate + ")}", "trg": "{time|utc_date(" + clfDate + ")}",
	"Tl": "{time|date(" + clfDate + ")}", "trl": "{time|date(" + clfDate + ")}", "Ts": "{time|field(1,.)}", "ms": "{time|field(2,.)}",
	"Tw": "{queue_ms|default(-1)}", "Tc": "{connect_ms|default(-1)}", "Tr": "{response_ms|default(-1)}",
	"Ta": "{total_ms}", "Tt": "{total_ms}", "Tu": "{total_ms}",
	"ST": "{status|default(-1)}", "B": "{bytes_out}", "U": "{bytes_in}", "rc": "{retries|default(0)}",
	"ts": "{termination}", "tsc": "{termination}--", "ac": "{connections}", "fc": "{connections}",
	"r": `"` + requestLine, "HM": `"{method}`, "HU": `"{target}`, "HP": `"{raw_path}`, "HPO": `"{raw_path}`,
	"HQ": `"{query_string|prefix('?')}`, "HV": `"{protocol}`, "ID": `"{` + uniqueID + `}`, "rt": "{id}", "lc": "{id}",
	"sslc": `"{tls_cipher}`, "sslv": `"{tls_version}`, "CC": `"-`, "CS": `"-`, "bi": `"-`, "bp": unmeasured,
	"TR": unmeasured, "Tq": unmeasured, "Th": unmeasured, "Ti": unmeasured, "Td": unmeasured,
	"bc": unmeasured, "sc": unmeasured, "sq": unmeasured, "bq": unmeasured,
}

var formatTag = config.LazyRegexp(`%(?:%|(\{[^}]*\})?(?:\[([^\]]*)\]|([A-Za-z][A-Za-z0-9]*)))`)

// format turns a log format, which HAProxy also uses in rules, into a template.
func (p *proxy) format(l *line, text string, d direction) config.Template {
	var t strings.Builder
	quoteAll := false
	for text != "" {
		match := formatTag().FindStringSubmatchIndex(text)
		if match == nil {
			t.WriteString(string(config.Literal(text)))
			break
		}
		group := func(n int) string { return text[max(match[2*n], 0):max(match[2*n+1], 0)] }
		flags, expression, tag := group(1), group(2), group(3)
		t.WriteString(string(config.Literal(text[:match[0]])))
		quote := strings.Contains(flags, "+Q") || quoteAll && !strings.Contains(flags, "-Q")
		piece, isText := "%", false
		switch {
		case expression != "":
			piece, isText = string(p.sample(l, expression, d).template()), true
		case tag == "o":
			piece, quoteAll = "", quote
		case tag != "":
			piece, isText = strings.CutPrefix(p.tag(l, tag, flags), `"`)
		}
		if quote && isText {
			piece = `"` + piece + `"`
		}
		t.WriteString(piece)
		if text = text[match[1]:]; piece == "" && tag != "" {
			text = strings.TrimPrefix(text, " ")
		}
	}
	return config.Template(t.String())
}

func (p *proxy) tag(l *line, tag, flags string) string {
	if strings.Contains(flags, "+X") {
		l.differs("%%{+X}: lb writes the values in their usual form, not in hexadecimal")
	}
	switch tag {
	case "hr", "hrl":
		return p.capturedHeaders(onRequest)
	case "hs", "hsl":
		return p.capturedHeaders(onResponse)
	case "b":
		return `"{pool|default(` + config.Quote(p.name) + `)}`
	}
	piece, known := formatTags[tag]
	if !known {
		l.unknown("format tag", "%"+tag, each(slices.Sorted(maps.Keys(formatTags)), func(tag string) string { return "%" + tag }))
	}
	return piece
}

func captureName(d direction, index string) string {
	return [...]string{"request", "response"}[d] + "_capture_" + index
}

func (p *proxy) capturedHeaders(d direction) string {
	if p.captures[d] == 0 {
		return ""
	}
	values := make([]string, p.captures[d])
	for i := range values {
		values[i] = "{var." + captureName(d, strconv.Itoa(i)) + "}"
	}
	return "{{" + strings.Join(values, "|") + "}"
}

// capture returns the rule's action that stores a sample in the next capture slot.
func (p *proxy) capture(l *line, s *sample, d direction) *config.Header {
	const longestRepeat = 1000 // of Go's regular expressions
	index := p.captures[d]
	if l.choice("len", "id") == "id" {
		index = l.number()
	} else {
		p.captures[d]++
		if length := l.number(); length <= longestRepeat && len(s.values) == 1 {
			s = s.filtered(l, "replace('^(.{"+strconv.Itoa(length)+"}).+','${1}')")
		}
	}
	return &config.Header{Name: captureName(d, strconv.Itoa(index)), Value: s.template()}
}

var backReference = config.LazyRegexp(`\\(\d)`)

// withGroups turns \1 in a template into the group of the rule's regular expression.
func withGroups(t config.Template) config.Template {
	return config.Template(backReference().ReplaceAllString(string(t), "{match.$1}"))
}

// goReplacement turns \1 into ${1}.
func goReplacement(text string) string {
	return backReference().ReplaceAllString(strings.ReplaceAll(text, "$", "$$"), "$${$1}")
}
