package haproxy

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"lb/config"
)

// address is a socket's address as HAProxy writes it.
type address struct {
	host string
	// unix is set in place of host and ports: "unix:PATH".
	unix string
	// low and high are the range of ports; 0 is none.
	low, high int
	// offset is added to the port that the client connected to.
	offset int
}

func (l *line) address() address { return l.parseAddress(l.word("an address")) }

func (l *line) parseAddress(text string) address {
	text = l.expand(text)
	family, rest, hasFamily := strings.Cut(text, "@")
	if !hasFamily {
		family, rest = "", text
	}
	switch strings.TrimPrefix(strings.TrimPrefix(family, "stream+"), "dgram+") {
	case "unix", "uxst", "uxdg":
		return address{unix: "unix:" + l.path("", rest)}
	case "abns", "abnsz":
		return address{unix: "unix:@" + rest}
	case "":
		if strings.HasPrefix(rest, "/") {
			return address{unix: "unix:" + rest}
		}
	case "ip", "ipv4", "ipv6", "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6":
	case "mptcp", "mptcp4", "mptcp6":
		l.differs("%s@: lb does not ask for Multipath TCP, so a connection may use one path", family)
	default:
		l.failf("lb has no %s@ addresses; write host:port or a socket's path", family)
	}
	host, ports := rest, ""
	if colon := strings.LastIndexByte(rest, ':'); colon >= 0 && !strings.HasSuffix(rest, "]") {
		host, ports = rest[:colon], rest[colon+1:]
	} else if variable().FindString(rest) == rest && rest != "" {
		ports = rest
	}
	a := address{host: strings.Trim(variable().ReplaceAllString(host, "unset-$2"), "[]")}
	if a.host == "*" {
		a.host = ""
	}
	if a.host == "" && strings.HasSuffix(family, "6") {
		a.host = "::"
	}
	a.readPorts(l, ports)
	return a
}

func (a *address) readPorts(l *line, ports string) {
	var lowErr, highErr error
	switch {
	case ports == "":
	case variable().MatchString(ports):
		// Different variables stand for different ports.
		a.low = 10000 + int(crc32.ChecksumIEEE([]byte(ports))%50000)
		a.high = a.low
	case ports[0] == '+' || ports[0] == '-':
		a.offset, lowErr = strconv.Atoi(ports)
	default:
		low, high, isRange := strings.Cut(ports, "-")
		if !isRange {
			high = low
		}
		a.low, lowErr = strconv.Atoi(low)
		a.high, highErr = strconv.Atoi(high)
	}
	if lowErr != nil || highErr != nil || a.low > a.high || a.high > 65535 {
		l.failf("%q is not a port from 1 to 65535", ports)
		*a = address{}
	}
}

// withPort gives the address in lb's form, with a port for when it has none.
func (a address) withPort(port int) string {
	if a.unix != "" {
		return a.unix
	}
	if a.low != 0 {
		port = a.low
	}
	return net.JoinHostPort(a.host, strconv.Itoa(port+a.offset))
}

func (a address) hasPort() bool { return a.unix != "" || a.low != 0 }

// listening gives the address to bind. With no host, HAProxy takes IPv4 clients only.
func (a address) listening() string {
	a.host = cmp.Or(a.host, "0.0.0.0")
	return a.withPort(0)
}

func (l *line) permissions() int {
	word := l.scalar("permissions", "600")
	mode, err := strconv.ParseUint(word, 8, 9)
	if err != nil {
		l.failf("%q is not octal permissions, such as 660", word)
	}
	return int(mode)
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// network reads an address with an optional mask, which may be dotted.
func (l *line) network(pattern string) string {
	host, mask, hasMask := strings.Cut(strings.TrimSpace(pattern), "/")
	if host == "localhost" || variable().MatchString(host) && l.loader.SyntaxOnly {
		host = "127.0.0.1"
	}
	if hasMask {
		host += "/" + maskBits(mask)
	}
	if _, err := config.ParsePrefix(host); err != nil {
		l.failf("%q is not an IP address or range; lb does not resolve names in ACLs", pattern)
	}
	return host
}

// maskBits turns 255.255.0.0 into 16, and leaves anything else alone.
func maskBits(mask string) string {
	ip, err := netip.ParseAddr(mask)
	if err != nil || !ip.Is4() {
		return mask
	}
	all := binary.BigEndian.Uint32(ip.AsSlice())
	if ones := bits.LeadingZeros32(^all); ones == bits.OnesCount32(all) {
		return strconv.Itoa(ones)
	}
	return mask
}
