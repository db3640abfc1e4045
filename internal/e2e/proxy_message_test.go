package e2e

import (
	"regexp"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

func TestMessagesPassFaithfully(t *testing.T) {
	cookie, setCookies := "Cookie: "+strings.Repeat("c", 60<<10)+"\n", strings.Repeat("Set-Cookie: a="+strings.Repeat("s", 4000)+"\n", 15)
	cases := []struct {
		name                              string
		request, forwarded, forwardedBody string // forwarded defaults to request
		response, delivered               string // delivered defaults to response
		backendCloses, lbCloses           bool
	}{
		{
			name:     "bytes, order, case and repeats",
			request:  "GET /a%2Fb//c/../%7e%zz?x=1;y HTTP/1.1\nx-a: 1\nhOsT: Ex.COM\nX-A:2\nCookie: j={\"k\":1}\nUser-Agent: a\nUser-Agent: b\nCookie: e=a\\b\nEmpty:\n\n",
			response: "HTTP/1.1 299 Odd  one\nset-cookie: a=1\ncontent-length: 2\nDate: then\nSet-Cookie: a=2\nContent-Encoding: gzip\nContent-Encoding: br\n\nok",
		},
		{name: "large heads", request: "GET / HTTP/1.1\nHost: a\n" + cookie + "\n", response: "HTTP/1.1 200 OK\n" + setCookies + "Content-Length: 0\n\n"},
		{name: "asterisk", request: "OPTIONS * HTTP/1.1\nHost: a\n\n", response: "HTTP/1.1 204 \n\n"},
		{name: "absolute form", request: "GET HTTP://b:1?q HTTP/1.1\nHost: a\n\n", forwarded: "GET /?q HTTP/1.1\nHost: b:1\n\n", response: plainOK},
		{name: "empty line first", request: "\n" + plainGET, forwarded: plainGET, response: plainOK},
		{
			name:      "hop-by-hop fields",
			request:   "GET / HTTP/1.1\nHost: a\nconnection: X-Hop, host\nx-hop: 1\nKeep-Alive: 3\nTE: gzip, trailers\nProxy-Connection: x\nUpgrade: y\n\n",
			forwarded: "GET / HTTP/1.1\nHost: a\nTE: trailers\n\n",
			response:  "HTTP/1.1 200 OK\nConnection: keep-alive, x-b\nX-B: 1\nKeep-Alive: timeout=5\nContent-Length: 2\n\nok", delivered: plainOK,
		},
		{name: "no upgrade to h2c", request: "GET / HTTP/1.1\nHost: a\nConnection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: x\n\n", forwarded: plainGET, response: plainOK},
		{
			name: "Connection cannot remove the length", request: "POST / HTTP/1.1\nHost: a\nConnection: content-length\nContent-Length: 2\n\nhi",
			forwarded: "POST / HTTP/1.1\nHost: a\nContent-Length: 2\n\n", forwardedBody: "hi", response: plainOK,
		},
		{
			name: "chunks and trailers", request: "POST / HTTP/1.1\nHost: a\nTransfer-Encoding: Chunked\nTrailer: Sum\n\n2 ;e=1\nhi\n0\nSum: 1\nContent-Length: 9\n\n",
			forwarded: "POST / HTTP/1.1\nHost: a\nTrailer: Sum\nTransfer-Encoding: chunked\n\n", forwardedBody: "2\nhi\n0\nSum: 1\n\n",
			response: "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nok\n0\nundeclared: 1\n\n",
		},
		{name: "interim responses", request: plainGET, response: "HTTP/1.1 103 Early Hints\nLink: </a>\nX-B: 1\n\nHTTP/1.1 102 Processing\n\n" + plainOK},
		{name: "HEAD keeps its length", request: "HEAD / HTTP/1.1\nHost: a\n\n", response: "HTTP/1.1 200 OK\nContent-Length: 5\n\n"},
		{name: "HEAD without a length", request: "HEAD / HTTP/1.1\nHost: a\n\n", response: "HTTP/1.1 200 OK\n\n"},
		{name: "304 keeps its length", request: plainGET, response: "HTTP/1.1 304 Not Modified\nContent-Length: 5\n\n"},
		{name: "space before a colon", request: plainGET, response: "HTTP/1.1 200 OK\nContent-Length : 2\n\nok", delivered: plainOK},
		{
			name: "close-delimited", request: plainGET, response: "HTTP/1.0 200 OK\n\nok", backendCloses: true,
			delivered: "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nok\n0\n\n",
		},
		{name: "the backend's close stays there", request: plainGET, response: "HTTP/1.1 200 OK\nConnection: close\nContent-Length: 2\n\nok", delivered: plainOK, backendCloses: true},
		{
			name: "the client's close stays there", request: "GET / HTTP/1.1\nHost: a\nConnection: close\n\n", forwarded: plainGET,
			response: plainOK, delivered: "HTTP/1.1 200 OK\nContent-Length: 2\nConnection: close\n\nok", lbCloses: true,
		},
		{
			name: "HTTP/1.0 gets no chunks or 1xx", request: "GET / HTTP/1.0\n\n", forwarded: "GET / HTTP/1.1\nHost: {{listen}}\n\n",
			response:  "HTTP/1.1 103 x\n\nHTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nok\n0\n\n",
			delivered: "HTTP/1.1 200 OK\nConnection: close\n\nok", lbCloses: true,
		},
		{
			name: "HTTP/1.0 keep-alive", request: "GET / HTTP/1.0\nHost: a\nConnection: Keep-Alive\n\n", forwarded: plainGET,
			response: plainOK, delivered: "HTTP/1.1 200 OK\nContent-Length: 2\nConnection: keep-alive\n\nok",
		},
	}
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", `timeout.idle = "5m"`)
		for _, c := range cases {
			t.Log(c.name)
			client := r.dial().send(c.request)
			backend := r.accept()
			if c.forwarded == "" {
				c.forwarded = c.request
			}
			backend.expectRequest(r.Expand(c.forwarded))
			backend.expect(c.forwardedBody)
			if backend.send(c.response); c.backendCloses {
				backend.Close()
			}
			if c.delivered == "" {
				c.delivered = c.response
			}
			if client.expect(c.delivered); c.lbCloses {
				client.expectEnd()
				client = r.dial()
			}
			// Both connections are left fit for another request, which then closes the backend's.
			if client.send(plainGET); c.backendCloses {
				backend = r.accept()
			}
			backend.expectRequest(plainGET)
			backend.send("HTTP/1.1 200 OK\nContent-Length: 2\nConnection: close\n\nok")
			client.expect(plainOK)
		}
	})
}

