package rules

import (
	"encoding/json"
	"testing"
	"time"
)

func TestRulesRunInOrder(t *testing.T) {
	r := newRig(t, `
request = [
  { set_header = "X-Order: listener" }, { set_var = "who: {query.name}" }, { remove_header = "*_*" }, { remove_header = "x-debug-*" },
  { set_header = "Host: inner" }, { set_header = "X-Was: {original.host} {host}" }, { set_header = "Accept: {header.None}" },
  { remove_header = "upgrade" }, { stop = true }, { deny = 403 },
]
response = [{ set_header = "X-Order: {response_header.X-Order} listener {var.who} {host} {header.Accept}" }]
[[route]]
pool = "api"
request = [{ add_header = "X-Order: route" }, { set_method = "POST" }, { set_method = "{var.who}" }]
response = [
  { set_header = "X-Order: {response_header.X-Order} route" }, { when = "status == 302", set_status = 307 },
  { replace_header = { name = "Location", match = "^http://inner(/.*)", with = "https://{host}{match.1}" } },
]
[[pool.api.request]]
add_header = "X-Order: pool"
[[pool.api.response]]
set_header = "X-Order: pool"
`)
	sent, answer := r.exchange(302, map[string]string{"Location": "http://inner/x"}, "/?name=a%0d%0aEvil:1",
		"Accept: a/b", "X_Under: 1", "X-Debug-A: 1", "X-Debugger: 1", "Connection: upgrade", "Upgrade: websocket")
	r.expect(sent, "POST /?name", "X-Order: listener\r\n", "X-Order: route\r\nX-Order: pool\r\n", "Host: inner", "X-Was: example.com inner",
		"!Accept", "!Upgrade", "!Under", "!Debug-A", "Debugger")
	r.expect(answer, "307 Temporary Redirect", "X-Order: pool route listener a  Evil:1 example.com a/b\r\n", "Location: https://example.com/x")
}

func TestRewrites(t *testing.T) {
	r := newRig(t, `
[[route]]
path = "/api/"
strip_prefix = true
[[route]]
path = "/static"
strip_prefix = true
[[route]]
path = "/v1/"
request = [{ set_path = "{path|replace_prefix(/v1/, /v2/)}" }]
[[route]]
when = "path matches '^/user/(.+)'"
request = [{ set_target = "/u/{match.1}?from=old" }]
[[route]]
path = "/old/"
request = [{ set_path = "/api{raw_path}" }, { reroute = true }]
[[route]]
path = "/loop"
request = [{ reroute = true }]
`)
	for url, want := range map[string]string{
		"/api/a%2Fb//c?x=1;y": "/a%2Fb//c?x=1;y", "/api/": "/", "//%61pi/a%20b": "/a%20b", "/api/a/../../api/b": "/b",
		"/static": "/", "/static../secret": "/secret", "/v1/%252e%252e/a%3Fb%0d?q": "/v2/%252e%252e/a%3Fb%0D?q",
		"/user/a%3Fadmin=1": "/u/a%3Fadmin=1?from=old", "/old/a": "/old/a", "//host/private": "/host/private", `/\host/private`: "/host/private", "/a%2Fb//c?x": "/a%2Fb//c?x", "/private/../public?x": "/public?x",
	} {
		sent, _ := r.exchange(200, nil, url)
		r.expect(sent, "GET "+want+" HTTP")
	}
	r.expect(r.status("/loop"), "500")
	r.load("pass_dot_segments = true\n[[route]]\npath = '/a'")
	sent, _ := r.exchange(200, nil, "/a/../b")
	r.expect(sent, "GET /a/../b ")
}

