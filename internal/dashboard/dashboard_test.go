package dashboard_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"lb/internal/dashboard"
	"lb/internal/lbtest"
	"lb/internal/status"
)

func says(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }

func expect(t *testing.T, browser *lbtest.Browser, expression, want string) {
	t.Helper()
	if got := browser.Eval(expression); got != want {
		t.Errorf("%s = %s, want %s", expression, got, want)
	}
}

// The steps share one browser, since starting it takes most of the time.
func TestPage(t *testing.T) {
	browser, api := lbtest.StartBrowser(t), startAPI(t)
	console := chromedp.Console(browser.Context)
	browser.Do(chromedp.Navigate(api.url + "/mounted/here/#token=secret"))

	t.Log("it shows every part, with rates, under any prefix")
	browser.Until(`document.querySelector(".figures b")?.textContent === "100"`)
	expect(t, browser, `[...document.querySelectorAll(".figures :first-child > b")].map(b => b.textContent)`, "100,2%,7.5 ms")
	for _, text := range []string{
		"1 of 4 backends failing", "3 queued", "25% to the new side", "300 requests · 1% errors", "no such host",
		"healed 2 times", "7 shed · 31 rate-limited", "75% hits", "4 served stale", "reload was refused",
	} {
		expect(t, browser, says(text), "true")
	}
	expect(t, browser, says("Crash"), "false")
	expect(t, browser, `location.hash + sessionStorage.token`, "secret")

	t.Log("it works from the keyboard, and a refresh keeps the focus")
	browser.Do(chromedp.KeyEvent("/" + kb.Backspace + "down" + kb.Tab)) // unlike a person, chromedp types even a cancelled key
	expect(t, browser, `document.querySelectorAll("tbody tr").length`, "1")
	api.change(func(s *status.Status) { s.Pools[0].Queued = 4 })
	browser.Until(says("4 queued"))
	browser.Do(chromedp.KeyEvent(kb.Enter))
	browser.Until(`document.querySelector("#story[open] h2")?.textContent === "10.0.0.2:80"`)

	t.Log("a backend's text stays text")
	expect(t, browser, fmt.Sprintf("document.body.innerText.split(%q).length - 1", markup), "11")
	expect(t, browser, `[window.broken, document.images.length, document.scripts.length]`, ",0,1")
	browser.Do(chromedp.KeyEvent(kb.Escape))
	browser.Until(`document.activeElement.textContent === "10.0.0.2:80" && !document.querySelector("dialog[open]")`)

	t.Log("it has a dark theme, and fits a phone")
	const background = `getComputedStyle(document.body).backgroundColor`
	expect(t, browser, background, "rgb(245, 246, 249)")
	browser.Click("#theme")
	browser.Do(chromedp.EmulateViewport(360, 740))
	expect(t, browser, background, "rgb(13, 15, 20)")
	expect(t, browser, `[...document.querySelectorAll("main, main button")].filter(e => e.getBoundingClientRect().right > 360).length`, "0")

	t.Log("among 1,000 backends the failing one comes first")
	api.change(func(s *status.Status) {
		s.Pools[0].Backends = make([]status.Backend, 1000)
		for i := range s.Pools[0].Backends {
			s.Pools[0].Backends[i] = status.Backend{Address: fmt.Sprintf("host%d:80", i), State: status.Up}
		}
		s.Pools[0].Backends[876].State = status.Ejected
	})
	browser.Do(chromedp.Navigate(api.url + "/"))
	browser.Until(says("15 of 1,000"))
	expect(t, browser, `document.querySelector(".address").textContent`, "host876:80")
	browser.Click(".more button")
	browser.Until(says("30 of 1,000"))

	t.Log("the read-only form has no way to change anything")
	api.change(func(s *status.Status) { *s = everything() })
	browser.Do(chromedp.Navigate(strings.Replace(api.url, "//", "//user:password@", 1) + "/haproxy?stats"))
	browser.Until(says("app2"))
	expect(t, browser, `document.querySelectorAll("main button").length`, "0")

	t.Log("the reduced form with buttons posts to its own URL")
	browser.Do(chromedp.Navigate(api.url + "/admin?stats"))
	browser.Click(`[aria-label="Enable app3"]`)
	browser.Until(says(`/admin?stats got {"action":"enable","pool":"web","backend":"app3"}`))

	browser.Eval(`console.log("end")`)
	for message, err := range console {
		if err != nil || message.Text == "end" {
			break
		}
		t.Errorf("on the console: %s", message)
	}
}

func TestReduceHidesAddressesQuotesAndOtherScopes(t *testing.T) {
	all := everything()
	all.Pools[0].Backends[2].Name = "app1"
	reduced, _ := json.Marshal(dashboard.Reduce(all, func(name string) bool { return name != "api" }))
	for text, want := range map[string]bool{
		`"app1 #2"`: true, "public": true, "+++++---": true,
		"10.0.0.": false, "window.broken": false, "lb.toml": false, "v1.0.0": false, `"api"`: false,
	} {
		if strings.Contains(string(reduced), text) != want {
			t.Errorf("has %s: %v, want %v", text, !want, want)
		}
	}
	if all.Pools[0].Backends[0].Address != "10.0.0.1:80" {
		t.Error("Reduce changed its input")
	}
}
