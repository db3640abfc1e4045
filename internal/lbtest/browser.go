package lbtest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// Browser is one tab of a headless Chromium. Its methods end the test on any error.
type Browser struct {
	// Context is the tab, for the chromedp calls that have no method here.
	Context context.Context
	t       testing.TB
}

// StartBrowser starts a Chromium that reaches only loopback, and stops it when the test ends.
func StartBrowser(t testing.TB, extra ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(Need(t, "chromium")),
		chromedp.NoSandbox, // the sandbox cannot start as root, or in most containers
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.WindowSize(1400, 900),
		chromedp.StartTimeout(3*Patience),
		chromedp.Env("TMPDIR="+shortTempDir(t)), // a killed Chromium leaves files there
	)
	ctx, cancel := context.WithTimeout(context.Background(), 6*Patience)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, append(options, extra...)...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	browser := &Browser{Context: ctx, t: t}
	browser.Do() // the first call starts the process
	return browser
}

// Do runs chromedp actions.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.Context, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression as text. It waits for a promise.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	action := chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise)
	value, err := chromedp.Run(b.Context, action)
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Until waits for a JavaScript expression to be truthy.
func (b *Browser) Until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(Patience); b.Eval("Boolean("+expression+")") != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page says:\n%s", expression, b.Eval("document.body.innerText"))
		}
	}
}

// Click presses an element once it is there and nothing covers it. It aims and presses
// in one step, since a mouse would miss whenever a refresh moved the element in between.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(target => {
		if (!target) return false;
		target.scrollIntoView({ block: "center", behavior: "instant" });
		const { x, y, width, height } = target.getBoundingClientRect();
		if (!target.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false;
		target.focus();
		target.click();
		return true;
	})(document.querySelector(%q))`, selector))
}