func TestAnswers(t *testing.T) {
	r := newRig(t, `
request = [
  { when = "path == /gone", deny = 410 }, { when = "path == /no", deny = 403 }, { when = "path == /drop", close = true },
  { when = "path == /own", reply = { status = 403, body = '{"q": "{query.q}"}', content_type = "application/json", headers = ["A: b"] } },
]
response = [{ set_header = "X-All: 1" }, { when = "response_header.Secret", deny = 403 }]
error_page = [
  { status = [403, 500], reply = { body = "<p>{status} {path} {query.q}", content_type = "text/html" } },
  { status = 404, intercept = true, reply = { status = 302, headers = ["Location: /search?was={status}"] } },
]
[[route]]
host = "www.example.com"
redirect = { to = "https://example.com{path}", status = 308 }
`)
	for url, want := range map[string][]string{
		"/gone":                  {"410 Gone\r\n", "\r\n\r\n410 Gone: denied by a rule\n", "X-All"},
		"/no?q=<b>":              {"403 Forbidden", "text/html", "!text/plain", "<p>403 /no &lt;b&gt;"},
		"/own?q=%22":             {"403", "A: b", `{"q": "\""}`},
		"/drop":                  {"dropped"},
		"www.example.com/a%20b/": {"308", "Location: https://example.com/a%20b/\r\n"},
	} {
		sent, answer := r.exchange(200, nil, url)
		r.expect(sent+answer, append(want, "!GET")...)
	}
	_, answer := r.exchange(500, nil, "/")
	r.expect(answer, "500", "!<p>")
	_, answer = r.exchange(404, map[string]string{"Etag": "1"}, "/")
	r.expect(answer, "302 Found", "/search?was=404", "!Etag")
	_, answer = r.exchange(200, map[string]string{"Secret": "1"}, "/leak")
	r.expect(answer, "<p>403 /leak", "!Secret")
}

func TestBasicAuth(t *testing.T) {
	r := newRig(t, `
[[route]]
path = "/maybe"
when = "authenticated.staff"
reply = { status = 202 }
[[route]]
basic_auth = { users = "staff", realm = "Staff" }
[users.staff]
passwords = { plain = "secret" }
[users.staff.hashes]
bcrypt = "$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW"
sha512 = "$6$pepper$2Z6D7B1GHphRwAkDE2YJPR/Tz3pYzJVGFj5UOun/UCaxbGzjpckaQI2gu8BE7DfAQVvJ1RMHN0aDV0DT6ow8L."
sha256 = "$5$pepper$2pAgbGpQiykh.M/nsGW0.I7Vms31DG4rMmvJxdszg10"
md5 = "$1$pepper$vsWMGvS39GiAw.p3o3YUW0"
apr = "$apr1$pepper$zfWWBLilXnzFotEbSQE5H."
sha = "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ="
`)
	for _, user := range []string{"plain", "bcrypt", "sha512", "sha256", "md5", "apr", "sha"} {
		r.expect(r.status("/", basic(user, "wrong")), "401")
		r.expect(r.status("/maybe", basic(user, "secret")), "202")
		r.expect(r.status("/", basic(user, "secret")), "200")
		r.expect(r.status("/maybe", basic(user, "")), "401")
	}
	r.expect(r.status("/", basic("stranger", "secret")), "401")
	_, answer := r.exchange(200, nil, "/", "Authorization: Basic !")
	r.expect(answer, `WWW-Authenticate: Basic realm="Staff"`)

	e := &Env{Facts: r.facts("/", basic("bcrypt", "secret"))}
	if e.Begin(r.table.Routers[0]); e.Decide(r.now) != Forward {
		t.Error("a verified password was hashed again")
	}
}

func basic(user, password string) string {
	return "Authorization: Basic " + string(plainFilters["base64"](new(Env), []byte(user+":"+password)))
}

func TestAccessLog(t *testing.T) {
	r := newRig(t, `
access_log = "stdout"
request = [{ set_path = "/changed" }, { when = "query.quiet", set_header = "Host: quiet" }]
[[route]]
host = "quiet"
access_log = { when = "status >= 500", format = '"{method} {target}" {header.Referer} {header.User-Agent} {response_header.Why} {total_ms}' }
`)
	r.status("/a?token=hush", "User-Agent: \"q\\ \xff é", "Authorization: hush", "Cookie: hush")
	r.expect(r.log.String(), "!hush")
	var line map[string]any
	if err := json.Unmarshal(r.log.Bytes(), &line); err != nil {
		t.Fatal(err, r.log.String())
	}
	for key, want := range map[string]any{
		"id": "id1", "path": "/a", "status": 200.0, "total_ms": 1.5, "attempts": 1.0, "backend": "127.0.0.1:1", "user_agent": "\"q\\ \ufffd é",
	} {
		if line[key] != want {
			t.Errorf("%s is %v, want %v", key, line[key], want)
		}
	}
	r.log.Reset()
	r.now = r.now.Add(time.Second / 2)
	r.status("/")
	r.expect(r.log.String(), "!"+line["time"].(string))
	r.log.Reset()
	r.status("/?quiet=1")
	r.exchange(500, map[string]string{"Why": "db"}, "/?quiet=1", "User-Agent: a\"\xff")
	if got, want := r.log.String(), `"GET /?quiet=1" - a\x22\xFF db 1`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
