package nginx

import (
	"strings"

	"lb/config"
	"lb/internal/expr"
)

// variables are nginx's own, as templates. A request's are as the client sent them, whatever proxy_set_header did since.
var variables = map[string]config.Template{
	"host": "{original.host}", "request_uri": "{original.target}", "request_method": "{original.method}",
	"request": "{original.method} {original.target} {protocol}", "server_protocol": "{protocol}",
	"uri": "{path}", "document_uri": "{path}", "args": "{query_string}", "query_string": "{query_string}",
	"is_args": "{query_string|replace('(?s).+','?')}", "http_host": "{original.header.Host}",
	"request_port":    "{original.header.Host|replace('^.*?(?::(\\d+))?$','${1}')}",
	"is_request_port": "{original.header.Host|replace('^.*?(?:(:)\\d+)?$','${1}')}",
	"content_type":    "{original.header.Content-Type}", "content_length": "{original.header.Content-Length}",
	"remote_port": "{client_port}", "remote_user": "{original.user}", "realip_remote_addr": "{client}",
	"proxy_protocol_addr": "{client}", "proxy_protocol_port": "{client_port}",
	"server_addr": "{local}", "server_port": "{local_port}", "hostname": "{hostname}", "pid": "{pid}", "request_id": "{id}",
	"https": "{tls|replace_prefix(1,on)|replace_prefix(0,'')}", "protocol": "TCP",
	"ssl_protocol": "{tls_version}", "ssl_cipher": "{tls_cipher}", "ssl_server_name": "{tls_sni}", "ssl_alpn_protocol": "{tls_alpn}",
	"ssl_preread_server_name": "{tls_sni}", "ssl_client_s_dn": "{tls_client_subject}", "ssl_client_i_dn": "{tls_client_issuer}",
	"ssl_client_verify": "{tls_client_verified|replace_prefix(1,SUCCESS)|replace_prefix(0,NONE)}",
	"msec":              "{now}", "time_local": "{now|date('02/Jan/2006:15:04:05 -0700')}",
	"time_iso8601": "{now|date('2006-01-02T15:04:05-07:00')}",
	"status":       "{status}", "bytes_sent": "{bytes_out}", "body_bytes_sent": "{body_bytes_out}",
	"request_length": "{bytes_in}", "bytes_received": "{bytes_in}",
	"request_time": "{total_ms|seconds}", "session_time": "{total_ms|seconds}",
	"upstream_addr": "{backend}", "upstream_status": "{backend_status}", "upstream_connect_time": "{connect_ms|seconds}",
	"upstream_header_time": "{response_ms|seconds}", "upstream_response_time": "{response_ms|seconds}",
	"date_gmt": "{now|utc_date('Monday, 02-Jan-2006 15:04:05 GMT')}", "date_local": "{now|date('Monday, 02-Jan-2006 15:04:05 MST')}",
	"upstream_cache_status": "", "nginx_version": "",
}

// variableDifferences are stated wherever the variable is used.
var variableDifferences = map[string]string{
	"upstream_response_time": "ends at the response head",
	"upstream_cache_status":  "is always empty",
	"request_id":             "is 16 hexadecimal digits, or the X-Request-Id that the request came with",
	"nginx_version":          "is always empty",
}

// ofResponse matches the variables that are still empty while a request is prepared.
var ofResponse = config.LazyRegexp(`^(?:upstream_(?:addr|status|\w+_time|http_\w+)|sent_http_\w+)$`)

// families are the variables whose name goes on with that of a header, cookie or parameter.
var families = []struct {
	prefix, value string
	header        bool
}{
	{"http_", "original.headers.", true}, {"sent_http_", "response_headers.", true}, {"upstream_http_", "response_headers.", true},
	{"cookie_", "original.cookie.", false}, {"arg_", "raw_query.", false},
}

// siteVariables depend on the block that uses them.
var siteVariables = map[string]func(*site) config.Template{
	"remote_addr": (*site).remoteAddr, "binary_remote_addr": (*site).remoteAddr, "scheme": (*site).scheme,
	"proxy_add_x_forwarded_for": func(s *site) config.Template {
		return "{original.headers.X-Forwarded-For|suffix(', ')}" + s.remoteAddr()
	},
	"server_name": func(s *site) config.Template { return config.Literal(s.server.name) },
	"proxy_host":  func(s *site) config.Template { return config.Literal(s.proxyHost) },
	"proxy_port": func(s *site) config.Template {
		_, port := splitPort(s.proxyHost, "80")
		return config.Literal(port)
	},
}

