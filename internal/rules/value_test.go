package rules

import (
	"strconv"
	"strings"
	"testing"

	"lb/config"
	"lb/internal/expr"
)

const (
	sampleURL    = "Shop.Example.com:8080/a%20b/../C%3F/d?q=x+y%21&flag&%71=2"
	sampleConfig = `
[counter.hits]
[users.staff]
passwords = { ann = "secret" }
[map.tier]
from = "{cookie.plan}"
values = { gold = "1st {host}" }
[map.other]
cases = [{ when = "false", value = "no" }, { when = "query.q matches '(?P<first>.) '", value = "{match.first}{match.1}" }]
`
)

var sampleHeaders = []string{
	"Cookie: a=1; plan=gold", "Accept: text/html, image/png", "accept: */*", "Authorization: Basic YW5uOnNlY3JldA==", "X-Empty:",
}

func TestValuesAndFilters(t *testing.T) {
	for value, want := range map[string]string{
		"host": "shop.example.com", "header.host": "Shop.Example.com:8080", "path": "/C?/d", "raw_path": "/a%20b/../C%3F/d",
		"query_string": "q=x+y%21&flag&%71=2", "query.q": "x y!", "raw_query.q": "x+y%21", "query.none|default(-)": "-",
		"cookie.plan": "gold", "header.Accept": "text/html, image/png", "header_item.Accept": "*/*",
		"headers.Accept|items": "3", "headers.Accept|item(2)": "image/png", "user": "ann", "protocol": "HTTP/1.1",
		"scheme|upper": "HTTP", "client|mask(24, 64)": "192.0.2.0", "client_port|add(-1)": "4999", "local_port|seconds": "0.003",
		"listener": "front", "id|base64": "aWQx", "id|hex": "696431", "id|length": "3", "random.1": "0", "backends_up.web": "2",
		"accepted": "2", "uuid|length": "36", "map.tier": "1st shop.example.com", "map.other": "xx", "client|counter(hits)": "0", "tls": "0",
		"path|field(2, /)": "C?", "path|word(-2, /)": "C?", "path|field(9, /)": "", "path|url_encode": "%2FC%3F%2Fd",
		"host|replace('(\\w)\\.', '${1}-')": "shop-example.com", "host|replace_all(e, '')": "shop.xampl.com",
		"host|replace_prefix(shop, www)": "www.example.com", "id|prefix(<)|suffix(>)": "<id1>", "header.X-Empty|prefix(?)": "",
		"true|utc_date('Jan 2006 15:04:05')": "Jan 1970 00:00:01",
	} {
		r := newRig(t, "request = [{ reply = "+strconv.Quote("[{"+value+"}]")+" }]"+sampleConfig)
		if e, _ := r.decide(sampleURL, sampleHeaders...); string(e.Body) != "["+want+"]" {
			t.Errorf("%s is %s, want [%s]", value, e.Body, want)
		}
	}
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		"method == [POST, GET]": true, "method != GET": false, "header.None != a": true, "header.None == ''": false,
		"header.X-Empty exists": true, "header.X-Empty": false, "query.flag exists": true, "query.q == 2": true,
		"header.Accept == */*": true, "header.Accept == image/png": false, "header_item.Accept|upper == IMAGE/PNG": true,
		"path starts_with /C and path ends_with /d": true, "path contains a or tls": false, "not (tls or false)": true,
		"client in [10.0.0.0/8, 192.0.0.0/8, 192.0.1.0/24]": true, "client in [192.0.2.8, ::/0]": false, "local in 127.0.0.1": true,
		"client in ::ffff:192.0.2.0/120": true, "host in 0.0.0.0/0": false, "'{host}{path}' matches '(?i)COM/c'": true,
		"local_port < 3": false, "local_port <= 3": true, "local_port > 2": true, "local_port >= 4": false, "host < 1": false,
		"header.None|default(x) == x": true, "authenticated.staff": true,
	} {
		r := newRig(t, "request = [{ deny = 403, when = "+strconv.Quote(text)+" }]"+sampleConfig)
		if got := r.status(sampleURL, sampleHeaders...) == "403"; got != want {
			t.Errorf("%s is %v", text, got)
		}
	}
}

// everyValue spells each value of the language, and each filter.
func everyValue() (values []string) {
	keys := map[string]string{"map": "tier", "counter": "hits", "backends_up": "web", "random": "9"}
	for _, v := range expr.Variables {
		switch key, special := keys[v.Name]; {
		case v.Name == "authenticated":
		case special:
			values = append(values, v.Name+"."+key)
		case v.Key != "":
			values = append(values, v.Name+".a")
		default:
			values = append(values, v.Name)
		}
	}
	for _, f := range expr.Filters {
		arguments := strings.Repeat("1,", len(f.Args))
		if f.Name == "counter" {
			arguments = "hits"
		}
		values = append(values, "local_port|"+f.Name+"("+arguments+")")
	}
	return values
}

func FuzzTemplateStaysOnItsLine(f *testing.F) {
	for _, value := range everyValue() {
		text := pools + "access_log = { format = '{" + value + "}' }" + sampleConfig
		if _, err := config.ParseTOML("test.toml", []byte(text)); err != nil {
			f.Error(err)
		}
		f.Add("{"+value+"}", "%0d%0aInjected:%201%22")
	}
	f.Fuzz(func(t *testing.T, template, query string) {
		quoted := strconv.Quote(template + "{query.q}")
		text := "access_log = { format = " + quoted + " }" + sampleConfig
		if _, err := config.ParseTOML("test.toml", []byte(pools+text)); err != nil || !isPlain([]byte(query)) || strings.ContainsAny(query, " #") {
			t.Skip()
		}
		r := newRig(t, text)
		r.status("/a?q="+query, sampleHeaders...)
		if line := r.log.String(); strings.IndexAny(line, "\r\n") != len(line)-1 {
			t.Errorf("the log has %q", line)
		}
	})
}
