package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

// ruled starts lb with the pools web and api, on a config that continues its listener.
func ruled(t *testing.T, web, api *lbtest.Backend, config string) *lbtest.LB {
	t.Helper()
	return lbtest.Start(t, ruledConfig(web, api, config))
}

func ruledConfig(web, api *lbtest.Backend, config string) string {
	return fmt.Sprintf("[pool.web]\nbackends = %q\n[pool.api]\nbackends = %q\n[[listener]]\naddress = '{{listen}}'\npool = 'web'\n%s",
		web.Addr, api.Addr, config)
}

func expectReply(t *testing.T, reply lbtest.Reply, status int, body string, headers ...string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Body, body) {
		t.Errorf("got %d %q (%v), want %d %q", reply.Status, reply.Body, reply.Err, status, body)
	}
	expectHeaders(t, reply.Header, headers...)
}

func expectHeaders(t *testing.T, got http.Header, headers ...string) {
	t.Helper()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); strings.Join(got.Values(name), "|") != value {
			t.Errorf("%s is %q, want %q", name, got.Values(name), value)
		}
	}
}

// sendRaw writes text, with CRLF for each newline, on a new connection and returns all that comes back.
func sendRaw(t *testing.T, address, text string) string {
	t.Helper()
	answer, _ := dialWire(t, address).send(text).rest()
	return answer
}

func TestRoutesChoosePools(t *testing.T) {
	t.Parallel()
	web, api := lbtest.Named(t, "web"), lbtest.Named(t, "api")
	lb := ruled(t, web, api, `
[[listener]]
name = "other"
address = "{{other}}"
[[route]]
when = "method == DELETE or cookie.beta or query.v == 2 or header.X-Api exists"
pool = "api"
[[route]]
host = "*.api.test"
pool = "api"
[[route]]
path = "/v1/"
pool = "api"
strip_prefix = true
[[route]]
path = "/v1/docs/"
pool = "web"
[[route]]
listeners = "other"
exact_path = "/ping"
reply = "pong"
`)
	for _, c := range [][]string{
		{"web", "/"}, {"api", "/", "Cookie: beta=1"}, {"api", "/?v=2"}, {"api", "/", "X-Api: "}, {"api", "/", "Host: EU.api.test:81"},
		{"web", "/v1/docs/a"}, {"web", "/ping"}, {"api", "/v1/a%2Fb?x=1;y"},
	} {
		expectReply(t, lb.Get(c[1], c[2:]...), 200, c[0])
	}
	if got := api.Requests(); got[len(got)-1].RequestURI != "/a%2Fb?x=1;y" {
		t.Errorf("the backend got %s", got[len(got)-1].RequestURI)
	}
	expectReply(t, lbtest.Do(t, http.MethodDelete, lb.URL("/"), ""), 200, "api")
	expectReply(t, lbtest.Get(t, "http://"+lb.Addr("other")+"/ping"), 200, "pong")
	expectReply(t, lbtest.Get(t, "http://"+lb.Addr("other")+"/"), 404, "")
}

func TestNoSpellingSlipsPastDeny(t *testing.T) {
	t.Parallel()
	web := lbtest.Named(t, "web")
	lb := ruled(t, web, web, `request = [{ when = "path starts_with /admin and not client in 10.0.0.0/8", deny = 403 }]`)
	get := func(target string) string {
		return sendRaw(t, lb.Addr("listen"), "GET "+target+" HTTP/1.1\nHost: a\nX-Forwarded-For: 10.0.0.1\nConnection: close\n\n")
	}
	for _, target := range []string{"/admin", "//admin", "/x/../admin", "/x/%2e%2E/admin", "/%61dmin", "/./admin", "/x%2f..%2fadmin", `/x\..\admin`, "http://a/admin"} {
		if answer := get(target); !strings.HasPrefix(answer, "HTTP/1.1 403") {
			t.Errorf("%s got %q", target, answer)
		}
	}
	get("/admin/..%2fpublic")
	if got := web.Requests(); len(got) != 1 || got[0].RequestURI != "/public" {
		t.Errorf("the backend got %v", got)
	}
}

