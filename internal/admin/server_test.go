package admin

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"lb/config"
	"lb/internal/fleet"
	"lb/internal/lbtest"
	"lb/internal/status"
)

type idleProcess struct{}

func (idleProcess) Status() status.Status { return status.Status{} }
func (idleProcess) Reload() error         { return nil }
func (idleProcess) Unready() string       { return "" }

// newServer has a runtime directory of its own, and a page that panics.
func newServer(t *testing.T) *Server {
	t.Setenv("LB_RUNTIME_DIR", t.TempDir())
	s := New(Options{Log: zerolog.Nop(), Process: idleProcess{}, Fleet: fleet.New(zerolog.Nop()), Dashboard: func(ctx *fasthttp.RequestCtx) {
		if string(ctx.Path()) == "/panic" {
			panic("a bug")
		}
	}})
	t.Cleanup(s.Fleet.Close)
	t.Cleanup(s.Close)
	return s
}

func prepare(t *testing.T, s *Server, admin config.Admin, healthAddress string) *Change {
	t.Helper()
	cfg := config.Defaults[config.Config]()
	cfg.Admin, cfg.Health.Address = admin, healthAddress
	change, err := s.Prepare(&cfg)
	if err != nil {
		t.Fatal(err)
	}
	return change
}

type exchange struct {
	want    int
	request string // method, path and an optional body
	headers []string
}

func expect(t *testing.T, address string, exchanges ...exchange) {
	t.Helper()
	for _, e := range exchanges {
		parts := strings.SplitN(e.request+" ", " ", 3)
		if got := lbtest.Do(t, parts[0], "http://"+address+parts[1], strings.TrimSpace(parts[2]), e.headers...); got.Status != e.want {
			t.Errorf("%s at %s with %q: got %d %s, want %d", e.request, address, e.headers, got.Status, got.Body, e.want)
		}
	}
}

func TestOnLoopbackReadingIsOpenButNotToOtherSites(t *testing.T) {
	s, address := newServer(t), lbtest.FreeAddr(t)
	prepare(t, s, config.Admin{Address: address}, "").Commit()
	token := "Authorization: Bearer " + s.token
	expect(t, address, []exchange{
		{200, "GET /api/status", nil},
		{200, "GET /metrics", []string{"Host: LOCALHOST:9"}},
		{200, "GET /", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}},
		{200, "POST /api/reload", []string{token, "Origin: http://" + address}},
		{200, "GET /health", []string{"Host: other.test", "Origin: http://other.test"}},
		{401, "POST /api/reload", nil},
		{401, "POST /api/reload", []string{"Authorization: Bearer "}},
		{401, "POST /api/reload", []string{token + "x"}},
		{403, "GET /api/status", []string{"Host: other.test"}},
		{403, "GET /", []string{"Host: localhost.other.test"}},
		{403, "GET /metrics", []string{"Origin: null"}},
		{403, "GET /api/status", []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: script"}},
		{403, "POST /api/reload", []string{token, "Origin: http://127.0.0.1:3000"}},
		{405, "GET /api/reload", nil},
		{404, "POST /api/demo/crash", []string{token}},
		{404, `POST /api/drain {"backend":"nobody"}`, []string{token}},
		{400, `POST /api/drain {"bakend":"a"}`, []string{token}},
		{400, `POST /api/weight {"backend":"a"}`, []string{token}},
		{500, "GET /panic", nil},
	}...)
	if body := lbtest.Get(t, "http://"+address+"/api/instance").Body; strings.Contains(body, s.token) {
		t.Errorf("an open endpoint gives the token away: %s", body)
	}
}

func TestOffLoopbackAllButHealthNeedsTheConfiguredToken(t *testing.T) {
	s, address := newServer(t), lbtest.FreeAddr(t)
	cfg := config.Defaults[config.Config]()
	cfg.Admin.Address = ":" + lbtest.Port(address)
	if _, err := s.Prepare(&cfg); err == nil || !strings.Contains(err.Error(), "needs a token") {
		t.Fatalf("without a token: %v", err)
	}
	prepare(t, s, config.Admin{Address: cfg.Admin.Address, Token: "sesame"}, "").Commit()
	expect(t, address, []exchange{
		{200, "GET /health?ready", nil},
		{401, "GET /", nil},
		{401, "GET /metrics", nil},
		{401, "GET /api/status", nil},
		{200, "GET /metrics", []string{"Authorization: bearer sesame", "Host: lb.test"}},
		{200, "GET /", []string{"Authorization: Basic eDpzZXNhbWU="}},
		{403, "POST /api/reload", []string{"Authorization: Basic eDpzZXNhbWU=", "Origin: http://other.test"}},
	}...)
	saved, err := os.ReadFile(s.instanceFile)
	if info, _ := os.Stat(s.instanceFile); err != nil || strings.Contains(string(saved), "sesame") || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("instance file: %s, %v, %v", saved, info, err)
	}
}

