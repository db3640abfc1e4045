package healthcheck

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"lb/config"
)

func parseCheck(keys string) (*config.Check, error) {
	cfg, err := config.ParseTOML("lb.toml", []byte("[[listener]]\naddress = ':1'\n[pool.web]\nbackends = [':1']\n[pool.web.check]\n"+keys))
	if err != nil {
		return nil, err
	}
	return &cfg.Pools["web"].Check, nil
}

// expectProbe makes one probe, described by the keys of a check, and compares "cause: detail".
func expectProbe(t *testing.T, spec Spec, keys, want string) {
	t.Helper()
	check, err := parseCheck("timeout = '20s'\n" + keys)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(want, "timeout") {
		check.Timeout = 200 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(t.Context(), check.Timeout)
	defer cancel()
	r := spec.run(ctx, check, false)
	if got := r.Cause.String() + ": " + r.Detail; !strings.Contains(got, want) {
		t.Errorf("%s\ngot  %s\nwant %s", keys, got, want)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serve(t *testing.T, talk func(net.Conn)) Spec {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { talk(conn); conn.Close() }()
		}
	}()
	return Spec{Address: listener.Addr().String()}
}

func TestHTTPAnswers(t *testing.T) {
	t.Parallel()
	const ok = "HTTP/1.1 200 OK\r\nX-Ready: yes\r\n\r\n"
	for _, c := range [][3]string{
		{ok, "", "passed: HTTP 200"},
		{"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", "", "passed: HTTP 204"},
		{"HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n", "expect_status = 200", "bad status: HTTP 302, expected 200"},
		{"HTTP/1.0 503 No\r\n\r\ndb \x1b[2Jdown\n", "", `bad status: HTTP 503, expected 200-399: "db \x1b[2Jdown"`},
		{"HTTP/1.1 200 OK\r\nBig: " + strings.Repeat("x", 60_000) + "\r\n\r\n", "", "passed"},
		{"HTTP/1.1 200 OK\r\nBig: " + strings.Repeat("x", 70_000) + "\r\n\r\n", "", "malformed: the response head is over 64 KiB"},
		{"SSH-2.0-OpenSSH\r\n", "", `malformed: not an HTTP answer: "SSH-2.0-OpenSSH"`},
		{"HTTP/1.1 abc\r\nSet-Cookie: secret\r\n\r\n", "", "malformed: the response head is not valid HTTP"},
		{"", "", "closed"},
		{"HTTP/1.1 200 OK\r\nX:", "", "closed"},
		{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nre\r\n3\r\nady\r\n0\r\n\r\n", "expect_body = 'ready'", "passed"},
		{ok + "booting", "expect_body = 'ready'", `mismatch: HTTP 200, but the answer should contain "ready"; got "booting"`},
		{ok + "ready" + strings.Repeat("x", 2*MaxAnswer), "expect_body = 'ready'", "passed"},
		{ok + "error 7", `expect = {matches = 'error \d', not = true}`, `should not match /error \d/`},
		{ok, "expect = {header = 'x-ready', equals = 'yes'}", "passed"},
		{ok, "expect = {header = 'Content-Type'}", "header Content-Type is missing"},
		{ok + `{"db":{"up":true},"q":[{"s":"ok"},7]}`, "expect = [{json = 'db.up', equals = true}, {json = 'q.0.s', equals = 'ok'}, {json = 'q.1', equals = 7}]", "passed"},
		{ok + `{"db":{"up":null}}`, "expect = {json = 'db.up', equals = true}", `JSON field db.up should be "true"; got "null"`},
		{ok + `<html>`, "expect = {json = 'db'}", "JSON field db is missing"},
		{ok + `<form id=login><b>Sign  in</b>`, "expect = {selector = 'form#login b', equals = 'Sign in'}", "passed"},
		{ok + `<!-- <form id=login> -->`, "expect = {selector = 'form#login'}", "element form#login is missing"},
	} {
		spec := serve(t, func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, c[0])
		})
		expectProbe(t, spec, "path = '/'\n"+c[1], c[2])
	}
}

func TestHTTPRequests(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = w.Write(dump)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	for _, keys := range []string{
		`expect = ["GET /a%2Fb//c?d HTTP/1.1", "Host: web:80\r"]`,
		`http_version = "1.0"` + "\n" + `expect = ["HTTP/1.0", {contains = "Host", not = true}]`,
		`http_version = 2` + "\n" + `expect = ["GET /a%2Fb//c?d HTTP/2.0", "Host: web:80\r"]`,
		"method = 'post'\nhost = 'app'\nbody = 'hello'\nheaders = {X-Key = 'k'}\n" + `expect = ["POST /", "Host: app\r", "X-Key: k", "\nhello"]`,
		"body = 'hello'\nheaders = {host = 'app'}\n" + `expect = ["GET /", "Host: app\r", "\nhello"]`,
		"method = 'HEAD'\nexpect = {header = 'Content-Length'}",
	} {
		keys += fmt.Sprintf("\npath = '/a%%2Fb//c?d'\naddress = '127.0.0.1'\nport = %d", port)
		expectProbe(t, Spec{Address: "127.0.0.2:1", Host: "web:80"}, keys, "passed")
	}
}

