package nginx

import (
	"net/netip"
	"strings"

	"lb/config"
)

// difference is one that no single directive brings. It is stated once, at the first line that it bears on.
type difference struct{ topic, text string }

var (
	signals    = difference{"Signals", "SIGTERM lets requests finish, as nginx's SIGQUIT does, and SIGHUP reloads"}
	ownAnswers = difference{"Own answers", "lb sends no Server header and passes on a backend's Date; it has its own error pages, " +
		"with Cache-Control: no-store and, on a rate limit, Retry-After; a redirect has no body"}
	noAccessLog = difference{"Access log", "without an access_log line, lb keeps no access log"}
	connections = difference{"Backends", "lb speaks HTTP/1.1 to backends and reuses its connections, as with keepalive; " +
		"it streams request bodies, so a chunked one stays chunked"}
	backendHeaders  = difference{"Backends' headers", "lb hides X-Accel-* headers and does not act on them; proxy_redirect changes Location, not Refresh"}
	hostNames       = difference{"Host names", "lb looks a backend's name up again as it changes, and starts even if it does not resolve"}
	serverNameSent  = difference{"TLS to backends", "lb sends a server name to a backend that has one, even without proxy_ssl_server_name"}
	errorPages      = difference{"Error pages", "a page gets the add_header lines of the location that failed as well as its own, and no ETag; its file is read at each load"}
	returnedType    = difference{"`return` with a text", "the content type follows the extension of the location, not that of the request"}
	headerVariables = difference{"Headers as variables", "$http_NAME joins repeated headers, as nginx does from 1.23, and never matches a name with an underscore"}
	compression     = difference{"Compression", "lb compresses as with gzip_vary on and gzip_proxied any"}
)

func (l *loader) state(st *statement, d *difference) {
	if !l.stated[d] {
		l.stated[d] = true
		l.Notef(st.at, config.Differs, "%s", d.text)
	}
}

// stateDifferences states those that a statement shows by itself.
func (n *namespace) stateDifferences(st *statement) {
	stateIf := func(applies bool, d *difference) {
		if applies {
			n.state(st, d)
		}
	}
	switch {
	case st.row == nil: // an entry of a map
	case st.name == "server" && st.hasBlock:
		n.state(st, &signals)
		stateIf(!n.stream, &ownAnswers)
		stateIf(!n.stream && !n.written["access_log"], &noAccessLog)
	case st.name == "server":
		stateIf(isHostName(st.args[0]), &hostNames)
	case st.name == "proxy_pass" || st.name == "grpc_pass":
		to := st.passesTo()
		stateIf(isHostName(to) && (n.upstreams[to] == nil || n.upstreams[to].name != "upstream"), &hostNames)
		stateIf(!n.stream && st.name == "proxy_pass", &connections)
		stateIf(!n.stream, &backendHeaders)
	case st.name == "error_page":
		n.state(st, &errorPages)
	case st.name == "gzip":
		stateIf(st.on() && (!n.written["gzip_vary"] || !n.written["gzip_proxied"]), &compression)
	}
}

func isHostName(address string) bool {
	host, _ := splitPort(address, "")
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err != nil && !strings.HasPrefix(address, "unix:")
}
