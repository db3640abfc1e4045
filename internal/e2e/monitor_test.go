package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func TestMonitorLivenessHealsButReadinessDoesNot(t *testing.T) {
	t.Parallel()
	lbtest.Need(t, "sh")
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	lb := startChecked(t, quickCheck+`
[pool.web.liveness]
path = "/live"
interval = "50ms"
heal = { command = ["sh", "-c", "echo $LB_POOL $LB_PORT $LB_ATTEMPT >> healed"], backoff = "10ms", attempts = 2 }`, a.Addr, b.Addr)
	b.Health.Store(http.StatusServiceUnavailable)
	lb.awaitBackend(b.Addr, status.Down, "503")
	a.Status.Store(http.StatusInternalServerError)
	lb.awaitMonitor("liveness", a.Addr, status.Down, "given up")
	lb.MustCLI("reload")
	lb.AwaitState(status.Up, a.Addr)
	healed, _ := os.ReadFile(filepath.Join(lb.Dir, "healed"))
	if want := fmt.Sprintf("web %[1]s 1\nweb %[1]s 2\n", lbtest.Port(a.Addr)); string(healed) != want {
		t.Errorf("healed %q, want %q", healed, want)
	}
	lb.says("status", "liveness "+a.Addr+" down")
	lb.says("why "+a.Addr, "healing attempt 2 of 2")
	lb.says("/metrics", `lb_monitor_heals_total{kind="liveness",monitor="liveness",pool="web"} 2`)
}

func TestMonitorHealingHoldsOffInASharedOutage(t *testing.T) {
	t.Parallel()
	hook, a, b := lbtest.Named(t, "hook"), lbtest.FreeAddr(t), lbtest.FreeAddr(t)
	lb := startChecked(t, "liveness = { interval = '50ms', fall = 1, heal.webhook = 'http://"+hook.Addr+"/' }", a, b)
	lb.awaitMonitor("liveness", a, status.Down, "something that they share")
	lb.awaitMonitor("liveness", b, status.Down, "something that they share")
	if n := len(hook.Requests()); n > 0 {
		t.Errorf("%d were healed", n)
	}
}

func TestMonitorWatchAlertsAndHealsByWebhook(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	posts := make(chan map[string]any, 100)
	hook := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		var post map[string]any
		_ = json.NewDecoder(r.Body).Decode(&post)
		if r.URL.Path == "/s3cret" && (tries.Add(1) == 1 || r.Header.Get("X-Key") != "k") {
			w.WriteHeader(http.StatusBadGateway)
		} else if post["monitor"] == "mailer" || post["name"] == "mailer" {
			posts <- post
		}
	})
	a, mailer := lbtest.Named(t, "a"), lbtest.Named(t, "mailer")
	lb := startChecked(t, fmt.Sprintf(`
[watch.mailer]
address = %q
check = { interval = "50ms" }
heal = { webhook = "http://%s/heal" }
[[webhook]]
url = "http://%[2]s/s3cret"
headers = { X-Key = "k" }`, mailer.Addr, hook.Addr), a.Addr)
	await := func(key, value string) {
		t.Helper()
		lb.Await("a post with "+value, func() bool { return len(posts) > 0 && (<-posts)[key] == value })
	}
	await("text", "watch mailer is up")
	mailer.Stop()
	await("reason", "connection refused")
	mailer.Start()
	await("text", "watch mailer is up again")
	if m := lb.awaitMonitor("mailer", "", status.Up, ""); m.Heals != 1 {
		t.Errorf("%+v", m)
	}
	if strings.Contains(lb.Log()+lbtest.Get(t, lb.AdminURL("/api/status")).Body, "s3cret") {
		t.Error("the webhook's URL is shown")
	}
}

func TestMonitorAgent(t *testing.T) {
	t.Parallel()
	var line atomic.Value
	line.Store("up 50%\n")
	agent := talker(t, func(conn net.Conn) {
		if _, err := io.ReadFull(conn, make([]byte, len("hi"))); err == nil {
			_, _ = io.WriteString(conn, line.Load().(string))
		}
	})
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	text := "[[listener]]\naddress = '{{listen}}'\npool = 'web'\n[pool.web]\n" + inTurn + "backends = ['" + a.Addr + "', { address = '" + b.Addr + "', weight = 4%s }]"
	lb := checkedLB{lbtest.Start(t, fmt.Sprintf(text, ", agent = { interval = '20ms', send = 'hi', port = "+lbtest.Port(agent)+" }")), t}
	lb.AwaitState(status.Up, a.Addr, b.Addr)
	lb.Await("half the weight", func() bool { return lb.Backend(b.Addr).Weight == 2 })

	line.Store("down #disk full\r")
	lb.awaitBackend(b.Addr, status.Down, "disk full")
	line.Store("up") // no line: it is not finished
	lb.awaitMonitor("agent", b.Addr, status.Down, "silent")
	lb.MustCLI("reload")
	lb.servedBy("a")
	lb.says("why "+b.Addr, "its agent has to say up")

	line.Store("up drain\n")
	lb.awaitBackend(b.Addr, status.Drained, "its agent says drain")
	lb.servedBy("a")
	line.Store("ready\n")
	lb.AwaitState(status.Up, b.Addr)
	lb.servedBy("a", "b")

	line.Store("maint\n")
	lb.awaitBackend(b.Addr, status.Down, "maint")
	lb.Write("lb.toml", fmt.Sprintf(text, ""))
	lb.MustCLI("reload")
	if got := lb.Backend(b.Addr); got.State != status.Up || got.Weight != 4 {
		t.Errorf("the word of an agent that is gone still holds: %+v", got)
	}
}

func TestMonitorHeartbeats(t *testing.T) {
	t.Parallel()
	a := lbtest.Named(t, "a")
	lb := startChecked(t, `heartbeat = { deadline = "500ms", token = "pool-token" }
[watch.backup]
heartbeat = { deadline = "500ms", token = "job-token" }
[health]
address = "{{health}}"`, a.Addr)
	beat := func(name, token string, want int) {
		t.Helper()
		if reply := lbtest.Do(t, http.MethodPost, "http://"+lb.Addr("health")+"/heartbeat/"+name, "", "Authorization: Bearer "+token); reply.Status != want {
			t.Fatalf("%s with %s: %+v", name, token, reply)
		}
	}
	lb.awaitBackend(a.Addr, status.Down, "no heartbeat")
	lb.awaitMonitor("backup", "", status.Down, "no heartbeat")
	beat("backup", "pool-token", http.StatusUnauthorized)
	beat("web/"+a.Addr, "job-token", http.StatusUnauthorized)
	beat("web/other:1", "pool-token", http.StatusNotFound)
	if reply := lbtest.Do(t, http.MethodPost, lb.AdminURL("/api/reload"), "", "Authorization: Bearer job-token"); reply.Status != http.StatusUnauthorized {
		t.Errorf("a heartbeat's token opens the API: %+v", reply)
	}
	lb.MustCLI("reload")
	lb.says("why "+a.Addr, "it has to send a heartbeat")
	lb.says("why backup", "heartbeat backup has been down")
	lb.says("/metrics", `lb_monitor_down{kind="heartbeat",monitor="backup",pool=""} 1`)
	lb.Await("both to return", func() bool {
		beat("backup", "job-token", http.StatusNoContent)
		beat("web/"+a.Addr, "pool-token", http.StatusNoContent)
		return lb.Get("/").Body == "a" && strings.Contains(lb.Log(), "heartbeat backup is up again")
	})
}