func TestMalformedRequestsNeverReachABackend(t *testing.T) {
	const post = "POST / HTTP/1.1\nHost: a\n"
	cases := []struct{ request, status, cause string }{
		{post + "Content-Length: 2\nTransfer-Encoding: chunked\n\n0\n\n", "400", "both present"},
		{post + "Content-Length: 2\nContent-Length: 2\n\nhi", "400", "Content-Length"},
		{post + "Content-Length: +2\n\nhi", "400", "Content-Length"},
		{post + "Content-Length: 2, 2\n\nhi", "400", "Content-Length"},
		{post + "Content-Length: 99999999999999999999\n\n", "400", "Content-Length"},
		{post + "Transfer-Encoding: identity\n\n" + plainGET, "400", "Transfer-Encoding"},
		{post + "Transfer-Encoding: gzip, chunked\n\n0\n\n", "400", "Transfer-Encoding"},
		{post + "Transfer-Encoding : chunked\n\n0\n\n", "400", "not a token"},
		{"POST / HTTP/1.0\nTransfer-Encoding: chunked\n\n0\n\n", "400", "Transfer-Encoding"},
		{post + "Transfer-Encoding: chunked\n\nzz\n", "400", "chunk"},
		{post + "Transfer-Encoding: chunked\n\n2\fhi\n0\n\n", "400", "chunk"},
		{post + "Transfer-Encoding: chunked\n\n2\nhi!!0\n\n", "400", "chunk"},
		{post + "Transfer-Encoding: chunked\n\nffffffffffffffff\n", "400", "chunk"},
		{post + "X: 1\fContent-Length: 2\n\n", "400", "LF without CR"},
		{"GET / HTTP/1.1\fHost: a\f\f", "400", "LF without CR"},
		{post + "X: 1\n folded\n\n", "400", "folded"},
		{post + "X Y: 1\n\n", "400", "not a token"},
		{post + "X: a\x00b\n\n", "400", "control character"},
		{post + "X: a\rb\n\n", "400", "control character"},
		{"GET / HTTP/1.1\n\n", "400", "Host"},
		{post + "Host: b\n\n", "400", "Host"},
		{"GET / HTTP/1.1\nHost: u@a\n\n", "400", "Host"},
		{"GET /a#b HTTP/1.1\nHost: a\n\n", "400", "target"},
		{"GET /a b HTTP/1.1\nHost: a\n\n", "400", "start line"},
		{"GET / HTTP/9.9\nHost: a\n\n", "505", "version"},
		{"CONNECT a:1 HTTP/1.1\nHost: a\n\n", "501", "CONNECT"},
		{"\x16\x03\x01\x02\x00", "400", "TLS"},
		{post + "X: " + strings.Repeat("x", 1<<20) + "\n\n", "431", "64 KiB"},
		{post + strings.Repeat("X: 1\n", 1000) + "\n", "431", "1000 fields"},
	}
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", "")
		for _, c := range cases {
			client := r.dial().send(c.request)
			client.expectHead("HTTP/1.1 "+c.status, "Connection: close")
			if body, err := client.rest(); err != nil || !strings.Contains(body, c.cause) || strings.Contains(body, "HTTP/1.1 2") {
				t.Errorf("%.80q: got %q, %v; want %q and a clean close", c.request, body, err, c.cause)
			}
		}
		r.dial().send("GET /first HTTP/1.1\nHost: a\n\n")
		r.accept().expectHead("GET /first ")
	})
}

