//go:build unix

package e2e

import (
	"io"
	"net/http"
	"os/exec"
	"testing"

	"lb/internal/certs/selfsigned"
	"lb/internal/lbtest"
)

func TestStalledClientsCannotLockOthersOut(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		polling, release := make(chan struct{}), make(chan struct{})
		backend := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch io.Copy(io.Discard, r.Body); r.URL.Path {
			case "/poll":
				close(polling)
				<-release
			case "/endless":
				for block, err := make([]byte, 64<<10), error(nil); err == nil; {
					_, err = w.Write(block)
				}
			}
		})
		lb.Write("cert.pem", selfsigned.New("localhost").PEM())
		lb.Write("lb.toml", `
listener = [
  { address = "{{listen}}", pool = "web", timeout = { head = "1h", idle = "1h" } },
  { address = "{{tls}}", pool = "web", timeout = { head = "1h" }, tls = { cert = "cert.pem" } },
  { address = "{{tcp}}", pool = "web", mode = "tcp" },
]
pool.web = { backends = ["`+backend.Addr+`"], check = { enabled = false } }`)
		cmd := lb.Command(t.Context(), "run", "--admin", "{{admin}}")
		limited := exec.Command("sh", append([]string{"-c", `ulimit -n 64 && exec "$@"`, "sh"}, cmd.Args...)...)
		limited.Dir, limited.Env = cmd.Dir, append(cmd.Env, "GOMAXPROCS=2")
		lb.Process = lbtest.Spawn(t, limited)
		lb.Await("lb to serve", func() bool { return lbtest.Accepts(lb.Addr("admin")) && lbtest.Accepts(lb.Addr("tls")) })
		longPoll := dialWire(t, lb.Addr("listen")).send("GET /poll HTTP/1.1\nHost: a\n\n")
		<-polling
		quietTunnel := dialWire(t, lb.Addr("tcp")).send("GET / HTTP/1.1\nHost: a\n\n")
		quietTunnel.expectHead("200 OK")

		// After the preface and the settings comes POST / for the host "a", with its body yet to follow.
		const http2 = "PRI * HTTP/2.0\n\nSM\n\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		const openStream = "\x00\x00\x06\x01\x04\x00\x00\x00\x01\x83\x86\x84\x01\x01a"

		// Each kind alone is enough to fill lb.
		for _, stall := range []struct{ listener, text string }{
			{"tls", "\x16\x03\x01"},
			{"listen", "GET / HTTP/1.1\n"},
			{"listen", "GET / HTTP/1.1\nHost: a\n\n"},
			{"listen", http2},
			{"listen", http2 + openStream},
			{"tcp", ""},
			{"tcp", "GET /endless HTTP/1.1\nHost: a\n\n"},
			{"listen", "POST / HTTP/1.1\nHost: a\nContent-Length: 10\n\nab"},
			{"listen", "GET /endless HTTP/1.1\nHost: a\n\n"},
		} {
			for range 16 {
				defer dialWire(t, lb.Addr(stall.listener)).send(stall.text).Close()
			}
			client := dialWire(t, lb.Addr("listen")).send("POST / HTTP/1.1\nHost: a\nContent-Length: 1\n\nx")
			client.expectHead("200 OK")
			client.Close()
		}
		lb.WaitLog("allows no more clients")
		close(release)
		longPoll.expectHead("200 OK")
		quietTunnel.send("GET / HTTP/1.1\nHost: a\n\n").expectHead("200 OK")
	})
}
