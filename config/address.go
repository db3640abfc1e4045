package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"lb/internal/expr"
)

const unixPrefix = "unix:"

var (
	hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]|\.[a-z0-9_])*\.?$`)
	numeric  = regexp.MustCompile(`^[0-9.]+$`)
)

// ListenAddress normalises an address to listen on to host:port, :port (every
// interface) or unix:PATH. A bare port means loopback, and port 0 any free one.
func ListenAddress(text string) (string, error) {
	return parseAddress(text, func(host string, bare bool) string {
		switch {
		case bare:
			return "127.0.0.1"
		case host == "*":
			return ""
		}
		return host
	})
}

// BackendAddress normalises an address to connect to, to host:port, unix:PATH or srv:NAME.
// A bare port or :port means localhost.
func BackendAddress(text string) (string, error) {
	if IsBuiltin(text) {
		return text, nil
	}
	if name, ok := strings.CutPrefix(strings.ToLower(text), "srv:"); ok && hostName.MatchString(name) && !numeric.MatchString(name) {
		return "srv:" + name, nil
	}
	address, err := parseAddress(text, func(host string, _ bool) string {
		if host == "" {
			return "localhost"
		}
		return host
	})
	if _, unix := UnixPath(address); !unix && strings.HasSuffix(address, ":0") {
		return "", fmt.Errorf("%q: the port must be from 1 to 65535", text)
	}
	return address, err
}

// UnixPath returns the path of a normalised unix:PATH address.
func UnixPath(address string) (path string, ok bool) { return strings.CutPrefix(address, unixPrefix) }

func parseAddress(text string, fillHost func(host string, bare bool) string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", errors.New(`an address is needed, such as "127.0.0.1:8080"`)
	}
	if len(text) >= len(unixPrefix) && strings.EqualFold(text[:len(unixPrefix)], unixPrefix) {
		path := strings.TrimPrefix(text[len(unixPrefix):], "//")
		if path == "" {
			return "", errors.New("unix: needs the path of a socket")
		}
		if strings.HasPrefix(path, "//") { // or reading the result again would change it
			path = "/" + strings.TrimLeft(path, "/")
		}
		return unixPrefix + path, nil
	}
	if strings.Contains(text, "@") {
		return "", errors.New("an address takes no user name or password")
	}
	host, port, err := splitAddress(text)
	if err == nil {
		host, err = cleanHost(fillHost(host, numeric.MatchString(text)))
	}
	if err != nil {
		return "", fmt.Errorf("%q: %w", text, err)
	}
	return net.JoinHostPort(host, port), nil
}

func splitAddress(text string) (host, port string, err error) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	switch scheme = strings.ToLower(scheme); {
	case !hasScheme:
		rest = text
	case scheme == "https":
		return "", "", errors.New("write host:port, and turn TLS on with the tls key")
	case scheme != "http" && scheme != "tcp":
		return "", "", fmt.Errorf("write host:port, without %s://", scheme)
	}
	rest = strings.TrimSuffix(rest, "/")
	switch {
	case strings.HasPrefix(rest, "/"):
		return "", "", errors.New("write a socket as unix:PATH")
	case strings.ContainsAny(rest, "/?#"):
		return "", "", errors.New("an address has no path; write host:port")
	case strings.ContainsAny(rest, ", "):
		return "", "", errors.New(`write one address, or a list such as ["a:80", "b:80"]`)
	case !hasScheme && strings.Trim(rest, "0123456789") == "":
		rest = ":" + rest
	case !strings.Contains(rest, ":") || strings.HasSuffix(rest, "]"):
		if scheme != "http" {
			return "", "", fmt.Errorf("the port is missing, as in %q", rest+":80")
		}
		rest += ":80"
	}
	if host, port, err = net.SplitHostPort(rest); err != nil {
		return "", "", errors.New("write host:port, with an IPv6 address in brackets as in [::1]:80")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", "", errors.New("the port must be from 1 to 65535")
	}
	return host, strconv.FormatUint(number, 10), nil
}

func cleanHost(host string) (string, error) {
	const longestName = 254
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.String(), nil
	}
	host = strings.ToLower(host)
	if host != "" && (len(host) > longestName || !hostName.MatchString(host) || numeric.MatchString(host)) {
		return "", errors.New("the host is neither a name nor an IP address")
	}
	return host, nil
}

// ParsePrefix reads a range such as 10.0.0.0/8, or one address as a range of one.
func ParsePrefix(text string) (netip.Prefix, error) { return expr.ParseRange(strings.TrimSpace(text)) }
