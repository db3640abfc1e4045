// Package expr parses the small language of conditions and templates.
//
//	template  = { text | "{{" | "{" value "}" }     a brace before anything but a letter is text
//	value     = name [ "." key ] { "|" filter [ "(" word { "," word } ")" ] }
//	condition = term { ( "and" | "or" ) term }      "and" binds tighter
//	term      = "not" term | "(" condition ")" | subject [ "exists" | operator patterns ]
//	subject   = value | quoted template
//	operator  = "==" | "!=" | "starts_with" | "ends_with" | "contains" | "matches" | "in" | "<" | "<=" | ">" | ">="
//	patterns  = word | "[" word { "," word } "]"    any one of them
//	word      = bare text | 'quoted' | "quoted"     a quote is doubled; there are no backslash escapes
//
// A subject alone holds unless it is missing, empty or 0. A missing value fails
// every operator but "!=". To ignore case, use the lower filter or (?i).
package expr

// Phase is the point from which a value is known.
type Phase int

// The phases, in order.
const (
	Connection Phase = iota
	Request
	Response
	End
)

// Variable describes a value's name.
type Variable struct {
	Name  string
	Key   string // what follows the dot, if anything does
	Phase Phase
	Doc   string
}

// Original before a request's value gives it as it was before any rule ran.
// Response rules and access logs always see the request that way.
const Original = "original."

// Variables lists every value.
var Variables = []Variable{
	{"true", "", Connection, "1"},
	{"false", "", Connection, "0"},
	{"client", "", Connection, "the client's IP address, believing `trusted_proxies`"},
	{"client_port", "", Connection, "the client's port"},
	{"local", "", Connection, "the IP address that the client connected to"},
	{"local_port", "", Connection, "the port that the client connected to"},
	{"listener", "", Connection, "the listener's name"},
	{"connections", "", Connection, "the listener's open connections"},
	{"accepted", "", Connection, "all the connections that it has accepted"},
	{"requests", "", Connection, "the requests that it has had since the config first read this value"},
	{"hostname", "", Connection, "this machine's name"},
	{"pid", "", Connection, "lb's process id"},
	{"tls", "", Connection, "1 on a TLS connection, else 0"},
	{"tls_sni", "", Connection, "the server name that the client asked for"},
	{"tls_version", "", Connection, "such as `TLSv1.3`"},
	{"tls_cipher", "", Connection, "the cipher suite"},
	{"tls_alpn", "", Connection, "the negotiated protocol"},
	{"tls_client_verified", "", Connection, "1 if the client showed a valid certificate, else 0"},
	{"tls_client_subject", "", Connection, "the client certificate's subject (RFC 2253)"},
	{"tls_client_issuer", "", Connection, "its issuer"},
	{"tls_client_name", "", Connection, "its common name"},
	{"time", "", Connection, "when the request or connection began, in Unix seconds with three decimals"},
	{"now", "", Connection, "the present, likewise"},
	{"random", "N", Connection, "a whole number from 0 to N-1"},
	{"uuid", "", Connection, "a new random UUID"},
	{"var", "NAME", Connection, "what `set_var` stored"},
	{"map", "NAME", Connection, "the result of `[map.NAME]`"},
	{"match", "N", Connection, "a group, by number or name, of the last regular expression that matched"},
	{"counter", "NAME", Connection, "the counter's number for the key under which this request or connection was counted"},
	{"backends_up", "POOL", Connection, "how many of the pool's backends take traffic"},
	{"route", "", Connection, "the route's name, once it is chosen"},
	{"pool", "", Connection, "the pool's name, once it is chosen"},

	{"id", "", Request, "the request's id"},
	{"scheme", "", Request, "`http` or `https`, believing `trusted_proxies`"},
	{"method", "", Request, "the method"},
	{"protocol", "", Request, "`HTTP/1.0`, `HTTP/1.1` or `HTTP/2.0`"},
	{"host", "", Request, "the host in lower case, with no port or final dot; `header.Host` is as sent"},
	{"path", "", Request, "the normalised path"},
	{"raw_path", "", Request, "the path as sent"},
	{"target", "", Request, "the path and query as sent"},
	{"query_string", "", Request, "the query as sent, without the `?`"},
	{"query", "NAME", Request, "a query parameter, decoded"},
	{"raw_query", "NAME", Request, "a query parameter as sent"},
	{"query_item", "NAME", Request, "likewise, but a condition tries every one of the name, parted by `&` or `;`"},
	{"cookie_item", "NAME", Request, "a cookie; a condition tries every one of the name"},
	{"cookie", "NAME", Request, "a cookie"},
	{"header", "NAME", Request, "a header's first line; a condition tries every line"},
	{"header_item", "NAME", Request, "the last of a header's comma-separated items; a condition tries every item"},
	{"headers", "NAME", Request, "all of a header's lines, joined by commas"},
	{"user", "", Request, "the user name in a Basic `Authorization` header, unchecked"},
	{"authenticated", "USERS", Request, "1 if the request has a valid password from `[users.USERS]`, else 0"},

	{"status", "", Response, "the status"},
	{"response_header", "NAME", Response, "as `header`, of the response"},
	{"response_header_item", "NAME", Response, "as `header_item`, of the response"},
	{"response_headers", "NAME", Response, "as `headers`, of the response"},
	{"from_backend", "", Response, "1 if a backend made the response, 0 if lb did"},
	{"backend", "", Response, "the address of the last backend tried"},
	{"backend_name", "", Response, "its name"},
	{"backend_status", "", Response, "its status"},
	{"attempts", "", Response, "how many times a backend was tried"},
	{"retries", "", Response, "the attempts after the first"},
	{"error", "", Response, "why lb refused or failed the request"},
	{"queue_ms", "", Response, "milliseconds spent waiting for a backend to be free"},
	{"connect_ms", "", Response, "milliseconds spent connecting"},
	{"response_ms", "", Response, "milliseconds from the request's end to the response head"},

	{"total_ms", "", End, "milliseconds from start to end"},
	{"queue_us", "", End, "`queue_ms` in microseconds"},
	{"connect_us", "", End, "`connect_ms` in microseconds"},
	{"response_us", "", End, "`response_ms` in microseconds"},
	{"total_us", "", End, "`total_ms` in microseconds"},
	{"bytes_in", "", End, "bytes from the client"},
	{"bytes_out", "", End, "bytes to the client"},
	{"body_bytes_out", "", End, "those of them after the head"},
	{"termination", "", End, "how it ended, as HAProxy's two letters"},
}

