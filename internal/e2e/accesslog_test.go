package e2e

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

// loggedLines waits for a file to have n lines.
func loggedLines(lb *lbtest.LB, name string, n int) (lines []string) {
	lb.Await("lines in "+name, func() bool {
		text, _ := os.ReadFile(filepath.Join(lb.Dir, name))
		lines = strings.SplitAfter(string(text), "\n")
		return len(lines) > n
	})
	return lines[:len(lines)-1]
}

type accessLine struct {
	ID, Client, Method, Path, Pool, Backend, Error string
	Status, Attempts                               int
	Response                                       float64 `json:"response_ms"`
	Total                                          float64 `json:"total_ms"`
	In                                             int     `json:"bytes_in"`
	Out                                            int     `json:"bytes_out"`
}

func lastAccess(t *testing.T, lb *lbtest.LB, n int) (line accessLine) {
	t.Helper()
	lines := loggedLines(lb, "access.log", n)
	if err := json.Unmarshal([]byte(lines[n-1]), &line); err != nil || len(lines) != n || strings.Contains(lines[n-1], "hush") {
		t.Errorf("%v in %q", err, lines)
	}
	return line
}

func TestAccessLogTellsEachEnding(t *testing.T) {
	t.Parallel()
	web := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		w.Write(make([]byte, 100_000))
	})
	lb := ruled(t, web, web, `
access_log = "access.log"
request = [{ when = "path == /no", deny = 403 }]
[[listener]]
address = "{{tcp}}"
mode = "tcp"
pool = "api"
access_log = "access.log"
`)
	lbtest.Do(t, http.MethodPost, lb.URL("/a?token=hush"), strings.Repeat("x", 1000), "Authorization: hush", "Cookie: hush", `User-Agent: "\`)
	if l := lastAccess(t, lb, 1); l.ID != web.Requests()[0].Header.Get("X-Request-Id") || l.ID == "" || l.Client != "127.0.0.1" ||
		l.Path != "/a" || l.Status != 200 || l.Pool != "web" || l.Backend != web.Addr || l.Attempts != 1 ||
		l.Total < l.Response || l.Total == 0 || l.In < 1000 || l.Out < 100_000 || l.Error != "" {
		t.Errorf("an answered request: %+v", l)
	}
	lb.Get("/no")
	if l := lastAccess(t, lb, 2); l.Status != 403 || l.Attempts != 0 || l.Error == "" {
		t.Errorf("a denied request: %+v", l)
	}
	ctx, leave := context.WithCancel(t.Context())
	go lbtest.Try(lbtest.NewRequest(t, http.MethodGet, lb.URL("/hang"), "").WithContext(ctx))
	lb.Await("the request to arrive", func() bool { return len(web.Requests()) == 2 })
	leave()
	if l := lastAccess(t, lb, 3); l.Status != 499 || l.Backend != web.Addr {
		t.Errorf("an abandoned request: %+v", l)
	}
	sendRaw(t, lb.Addr("listen"), "GET / HTTP/1.1\nHost: a\nbad line\n\n")
	if l := lastAccess(t, lb, 4); l.Status != 400 || l.Error == "" {
		t.Errorf("a malformed request: %+v", l)
	}
	lbtest.Get(t, "http://"+lb.Addr("tcp"))
	if l := lastAccess(t, lb, 5); l.Pool != "api" || l.Backend != web.Addr || l.In == 0 || l.Out < 100_000 {
		t.Errorf("a TCP connection: %+v", l)
	}
}

func TestAccessLogPlacesAndRotation(t *testing.T) {
	t.Parallel()
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	web := lbtest.Named(t, "web")
	lb := ruled(t, web, web, `access_log = [
  { file = "text.log", format = '"{method} {target}" {status} {body_bytes_out} {header.Referer} {termination}' },
  { to = "stdout", format = "seen {path}" },
  { syslog = { address = "`+server.LocalAddr().String()+`" }, format = "sent {path}", when = "path == /second" },
]`)
	lb.Get("/first?a=1")
	if got := loggedLines(lb, "text.log", 1)[0]; got != `"GET /first?a=1" 200 3 - --`+"\n" {
		t.Errorf("got %q", got)
	}
	if err := os.Rename(filepath.Join(lb.Dir, "text.log"), filepath.Join(lb.Dir, "old.log")); err != nil {
		t.Skip("this system cannot rename an open file:", err)
	}
	lb.MustCLI("reload")
	lb.Get("/second")
	lb.WaitLog("seen /second")
	datagram := make([]byte, 200)
	server.SetReadDeadline(time.Now().Add(lbtest.Patience))
	if n, _, err := server.ReadFrom(datagram); !strings.HasSuffix(string(datagram[:n]), ": sent /second\n") {
		t.Errorf("syslog got %q, %v", datagram[:n], err)
	}
	lb.Get("/last")
	lb.Stop()
	if text, _ := os.ReadFile(filepath.Join(lb.Dir, "text.log")); strings.Count(string(text), "\n") != 2 {
		t.Errorf("after the rotation and the stop, the file has %q", text)
	}
}

func TestUnreadAccessLogDropsAndCounts(t *testing.T) {
	t.Parallel()
	unread, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stdout.Close()
	lb := lbtest.New(t)
	lb.Write("lb.toml", `access_log = { format = "`+strings.Repeat("{target}", 20)+`" }
[[listener]]
address = "{{listen}}"
request = [{ reply = "served" }]`)
	cmd := lb.Command(t.Context(), "run", "--admin", "{{admin}}")
	cmd.Stdout = stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	lbtest.Eventually(t, "lb to start", func() bool { return lbtest.Accepts(lb.Addr("listen")) && lbtest.Accepts(lb.Addr("admin")) })
	for range 50 {
		expectReply(t, lb.Get("/"+strings.Repeat("x", 10_000)), 200, "served")
	}
	if lb.Metric("lb_log_lines_dropped_total") == 0 {
		t.Error("10 MB went into an unread pipe, and no line was counted as dropped")
	}
}
