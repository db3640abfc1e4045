package haproxy

import (
	"errors"
	"strings"
	"testing"

	"lb/config"
)

// site is five lines long, so what follows it is line 6.
const site = "defaults\n mode http\nlisten site\n bind :80\n server a 10.0.0.1:80\n"

func TestRefusalsNameLineAndCause(t *testing.T) {
	for line, want := range map[string]string{
		"balnce roundrobin":                          `did you mean "balance"`,
		"option httpchek":                            `did you mean "option httpchk"`,
		"timeout sever 5s":                           `did you mean "timeout server"`,
		"timeout server 5 s":                         `unexpected "s"`,
		"timeout server 1.5s":                        "is not a time",
		"timeout server 9999d":                       "ten years",
		"server b 10.0.0.2:80 chek":                  `did you mean "check"`,
		"server b 10.0.0.2:99999":                    "not a port",
		"server b 10.0.0.2:80 weight 300":            "from 0 to 256",
		"server b 10.0.0.2:443 ssl":                  "must agree on ssl",
		"server b bad!name:80":                       "neither a name nor an IP address",
		"server b":                                   "needs an address",
		"use_backend sit":                            `did you mean "site"`,
		"http-request deny if nobody":                `unknown ACL "nobody"`,
		"http-request deny if":                       "needs a condition",
		"http-request deny if { path /a } or":        "needs a condition",
		"http-request deny if { path /a":             `has no "}"`,
		"http-request deny { path /a }":              "unknown value",
		"http-request deny if { path_reg ^(?!a) }":   "no look-around",
		"http-request deny if { src example.com }":   "does not resolve names",
		"http-request deny if { sc0_conn_cur gt 1 }": "needs track-sc0",
		"http-request deny if { req.body -m sub a }": "does not look into",
		"http-request lua.hello":                     "runs no Lua",
		"http-request set-header X %[pth]":           `did you mean "path"`,
		"http-request set-var(sess.a) src":           "name it txn.a",
		"http-request del-header a|b -m reg":         "a rule for each form",
		"reqallow ^GET":                              "write it as an http-request",
		"reqrep a b":                                 "cannot tell which header",
		"bind :443 ssl crt a.pem crl-file a.crl":     "no revocation lists",
		"bind 8080":                                  "has no port",
		"tcp-request connection reject if LOCALHOST\n bind :81 accept-proxy": "use tcp-request session",
		"no maxconn":                      `takes no "no"`,
		`acl a path "/x`:                  "quote is not closed",
		`acl a path_beg "" /x`:            "argument is empty",
		"listen site":                     `has the name "site" too`,
		".if 1":                           "has no .endif",
		".alert stop":                     "stop",
		".if " + strings.Repeat("(", 100): "nested more than",
		"acl a path " + strings.Repeat("a", 1<<20): "longer than",
	} {
		_, err := parse(site+line, syntaxOnly)
		if err == nil || !strings.Contains(err.Error(), "h.cfg:6: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want line 6 and %q", line, err, want)
		}
	}
}

func TestAllErrorsComeAtOnceAndOnce(t *testing.T) {
	_, err := parse("global\n lua-load a.lua\ndefaults\n retrys 3\nlisten a\n bind :1\n mode htp\nlisten b\n bind :2\n default_backend c\n", syntaxOnly)
	var problems config.Problems
	if !errors.As(err, &problems) || len(problems) != 4 {
		t.Fatalf("want 4 problems, got %v", err)
	}
}

func TestErrorsHidePasswords(t *testing.T) {
	_, err := parse(site+" stats auth admin:hunter2 extra\nuserlist u\n user a insecure-password hunter2 extra\n", syntaxOnly)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestExpansionIsBounded(t *testing.T) {
	text := site + " acl big path" + strings.Repeat(" /0123456789", 10_000) + "\n" + strings.Repeat(" http-request deny if big\n", 1000)
	if _, err := parse(text, syntaxOnly); err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
		t.Errorf("got %.200v", err)
	}
}

func TestEveryKeywordSurvivesMissingAndOddArguments(t *testing.T) {
	lines := func(prefix, suffix string, names []string) {
		for _, name := range names {
			for _, args := range []string{"", " 1", " a b c", "(", "()", "(a,b)"} {
				name = strings.TrimSuffix(name, "*")
				if loaded, err := parse(site+prefix+name+args+suffix, syntaxOnly); err == nil {
					checkRoundTrip(t, loaded.Config)
				} else if !strings.Contains(err.Error(), "h.cfg:") {
					t.Errorf("%s%s%s: %v has no position", prefix, name, args, err)
				}
			}
		}
	}
	lines("", "", proxyKeywords.index().names)
	lines("global\n", "", globalKeywords.index().names)
	lines("bind :81 ", "", bindOptions.index().names)
	lines("server b 10.0.0.2:80 check ", "", serverOptions.index().names)
	lines("http-request ", "", requestActions.index().names)
	lines("http-response ", "", responseActions.index().names)
	lines("http-request deny if { ", " }", fetches.index().names)
	lines("http-request set-header X %[path,", "]", converters.index().names)
}
