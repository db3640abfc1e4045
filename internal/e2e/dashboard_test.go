package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func button(label string) string { return fmt.Sprintf("#pools [aria-label=%q]", label) }

func TestDashboardShowsAndChangesARealLB(t *testing.T) {
	t.Parallel()
	const markup = "<img src=x onerror=window.broken=1>"
	good := lbtest.Named(t, "good")
	bad := lbtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 503 %s\r\nContent-Length: %d\r\n\r\n%[1]s", markup, len(markup))
	})
	lb := lbtest.Start(t, fmt.Sprintf(`
[[listener]]
address = "{{listen}}"
pool = "web"
[pool.web]
backends = [%q]
[pool.broken]
backends = [%q]
check = { path = "/ready", interval = "50ms" }
[admin]
token = "open-sesame"`, good.Addr, bad.Addr))
	browser := lbtest.StartBrowser(t)
	browser.Do(chromedp.Navigate(lb.AdminURL("/")))

	browser.Until(fmt.Sprintf("document.querySelector('#pools').innerText.includes(%q)", markup))
	browser.Click("tr.bad .address")
	browser.Until(fmt.Sprintf("document.querySelector('#story[open]')?.innerText.includes(%q)", markup))
	if got := browser.Eval("[window.broken, document.images.length]"); got != ",0" {
		t.Errorf("a backend's text became markup: %s", got)
	}

	browser.Do(chromedp.KeyEvent(kb.Escape))
	browser.Click(button("Drain " + good.Addr))
	browser.Until("document.querySelector('#unlock').open")
	if state := lb.Backend(good.Addr).State; state != status.Up {
		t.Fatalf("without the token it became %s", state)
	}
	browser.Do(chromedp.KeyEvent("open-sesame" + kb.Enter))
	lb.AwaitState(status.Drained, good.Addr)
	browser.Click(button("Enable " + good.Addr))
	lb.AwaitState(status.Up, good.Addr)

	if reply := lbtest.Do(t, "POST", lb.AdminURL("/api/demo/crash"), "{}", "Authorization: Bearer open-sesame"); reply.Status != 404 {
		t.Errorf("outside the demo: %+v", reply)
	}
	lb.Stop()
	browser.Until("document.title.startsWith('Not connected')")
}

func TestDemoEndsByItselfAndLeavesTakenPortsAlone(t *testing.T) {
	t.Parallel()
	squatter := lbtest.Named(t, "squatter")
	out := lbtest.New(t).MustCLI("demo", "--for", "1s", "--listen", squatter.Addr, "--admin", squatter.Addr)
	if !regexp.MustCompile(`(?s)Dashboard  http://127.*Users sent [1-9]`).MatchString(out) || strings.Contains(out, "token") || len(squatter.Requests()) > 0 {
		t.Errorf("%d requests went astray; the demo said:\n%s", len(squatter.Requests()), out)
	}
}

func TestDemoHidesACrash(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t).Launch("demo", "--listen", "{{listen}}", "--admin", "{{admin}}")
	for _, news := range []string{"bravo crashes", "bravo is down", "bravo starts again", "bravo is up"} {
		lb.WaitLog(news)
	}
	if code := lb.Stop(); code != 0 || !regexp.MustCompile(`Users sent [1-9]\d* requests: 0 failed`).MatchString(lb.Log()) {
		t.Errorf("exit %d:\n%s", code, lb.Log())
	}
}

func TestDemoButtonsBreakABackend(t *testing.T) {
	t.Parallel()
	browser := lbtest.StartBrowser(t)
	lb := lbtest.New(t).Launch("demo", "--listen", "{{listen}}", "--admin", "{{admin}}")
	lb.WaitLog("Dashboard")
	alpha := lb.Status().Pools[0].Backends[0].Address
	browser.Do(chromedp.Navigate(savedInstance(t, lb).DashboardURL()))
	browser.Click(button("Crash " + alpha))
	lb.WaitLog("alpha crashes")
	browser.Until("document.querySelector('tbody tr').matches('.bad')")
}
