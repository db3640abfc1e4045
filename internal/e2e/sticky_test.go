package e2e

import (
	"context"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

func TestSocketIOWithAStickyCookie(t *testing.T) {
	t.Parallel()
	a, b := lbtest.FreeAddr(t), lbtest.FreeAddr(t)
	lbtest.Node(t, "socketio.js", a)
	lbtest.Node(t, "socketio.js", b)
	lb := frontBackend(lbtest.New(t), a+`", "`+b, "", "balance = \"round-robin\"\ncookie = \"io\"\nbreaker.outliers = false")
	ctx, cancel := context.WithTimeout(t.Context(), 2*lbtest.Patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, "node", filepath.Join(lbtest.Root(), "testdata/node/socketio-client.js"), lb.URL("")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	sessions := map[string]int{}
	for line := range strings.Lines(string(out)) {
		before, after, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sessions[before]++; before != after {
			t.Errorf("a session moved: %s", line)
		}
	}
	if len(sessions) != 2 {
		t.Errorf("sessions by server: %v", sessions)
	}
}

func TestStickyCookieHoldsFailsOverAndIsHidden(t *testing.T) {
	t.Parallel()
	backends := map[string]*lbtest.Backend{"a": lbtest.Named(t, "a"), "b": lbtest.Named(t, "b")}
	lb := frontBackend(lbtest.New(t), backends["a"].Addr+`", "`+backends["b"].Addr, "", "cookie = true\nbreaker.outliers = false")
	first := lb.Get("/")
	home := backends[first.Body]
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	if strings.Contains(cookie, "127.0") || first.Header.Get("Cache-Control") != "private" {
		t.Errorf("the first response has %v", first.Header)
	}
	for range 4 {
		if reply := lb.Get("/", "Cookie: x=1; "+cookie+"; y=2"); reply.Body != first.Body || reply.Header.Get("Set-Cookie") != "" {
			t.Errorf("got %s with %v", reply.Body, reply.Header)
		}
	}
	if seen := home.Requests()[1].Header.Get("Cookie"); seen != "x=1; y=2" {
		t.Errorf("the backend saw the cookies %q", seen)
	}
	home.Stop()
	if reply := lb.Get("/", "Cookie: "+cookie); reply.Status != http.StatusOK || reply.Body == first.Body || reply.Header.Get("Set-Cookie") == "" {
		t.Errorf("after its backend went: %d %s %v", reply.Status, reply.Body, reply.Header)
	}
}

func TestStickyPrefixOnTheApplicationsCookie(t *testing.T) {
	t.Parallel()
	backend := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=42; Path=/")
		io.WriteString(w, r.Header.Get("Cookie"))
	})
	lb := frontBackend(lbtest.New(t), backend.Addr, "", `cookie = { name = "session", mode = "prefix" }`)
	cookie, rest, _ := strings.Cut(lb.Get("/").Header.Get("Set-Cookie"), ";")
	if !strings.HasSuffix(cookie, "~42") || rest != " Path=/" {
		t.Fatalf("Set-Cookie is %q;%q", cookie, rest)
	}
	if seen := lb.Get("/", "Cookie: a=b; "+cookie).Body; seen != "a=b; session=42" {
		t.Errorf("the backend saw %q", seen)
	}
}