func TestHealthOnEveryInterfaceSharesItsPortWithAdmin(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("127.0.0.2 is not a loopback address here")
	}
	s, address := newServer(t), lbtest.FreeAddr(t)
	admin, everywhere, elsewhere := config.Admin{Address: address}, "0.0.0.0:"+lbtest.Port(address), "127.0.0.2:"+lbtest.Port(address)
	prepare(t, s, admin, "").Commit()
	prepare(t, s, admin, everywhere).Abort()
	expect(t, address, exchange{200, "GET /api/status", nil})
	if lbtest.Accepts(elsewhere) {
		t.Error("an aborted change left its address open")
	}

	prepare(t, s, admin, everywhere).Commit()
	expect(t, address, exchange{200, "GET /api/status", nil}, exchange{200, "GET /health", nil})
	expect(t, elsewhere, exchange{200, "GET /health", nil}, exchange{404, "GET /api/status", []string{"Host: localhost"}}, exchange{404, "GET /metrics", nil})

	prepare(t, s, admin, "").Commit()
	expect(t, address, exchange{200, "GET /api/status", nil})
}

func TestOnlyTheDefaultAddressMayBeTaken(t *testing.T) {
	s, address := newServer(t), lbtest.FreeAddr(t)
	lbtest.Listen(t, address)
	cfg := config.Defaults[config.Config]()
	cfg.Admin.Address = address
	if _, err := s.Prepare(&cfg); err == nil {
		t.Fatal("a configured address that is taken was accepted")
	}
	s.defaultAddress = address
	prepare(t, s, cfg.Admin, "").Commit()
	moved := s.Instance()
	prepare(t, s, cfg.Admin, "").Commit()
	if found, err := Find(t.Context(), ""); err != nil || found != moved || found.Address == address {
		t.Errorf("found %+v, %v; want %+v", found, err, moved)
	}
}

func TestFilesOfDeadInstancesAreForgotten(t *testing.T) {
	s := newServer(t)
	prepare(t, s, config.Admin{Address: lbtest.FreeAddr(t)}, "").Commit()
	stranger := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) })
	for _, address := range []string{lbtest.FreeAddr(t), stranger.Addr, lbtest.Named(t, "not JSON").Addr} {
		if _, err := (Instance{PID: 1, Address: address}).write(); err != nil {
			t.Fatal(err)
		}
	}
	if found, err := Find(t.Context(), ""); err != nil || found != s.Instance() || len(savedInstances()) != 1 {
		t.Errorf("found %+v, %v among %v", found, err, savedInstances())
	}
}

func TestTheDefaultPortGivesWayToListenersAndBackends(t *testing.T) {
	address := lbtest.FreeAddr(t)
	for name, use := range map[string]func(*config.Config){
		"listener": func(cfg *config.Config) { cfg.Listeners = []config.Listener{{Address: address}} },
		"backend": func(cfg *config.Config) {
			cfg.Pools = map[string]*config.Pool{"web": {Backends: []config.Backend{{Address: "localhost:" + lbtest.Port(address)}}}}
		},
	} {
		s, cfg := newServer(t), config.Defaults[config.Config]()
		s.defaultAddress, cfg.Admin.Address = address, address
		prepare(t, s, cfg.Admin, "").Commit()
		use(&cfg)
		change, err := s.Prepare(&cfg)
		if err != nil || lbtest.Accepts(address) {
			t.Fatalf("the port is not free for a %s: %v", name, err)
		}
		change.Commit()
		expect(t, s.Instance().Address, exchange{200, "GET /api/status", nil})
	}
}

func TestAUserWithNoHomeIsFoundThroughAPrivateTemporaryDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("every user has a home")
	}
	s := newServer(t)
	for name, value := range map[string]string{"LB_RUNTIME_DIR": "", "HOME": "", "XDG_CACHE_HOME": "", "TMPDIR": t.TempDir()} {
		t.Setenv(name, value)
	}
	prepare(t, s, config.Admin{Address: lbtest.FreeAddr(t)}, "").Commit()
	t.Setenv("HOME", t.TempDir())
	if found, err := Find(t.Context(), ""); err != nil || found != s.Instance() {
		t.Errorf("found %+v, %v", found, err)
	}
	if err := os.Chmod(filepath.Dir(s.instanceFile), 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := Find(t.Context(), ""); !errors.Is(err, ErrNotRunning) {
		t.Errorf("a directory that others can write to was believed: %v", err)
	}
}

func TestHealthIsFoundAtTheFallbackWhenLBLeftNoFile(t *testing.T) {
	s, address := newServer(t), lbtest.FreeAddr(t)
	for _, c := range []struct {
		address, want string
		health        config.Health
	}{
		{address, "http://" + address + "/up", config.Health{Enabled: true, Path: "/up"}},
		{address, "turned off", config.Health{}},
		{":" + lbtest.Port(address), "http://" + address + "/health", config.Health{Enabled: true, Path: "/health"}}, // the API needs the token
	} {
		change, err := s.Prepare(&config.Config{Admin: config.Admin{Address: c.address, Token: "sesame"}, Health: c.health})
		if err != nil {
			t.Fatal(err)
		}
		change.Commit()
		s.withdraw()
		if url, err := FindHealth(t.Context(), "", address); !strings.Contains(fmt.Sprint(url, " ", err), c.want) {
			t.Errorf("got %q, %v; want %s", url, err, c.want)
		}
	}
}