func TestTCPDialogue(t *testing.T) {
	t.Parallel()
	spec := serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "220 hello\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "QUIT"; {
			for _, c := range []byte("+" + lines.Text() + "\xff") {
				_, _ = conn.Write([]byte{c})
			}
		}
	})
	for keys, want := range map[string]string{
		``:                                     "passed: connected",
		"send = \"PING\\n\"\nexpect = '+PING'": "passed",
		`steps = [{expect = "220"}, {send_hex = "41 0a", expect = {contains_hex = "2b41ff"}}]`: "passed",
		`steps = [{expect = "220"}, {expect = "hello"}]`:                                       "passed",
		`steps = [{expect = "220"}, {send = "QUIT\n", expect = "220"}]`:                        "closed",
		`expect = {contains = "hello", not = true}`:                                            `mismatch: the answer should not contain "hello"`,
		`expect = {contains = "ERR", not = true}`:                                              "passed",
		"send = \"QUIT\\n\"\nexpect = '221'":                                                   `mismatch: the answer should contain "221"; got "220 hello"`,
	} {
		expectProbe(t, spec, keys, want)
	}
}

func TestConnectFailures(t *testing.T) {
	t.Parallel()
	expectProbe(t, Spec{Address: listen(t).Addr().String()}, "path = '/'", "timeout")
	for want, err := range map[string]error{"inconclusive": syscall.EMFILE, "refused": syscall.ECONNREFUSED, "unreachable": syscall.EHOSTUNREACH} {
		expectProbe(t, Spec{Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", err)}
		}}, "", want)
	}
	plain := serve(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") })
	plain.Dial = func(ctx context.Context, address, _ string) (net.Conn, error) {
		return new(tls.Dialer).DialContext(ctx, "tcp", address)
	}
	expectProbe(t, plain, "", "TLS failed")
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	listener, server, services := listen(t), grpc.NewServer(), health.NewServer()
	services.SetServingStatus("shop", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	services.SetServingStatus("unsure", grpc_health_v1.HealthCheckResponse_UNKNOWN)
	grpc_health_v1.RegisterHealthServer(server, services)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for service, want := range map[string]string{
		"": "passed: gRPC SERVING", "shop": "bad status: gRPC NOT_SERVING",
		"unsure": "bad status: gRPC serving status 0", "absent": `bad status: gRPC status 5: "unknown service"`,
	} {
		expectProbe(t, Spec{Address: listener.Addr().String()}, "type = 'grpc'\nservice = '"+service+"'", want)
	}
	expectProbe(t, Spec{Address: listen(t).Addr().String()}, "type = 'grpc'", "timeout")
}

func TestCommand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands need sh")
	}
	t.Parallel()
	for keys, want := range map[string]string{
		`command = ["sh", "-c", "echo $LB_HOST $LB_PORT $LB_POOL"]` + "\nexpect = 'db 5432 web'": "passed",
		`command = ["echo", "$(a); b"]` + "\nexpect = {equals = '$(a); b'}":                      "passed",
		`command = ["sh", "-c", "echo no disk >&2; exit 3"]`:                                     `bad status: exit status 3: "no disk"`,
		`command = ["sh", "-c", "sleep 60; true"]`:                                               "timeout",
	} {
		expectProbe(t, Spec{Address: "db:5432", Env: []string{"LB_POOL=web"}}, keys, want)
	}
}

func TestWrongSettings(t *testing.T) {
	for keys, want := range map[string]string{
		"expect_status = 200":                    "has no effect on a tcp probe; remove it or add a path",
		"expect_status = '2oo'":                  "is not a status",
		"path = 'http://a/b'":                    "write only the path",
		`path = "/a\r\nX: y"`:                    "control character",
		"headers = {X = \"a\\nb\"}\npath = '/'":  "its value one line",
		"address = 'a:80'":                       "a port goes in port",
		"expect = {selector = 'a[', not = true}": "is not a CSS selector",
		"expect = {matches = '('}":               "missing closing )",
		"expect = {not = true}":                  "tests nothing",
		"command = 'systemctl restart app'":      "no shell splits the command",
		"rise = 0":                               "at least 1",
	} {
		if _, err := parseCheck(keys); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "lb.toml:6") {
			t.Errorf("%s: got %v, want %q at line 6", keys, err, want)
		}
	}
}
