package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyASureLoopIsRefused(t *testing.T) {
	const start = "pool.self.backends = ['a:80', '127.0.0.1:80']\npool.web.backends = 'a:80'\n[[listener]]\naddress = ':80'\n"
	const toSelf = "pool = 'web'\n[[route]]\npool = 'self'\n"
	for text, loops := range map[string]bool{
		"pool = 'self'": true,
		"pool = 'self'\n[[route]]\npath = '/a'\npool = 'web'":                  true,
		"pool = 'self'\n[[route]]\nwhen = 'path ends_with .png'\npool = 'web'": true,
		toSelf + "path = '/a'":                                               true,
		toSelf + "exact_path = '/a'\nhost = '*.a.test'":                      true,
		toSelf + "when = 'method == POST'":                                   true,
		toSelf + "request = [{ set_header = 'Host: b.test:80' }]":            true,
		toSelf + "host = 'a.test'\nrequest = [{ set_header = 'X-Seen: 1' }]": true,
		"[[route]]\npool = 'web'\n[[route]]\npath = '/a'\npool = 'self'":     true,

		"pool = 'self'\n[[route]]\npool = 'web'":                                                          false,
		"pool = 'self'\n[[route]]\nreply = 'hello'":                                                       false,
		"pool = 'self'\n[[route]]\nwhen = 'client in 127.0.0.1'\npool = 'web'":                            false,
		"pool = 'self'\nrequest = [{ when = 'header.X-Seen', deny = 403 }, { set_header = 'X-Seen: 1' }]": false,
		toSelf + "path = '/a'\nstrip_prefix = true":                                                       false,
		toSelf + "path = '/a'\nrequest = [{ set_path = '/b' }]":                                           false,
		toSelf + "when = 'not header.X-Forwarded-For'":                                                    false,
		toSelf + "host = 'a.test'\nrequest = [{ set_header = 'Host: b.test' }]":                           false,
		toSelf + "request = [{ set_header = 'Host: B.test:80' }]\n[[route]]\nhost = 'b.test'":             false,
		toSelf + "request = [{ set_header = 'Host: {query.to}' }]\n[[route]]\nhost = 'b.test'":            false,
		toSelf + "listeners = 'other'\n[[listener]]\nname = 'other'\naddress = ':81'":                     false,
	} {
		_, err := ParseTOML("lb.toml", []byte(start+text))
		if refused := strings.HasPrefix(fmt.Sprint(err), "lb.toml:1: pool.self.backends[2]: lb itself listens on 127.0.0.1:80"); refused != loops || !loops && err != nil {
			t.Errorf("%s\ngot %v, want a loop: %v", text, err, loops)
		}
	}
}
