package haproxy

import (
	"encoding/binary"
	"regexp"
	"strings"

	"lb/config"
)

// protocolKeywords are the checks that stand for a fixed dialogue.
var protocolKeywords = []keyword[*proxy]{
	{names: "option redis-check", where: backOnly, apply: protocolCheck(redisCheck)},
	{names: "option smtpchk", where: backOnly, apply: protocolCheck(smtpCheck)},
	{names: "option pgsql-check", where: backOnly, apply: protocolCheck(pgsqlCheck)},
	{names: "option mysql-check", where: backOnly, apply: protocolCheck(mysqlCheck)},
	{names: "option ldap-check", where: backOnly, apply: protocolCheck(ldapCheck)},
	{names: "option ssl-hello-chk", where: backOnly, apply: protocolCheck(helloCheck)},
}

func protocolCheck(steps func(*line) []config.ProbeStep) func(*proxy, *line) {
	return func(p *proxy, l *line) {
		p.probe.choose(l)
		p.probe.canned = steps(l)
	}
}

func expectRegex(pattern string) []config.Expect {
	return []config.Expect{{Matches: regexp.MustCompile(pattern)}}
}

func redisCheck(*line) []config.ProbeStep {
	return []config.ProbeStep{{Send: "*1\r\n$4\r\nPING\r\n", Expect: []config.Expect{{Contains: "+PONG\r\n"}}}}
}

// smtpCheck follows HAProxy in passing over any arguments but HELO or EHLO and a domain.
func smtpCheck(l *line) []config.ProbeStep {
	hello, accepted := "HELO localhost", expectRegex(`(?m)^2\d\d[ \r]`)
	if words := l.rest(); len(words) > 1 && (words[0] == "HELO" || words[0] == "EHLO") {
		hello = words[0] + " " + words[1]
	}
	return []config.ProbeStep{{Expect: accepted}, {Send: hello + "\r\n", Expect: accepted}, {Send: "QUIT\r\n"}}
}

// pgsqlCheck starts a login, and passes on any request for authentication.
func pgsqlCheck(l *line) []config.ProbeStep {
	l.choice("user")
	startup := "\x00\x03\x00\x00user\x00" + l.word("a user") + "\x00\x00"
	packet := string(binary.BigEndian.AppendUint32(nil, uint32(4+len(startup)))) + startup
	return []config.ProbeStep{{SendHex: config.Hex(packet), Expect: expectRegex(`^R\x00\x00\x00`)}}
}

// mysqlCheck reads the greeting and, given a user, logs in with no password and quits.
// Any answer but an error passes, since MySQL 8 may ask for another way to authenticate.
func mysqlCheck(l *line) []config.ProbeStep {
	greeting := config.ProbeStep{Expect: expectRegex(`^(?s:.{1,3})\x00\x0a`)}
	if !l.accept("user") {
		return []config.ProbeStep{greeting}
	}
	const largestPacket, utf8, secondPacket, quit = "\x00\x00\x00\x01", "\x21", 1 << 24, "\x01\x00\x00\x00\x01"
	capabilities, user, plugin := "\x00\x82\x00\x00", l.word("a user"), ""
	if l.more() && l.choice("post-41", "pre-41", "post-80") == "post-80" {
		capabilities, plugin = "\x00\x82\x08\x00", "mysql_native_password\x00"
	}
	login := capabilities + largestPacket + utf8 + strings.Repeat("\x00", 23) + user + "\x00\x00" + plugin
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(login))|secondPacket)
	noError := append(expectRegex(`^(?s:.{1,2}\x00\x02.)`), config.Expect{Not: true, ContainsHex: "\x00\x02\xff"})
	return []config.ProbeStep{greeting, {SendHex: config.Hex(string(header) + login), Expect: noError}, {SendHex: quit}}
}

func ldapCheck(*line) []config.ProbeStep {
	const anonymousBind, success = "\x30\x0c\x02\x01\x01\x60\x07\x02\x01\x03\x04\x00\x80\x00", "\x0a\x01\x00"
	return []config.ProbeStep{{SendHex: anonymousBind, Expect: []config.Expect{{ContainsHex: success}}}}
}

// helloCheck sends a ClientHello with one cipher. Either a ServerHello or an alert shows that TLS is spoken.
func helloCheck(*line) []config.ProbeStep {
	random := strings.Repeat("lb\r\n", 8) // the line ends make a server of plain text answer at once
	hello := "\x16\x03\x00\x00\x2d\x01\x00\x00\x29\x03\x03" + random + "\x00\x00\x02\xc0\x2f\x01\x00"
	return []config.ProbeStep{{SendHex: config.Hex(hello), Expect: expectRegex(`^[\x15\x16]`)}}
}