func (s *site) remoteAddr() config.Template { return config.Template("{" + s.client + "}") }

// withNames fills in the two variables that are known at load, where lb needs fixed text.
func (s *site) withNames(text, proxyHost string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "$proxy_host", proxyHost), "$server_name", s.server.name)
}

func (s *site) scheme() config.Template {
	if s.trustsProxies() { // lb's own value would believe X-Forwarded-Proto
		return "{tls|replace_prefix(1,https)|replace_prefix(0,http)}"
	}
	return "{scheme}"
}

func (l *loader) isVariable(name string) bool {
	_, builtIn := variables[name]
	return builtIn || l.variables[name] || siteVariables[name] != nil || strings.HasPrefix(name, "http_") && !strings.Contains(name, "port")
}

var reference = config.LazyRegexp(`\$(?:\{\w+\}|[1-9]|\w+)`)

func variableName(reference string) string { return strings.Trim(reference, "${}") }

// template translates text with nginx's variables in it.
func (s *site) template(st *statement, text string) config.Template {
	return s.translate(text, func(name string) config.Template { return s.known(st, name) })
}

func (s *site) translate(text string, lookUp func(name string) config.Template) config.Template {
	spans, known := s.references[text]
	if !known {
		spans = reference().FindAllStringIndex(text, -1)
		s.references[text] = spans
	}
	var t strings.Builder
	done := 0
	for _, span := range spans {
		t.WriteString(string(config.Literal(text[done:span[0]]) + lookUp(variableName(text[span[0]:span[1]]))))
		done = span[1]
	}
	return config.Template(t.String()) + config.Literal(text[done:])
}

func (s *site) known(st *statement, name string) config.Template {
	t, ok := s.variable(st, name)
	switch {
	case ok || s.Full():
	case s.incomplete:
		st.differs("$%s must come from a file that is absent here, so it is left empty", name)
	default:
		st.unknown("variable", name, append(variableNames(), sortedKeys(s.variables)...)...)
	}
	return t
}

func (s *site) variable(st *statement, written string) (config.Template, bool) {
	name := strings.ToLower(written)
	if difference := variableDifferences[name]; difference != "" {
		st.differs("$%s %s", name, difference)
	}
	t, builtIn := variables[name]
	switch {
	case s.maps[name] != nil:
		return config.Template("{map." + s.buildMap(name) + "}"), true
	case len(name) == 1 && name >= "1" && name <= "9":
		return config.Template("{match." + name + "}"), true
	case s.phase < expr.Response && ofResponse().MatchString(name) && !s.variables[name]:
		return "", true
	case name == "request_time" && s.phase < expr.Response:
		return "0.000", true
	case name == "request_time" && s.phase < expr.End:
		st.differs("outside a log, $request_time is the wait for the backend's response head")
		return "{response_ms|default(0)|seconds}", true
	case builtIn:
		return t, true
	case siteVariables[name] != nil:
		return siteVariables[name](s), true
	case s.variables[name]:
		return config.Template("{var." + userVariable(name) + "}"), true
	}
	for _, family := range families {
		if key, ok := strings.CutPrefix(name, family.prefix); ok && key != "" {
			if family.prefix == "http_" {
				s.state(st, &headerVariables)
			}
			if family.header {
				return config.Template("{" + family.value + strings.ReplaceAll(key, "_", "-") + "}"), true
			}
			return config.Template("{" + family.value + written[len(family.prefix):] + "}"), true
		}
	}
	return "", false
}

var oneValue = config.LazyRegexp(`^\{[^{}]+\}$`)

// subject makes a template the left side of a condition, in which a missing value is empty, as in nginx.
func subject(t config.Template) string {
	if oneValue().MatchString(string(t)) {
		return string(t[1:len(t)-1]) + "|default('')"
	}
	return config.Quote(string(t))
}

// isSet holds unless the template comes to nothing or 0.
func isSet(t config.Template) config.Condition { return config.Condition(subject(t)) }

// variableNames lists the variables of nginx's that lb has.
func variableNames() []string {
	names := append(sortedKeys(variables), sortedKeys(siteVariables)...)
	for _, family := range families {
		names = append(names, family.prefix+"*")
	}
	return names
}