// Filter describes a function of a value.
type Filter struct {
	Name string
	Args []string
	Doc  string
}

// Filters lists every filter. All but default leave a missing value missing.
var Filters = []Filter{
	{"lower", nil, "in lower case"},
	{"upper", nil, "in upper case"},
	{"length", nil, "its length in bytes"},
	{"default", []string{"TEXT"}, "TEXT if it is missing or empty"},
	{"prefix", []string{"TEXT"}, "with TEXT before it, unless it is empty"},
	{"suffix", []string{"TEXT"}, "with TEXT after it, unless it is empty"},
	{"field", []string{"N", "SEPARATORS"}, "its Nth part, from 1, or from the end if negative"},
	{"word", []string{"N", "SEPARATORS"}, "likewise, skipping empty parts"},
	{"item", []string{"N"}, "its Nth comma-separated item, trimmed"},
	{"items", nil, "how many comma-separated items it has"},
	{"replace_prefix", []string{"OLD", "NEW"}, "with NEW in place of a leading OLD"},
	{"replace", []string{"REGEX", "NEW"}, "with the first match replaced; `${1}` in NEW is a group"},
	{"replace_all", []string{"REGEX", "NEW"}, "with every match replaced"},
	{"url_encode", nil, "percent-encoded"},
	{"url_decode", nil, "percent-decoded"},
	{"base64", nil, "in Base64"},
	{"hex", nil, "in upper-case hexadecimal"},
	{"murmur2", nil, "its MurmurHash2, from 0 to 4294967295, as in nginx's `split_clients`"},
	{"mask", []string{"BITS4", "BITS6"}, "an IP address with only its first bits kept"},
	{"add", []string{"N"}, "a number plus N"},
	{"seconds", nil, "a thousandth of it, with three decimals: milliseconds as seconds"},
	{"date", []string{"LAYOUT"}, "Unix seconds as local time, in a Go layout such as `02/Jan/2006:15:04:05 -0700`"},
	{"utc_date", []string{"LAYOUT"}, "likewise in UTC"},
	{"counter", []string{"NAME"}, "the number that `[counter.NAME]` has for this key"},
}