func TestHeaderRules(t *testing.T) {
	t.Parallel()
	web := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Server"], w.Header()["Location"] = []string{"secret"}, []string{"http://inner/next"}
	})
	lb := ruled(t, web, web, `
request = [
  { set_header = "X-Who: {client} {scheme} {query.name}" }, { add_header = "X-Tag: b" }, { remove_header = "X-Debug-*" },
  { set_header = "X-Forwarded-Proto: https" }, { set_header = "Host: inner" }, { set_path = "/v2{path}" },
]
response = [
  { remove_header = "Server" }, { set_header = "X-Via: {backend} {attempts} {status} {header.X-Tag} {path}" },
  { replace_header = { name = "Location", match = "^http://inner(.*)", with = "https://{host}{match.1}" } },
]
`)
	reply := lb.Get("/a?name=x%0d%0aEvil:1", "Host: outer", "X-Tag: a", "X-Debug-Level: 9")
	expectReply(t, reply, 200, "", "Server: ", "X-Via: "+web.Addr+" 1 200 a /a", "Location: https://outer/next")
	got := web.Requests()[0]
	expectHeaders(t, got.Header, "X-Who: 127.0.0.1 http x  Evil:1", "Evil: ", "X-Tag: a|b", "X-Debug-Level: ", "X-Forwarded-Proto: https")
	if got.Host != "inner" || got.URL.Path != "/v2/a" {
		t.Errorf("the backend got %s%s", got.Host, got.URL.Path)
	}
}

func TestAnswersAndErrorPages(t *testing.T) {
	t.Parallel()
	web, api, lb := lbtest.Named(t, "web"), lbtest.Named(t, "api"), lbtest.New(t)
	lb.Write("sorry.html", "<h1>{Sorry}</h1>")
	lb.Write("lb.toml", ruledConfig(web, api, `
request = [{ when = "path == /drop", close = true }]
response = [{ set_header = "X-All: 1" }]
error_page = [{ status = [502, 503], reply = { file = "sorry.html" } }, { status = 404, intercept = true, reply = "no {path}" }]
[[route]]
path = "/old"
redirect = { to = "https://{host}/new{query_string|prefix(?)}", status = 301 }
[[route]]
path = "/ping"
reply = { body = '{"ok": true}', content_type = "application/json" }
[[route]]
path = "/small"
max_body = 4
[[route]]
path = "/spare"
pool = "dead"
fallback = "api"
[[route]]
path = "/fixed"
pool = "dead"
fallback = { reply = "later" }
[[route]]
path = "/dead"
pool = "dead"
[pool.dead]
backends = "{{dead}}"
hold = "0s"
`))
	lb.Start()
	expectReply(t, lb.Get("/old?a=1", "Host: a.test"), 301, "", "Location: https://a.test/new?a=1", "X-All: 1")
	expectReply(t, lb.Get("/ping"), 200, `{"ok": true}`, "Content-Type: application/json")
	expectReply(t, lb.Get("/dead"), 503, "<h1>{Sorry}</h1>", "Content-Type: text/html; charset=utf-8", "X-All: 1")
	expectReply(t, lb.Get("/spare"), 200, "api")
	expectReply(t, lb.Get("/fixed"), 200, "later")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/small"), "1234"), 200, "web")
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/small"), "12345"), 413, "")
	const last = "GET /ping HTTP/1.1\nHost: a\nConnection: close\n\n"
	for request, want := range map[string]string{
		"GET /drop HTTP/1.1\nHost: a\n\n": "",
		"POST /small HTTP/1.1\nHost: a\nConnection: close\nTransfer-Encoding: chunked\n\n5\n12345\n0\n\n": "413",
		"HEAD /ping HTTP/1.1\nHost: a\n\n" + last:                                                         "200 200",
	} {
		var statuses []string
		answer := sendRaw(t, lb.Addr("listen"), request)
		for _, response := range strings.Split(answer, "HTTP/1.1 ")[1:] {
			statuses = append(statuses, response[:3])
		}
		if strings.Join(statuses, " ") != want || strings.Count(answer, `"ok"`) > 1 {
			t.Errorf("%q got %q, want %s", request, answer, want)
		}
	}
	web.Status.Store(404)
	if reply := lb.Get("/gone"); reply.Status != 404 || reply.Body != "no /gone" {
		t.Errorf("got %+v", reply)
	}
	web.Status.Store(503)
	expectReply(t, lbtest.Do(t, http.MethodPost, lb.URL("/"), ""), 503, "web")
}

func TestBasicAuthFromAFile(t *testing.T) {
	t.Parallel()
	web, lb := lbtest.Named(t, "web"), lbtest.New(t)
	lb.Write("htpasswd", "\uFEFF# staff\r\nann:$2y$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW\r\n")
	lb.Write("lb.toml", ruledConfig(web, web, "[[route]]\nbasic_auth = 'staff'\n[users.staff]\nfile = 'htpasswd'"))
	lb.Start()
	post := func(user string) lbtest.Reply {
		return lbtest.Do(t, http.MethodPost, "http://"+user+lb.Addr("listen"), "body")
	}
	expectReply(t, post(""), 401, "", `WWW-Authenticate: Basic realm="Restricted"`)
	expectReply(t, post("ann:wrong@"), 401, "")
	expectReply(t, post("bob:secret@"), 401, "")
	expectReply(t, post("ann:secret@"), 200, "web")
	if n := len(web.Requests()); n != 1 {
		t.Errorf("the backend got %d requests", n)
	}
}
