package e2e

import (
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func startHAProxyFile(t *testing.T, text string) *lbtest.LB {
	t.Helper()
	lb := lbtest.New(t)
	lb.Write("haproxy.cfg", text)
	return lb.Start("-f", "haproxy.cfg")
}

// HAProxy itself no longer loads these, so there is nothing to compare with.
func TestRemovedHAProxyKeywords(t *testing.T) {
	t.Parallel()
	backend := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("X-Powered-By", "x")
	})
	lb := startHAProxyFile(t, `
global
	nbproc 2
listen site {{listen}}
	mode http
	clitimeout 50000
	reqadd X-Forwarded-Proto:\ http
	reqrep ^([^\ :]*)\ /static/(.*) \1\ /\2
	reqirep ^host:\ www\.(.*) Host:\ \1
	reqidel ^X-Forwarded-For:.*
	rspidel ^X-Powered
	rspirep ^(Set-Cookie:.*) \1;\ Secure
	rspadd X-Frame-Options:\ DENY
	server a `+backend.Addr)
	lb.WaitLog("haproxy.cfg:3: differs: nbproc")
	reply := lb.Get("/static/a%20b.css?v=1", "Host: www.example.test", "X-Forwarded-For: 192.0.2.1")
	got := backend.Requests()[0]
	if got.RequestURI != "/a%20b.css?v=1" || got.Host != "example.test" || got.Header.Get("X-Forwarded-For") != "" || got.Header.Get("X-Forwarded-Proto") != "http" {
		t.Errorf("the backend got %s for %s with %v", got.RequestURI, got.Host, got.Header)
	}
	if want := "Set-Cookie: a=1; Secure\nSet-Cookie: b=2; Secure\nX-Frame-Options: DENY\n"; describeHeader(reply.Header, "Date") != want {
		t.Errorf("the client got %v", reply.Header)
	}
}

func TestHAProxyLogFormatsReachSyslog(t *testing.T) {
	t.Parallel()
	syslog, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer syslog.Close()
	backend := lbtest.Named(t, "a").Addr
	lb := startHAProxyFile(t, "global\n log "+syslog.LocalAddr().String()+" local2\ndefaults\n log global\n option httplog\n"+
		"frontend site\n mode http\n bind {{listen}}\n capture request header Host len 4\n default_backend web\nbackend web\n mode http\n server a "+backend+
		"\nlisten raw\n bind {{raw}}\n server b "+backend)
	await := func(pattern string) {
		t.Helper()
		_ = syslog.SetReadDeadline(time.Now().Add(lbtest.Patience))
		var seen []string
		for datagram := make([]byte, 4096); ; {
			n, err := syslog.Read(datagram)
			if err != nil {
				t.Fatalf("no line matches %s among %q", pattern, seen)
			}
			if seen = append(seen, string(datagram[:n])); regexp.MustCompile(pattern).Match(datagram[:n]) {
				return
			}
		}
	}
	const start = `^<150>.* 127\.0\.0\.1:\d+ \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d\.\d{3}\] `
	lb.Get("/x?y", "Host: example.test")
	await(start + `site web/a (\d+/){4}\d+ 200 \d+ - - ---- (\d+/){4}0 0/0 \{exam\} "GET /x\?y HTTP/1\.1"`)
	lbtest.Get(t, "http://"+lb.Addr("raw"))
	await(start + `raw raw/b \d+/\d+/\d+ \d+ \S\S (\d+/){4}0 0/0`)
}