func TestMalformedResponsesBecome502(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", "")
		for _, response := range []string{
			"SSH-2.0-x\n\n",
			"HTTP/9.9 200 OK\n\n",
			"HTTP/1.1 200 OK\nContent-Length: 2\nTransfer-Encoding: chunked\n\n",
			"HTTP/1.0 200 OK\nTransfer-Encoding: chunked\n\n",
			"HTTP/1.1 101 Switching Protocols\nUpgrade: x\nConnection: upgrade\n\n",
			"HTTP/1.1 200 OK\nX: " + strings.Repeat("x", 65<<10) + "\n\n",
		} {
			client, backend := r.open(plainGET)
			backend.send(response)
			head := client.expectHead("HTTP/1.1 502", "Proxy-Status: lb; error=http_protocol_error", "X-Request-Id: ")
			if strings.Contains(head, "127.0.0.1") {
				t.Errorf("the error names an address: %s", head)
			}
			backend.expectEnd()
		}
		r.WaitLog("larger than 64 KiB")
	})
}

func TestForwardingHeadersBelieveOnlyTrustedProxies(t *testing.T) {
	t.Parallel()
	const request = "GET / HTTP/1.1\nHost: a\nx-forwarded-for: 1.1.1.1\nX-Forwarded-For: 2.2.2.2\nX-Forwarded-Proto: https\nForwarded: for=x\nX-Real-IP: y\nX_Forwarded_For: z\nX-Request-Id: mine\n\n"
	for listener, want := range map[string]string{
		"":                                "X-Request-Id: mine\nX-Forwarded-For: 127.0.0.1\nX-Forwarded-Proto: http\nX-Forwarded-Host: a\n",
		`trusted_proxies = ["127.0.0.1"]`: "X-Forwarded-Proto: https\nForwarded: for=x\nX-Real-IP: y\nX_Forwarded_For: z\nX-Request-Id: mine\nX-Forwarded-For: 1.1.1.1, 2.2.2.2, 127.0.0.1\nX-Forwarded-Host: a\n",
	} {
		r := newRig(t, lbtest.New(t), listener, "")
		r.dial().send(request)
		r.accept().expect("GET / HTTP/1.1\nHost: a\n" + want + "\n")

		r.dial().send(plainGET)
		if head := r.accept().head(); !regexp.MustCompile(`\nX-Request-Id: [0-9a-f]{16}\n`).MatchString(head) {
			t.Errorf("no request id in %q", head)
		}
	}
}
