package balancer

import (
	"bytes"
	"context"
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/internal/fleet"
)

const warmResponse = "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\n" +
	"Content-Type: text/plain\r\nContent-Length: 2\r\n\r\nok"

// startInProcess starts a balancer before a backend that does not allocate, and connects a client.
func startInProcess(t testing.TB, extraConfig string) (*Balancer, net.Conn) {
	backend, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	go func() {
		for conn, err := backend.Accept(); err == nil; conn, err = backend.Accept() {
			go func() {
				defer conn.Close()
				buffer, response := make([]byte, 64<<10), []byte(warmResponse)
				for _, err := conn.Read(buffer); err == nil; _, err = conn.Read(buffer) {
					conn.Write(response)
				}
			}()
		}
	}()

	cfg, err := config.ParseTOML("lb.toml", []byte("[[listener]]\naddress = \"127.0.0.1:0\"\npool = \"web\"\n"+
		"[pool.web]\nbackends = [\""+backend.Addr().String()+"\"]\ncheck.enabled = false\n"+extraConfig))
	if err != nil {
		t.Fatal(err)
	}
	pools := fleet.New(zerolog.Nop())
	t.Cleanup(pools.Close)
	b, err := New(Options{Log: zerolog.Nop(), Fleet: pools})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Shutdown(context.Background()) })
	if err := b.Apply(cfg); err != nil {
		t.Fatal(err)
	}
	client, err := net.Dial("tcp", b.Traffic().Listeners[0].Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return b, client
}

// warmPath returns a function that makes one request, and allocates nothing itself.
func warmPath(t testing.TB, extraConfig, request string) func() {
	_, client := startInProcess(t, extraConfig)
	sent, buffer := []byte(request), make([]byte, 4096)
	return func() {
		client.Write(sent)
		if n, err := io.ReadAtLeast(client, buffer, 1); !bytes.HasSuffix(buffer[:n], []byte("\r\n\r\nok")) {
			t.Fatalf("got %q, %v", buffer[:n], err)
		}
	}
}

func TestWarmRequestsAllocateNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only the Linux event loop promises this")
	}
	const get = "GET /a?b HTTP/1.1\r\nHost: a\r\nCookie: c=d\r\nX-Forwarded-For: 192.0.2.1\r\nConnection: keep-alive\r\n\r\n"
	for name, c := range map[string]struct{ config, request string }{
		"GET":     {"", get},
		"POST":    {"", "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi"},
		"chunked": {"", "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"},
		"routed":  {"[[route]]\nhost = \"a\"\npath = \"/a\"\n", get},
	} {
		t.Run(name, func(t *testing.T) {
			if allocations := testing.AllocsPerRun(500, warmPath(t, c.config, c.request)); allocations != 0 {
				t.Errorf("%v allocations a request", allocations)
			}
		})
	}
}

func BenchmarkRequest(b *testing.B) {
	request := warmPath(b, "", "GET /a?b HTTP/1.1\r\nHost: a\r\nUser-Agent: benchmark\r\nAccept: */*\r\n\r\n")
	for b.Loop() {
		request()
	}
}