func TestStatsPageIsTheReducedDashboard(t *testing.T) {
	t.Parallel()
	backend := lbtest.Named(t, "a").Addr
	lb := startHAProxyFile(t, "listen site\n mode http\n bind {{listen}}\n stats auth ann:one\n stats admin if { hdr(boss) yes }\n"+
		" http-request use-service prometheus-exporter if { path /metrics }\n server a "+backend)
	const page, password = "/haproxy?stats", "Authorization: Basic YW5uOm9uZQ=="
	if got := lb.Get(page, "Accept: application/json"); got.Status != http.StatusUnauthorized {
		t.Errorf("without a password: %+v", got)
	}
	if got := lb.Get(page, password); !strings.HasPrefix(got.Header.Get("Content-Type"), "text/html") {
		t.Errorf("the page: %d %v", got.Status, got.Header)
	}
	if got := lb.Get(page, password, "Accept: application/json").Body; !strings.Contains(got, `"name":"a"`) || strings.Contains(got, backend) || strings.Contains(got, "builtin") {
		t.Errorf("the facts: %s", got)
	}
	if got := lb.Get("/metrics").Body; !strings.Contains(got, "lb_requests_total") {
		t.Errorf("the metrics: %.200s", got)
	}
	drain := func(headers ...string) int {
		return lbtest.Do(t, http.MethodPost, lb.URL(page), `{"action":"drain","pool":"site","backend":"a"}`, append(headers, password)...).Status
	}
	if drain() != http.StatusForbidden || drain("Boss: yes", "Origin: http://other.test") != http.StatusForbidden || lb.Backend(backend).State != status.Up {
		t.Error("a visitor who is no admin, or another site's page, drained the backend")
	}
	if drain("Boss: yes") != http.StatusOK || lb.Backend(backend).State != status.Drained {
		t.Error("the admin could not drain the backend")
	}
}

func TestStatsSocketRetiresAServer(t *testing.T) {
	t.Parallel()
	arrived := make(chan bool)
	stuck := lbtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) { arrived <- true; <-r.Context().Done() })
	lb := lbtest.Start(t, "stats_socket = [{ address = 'unix:admin', level = 'admin' }]\n[[listener]]\naddress = '{{listen}}'\npool = 'web'\n"+
		"[pool.web]\nbackends = [{ address = '"+stuck.Addr+"', name = 'a' }]\n")
	go lbtest.Try(lbtest.NewRequest(t, http.MethodPost, lb.URL("/"), "write"))
	<-arrived
	for _, step := range [][2]string{
		{"show sess", "be=web srv=a"},
		{"show servers state web", " web 1 a 127.0.0.1 2 0 1 1 "},
		{"show stat web 4 -1", "\nweb,a,0,,1,1,"},
		{"del server web/a", "Only servers in maintenance mode"},
		{"disable server web/a; wait 30 srv-removable web/a", "Wait delay expired."},
		{"del server web/a", "still has connections"},
		{"shutdown sessions server web/a; wait 20s srv-removable web/a; del server web/a", "Done.\n\nServer deleted."},
		{"get weight web/a", "No such server."},
		{"add server web/b 127.0.0.1:1 wieght 2", `did you mean "weight"`},
		{"user; clear counters", "Permission denied"},
		{"show everything", "Unknown command"},
	} {
		if got := askSocket(lb.Dir, "admin", step[0]); !strings.Contains(got, step[1]) {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
}

func TestComputedBackendNamesReachOnlyHAProxyBackends(t *testing.T) {
	t.Parallel()
	lb := startHAProxyFile(t, "frontend site\n mode http\n bind {{listen}}\n use_backend %[hdr(pool)]\n"+
		"listen inner\n mode http\n bind {{inner}}\n stats enable\n stats admin if TRUE\n"+
		"backend web\n mode http\n server a "+lbtest.Named(t, "a").Addr+"\nbackend database\n server b "+lbtest.Named(t, "b").Addr)
	for pool, want := range map[string]int{"web": 200, "inner-stats-admin": 503, "database": 503} {
		if got := lb.Get("/", "Pool: "+pool).Status; got != want {
			t.Errorf("%s: got %d, want %d", pool, got, want)
		}
	}
}

func TestRedisCheckTellsRedisFromOtherServers(t *testing.T) {
	t.Parallel()
	redis, other := lbtest.FreeAddr(t), lbtest.Named(t, "a").Addr
	cmd := exec.CommandContext(t.Context(), lbtest.Need(t, "redis-server"), "--bind", "127.0.0.1", "--port", lbtest.Port(redis), "--save", "")
	cmd.Dir = t.TempDir()
	lbtest.Spawn(t, cmd).WaitLog("Ready to accept")
	lb := startHAProxyFile(t, "listen redis\n bind {{listen}}\n option redis-check\n timeout check 1m\n default-server check inter 100\n server a "+redis+"\n server b "+other)
	lb.AwaitState(status.Down, other)
	lb.Await("Redis to pass", func() bool { return lb.Backend(redis).ProbesPassed > 0 })
}
