package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

// loginSite has a login form, unless it is broken; either way it answers 200.
func loginSite(t *testing.T, name string) (address string, broken *atomic.Bool) {
	broken = new(atomic.Bool)
	return lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, err := r.Cookie("session"); {
		case r.URL.Path == "/account":
			fmt.Fprintf(w, `{"signed_in": %v}`, err == nil)
		case r.URL.Path == "/login" && r.Method == http.MethodPost && r.PostFormValue("user") == "probe":
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
			http.Redirect(w, r, "/account", http.StatusSeeOther)
		case r.URL.Path == "/login" && !broken.Load():
			_, _ = io.WriteString(w, `<form id="login"><input name="user"></form>`)
		default:
			_, _ = io.WriteString(w, name)
		}
	}).Addr, broken
}

const loginVisit = `
[synthetic.login]
interval = "50ms"
%s
[[synthetic.login.steps]]
path = "/login"
expect = { selector = "form#login input[name=user]" }
[[synthetic.login.steps]]
path = "/login"
method = "POST"
headers = { Content-Type = "application/x-www-form-urlencoded" }
body = "user=probe"
expect = { json = "signed_in", equals = true }
`

func TestSyntheticThroughLBAlerts(t *testing.T) {
	t.Parallel()
	a, broken := loginSite(t, "a")
	lb := startChecked(t, fmt.Sprintf(loginVisit, "url = 'http://{{listen}}'"), a)
	lb.awaitMonitor("login", "", status.Up, "")
	broken.Store(true)
	lb.awaitMonitor("login", "", status.Down, "step 1, GET /login: HTTP 200, but element form#login input[name=user] is missing")
	lb.WaitLog("synthetic login is down")
	lb.servedBy("a")
}

func TestSyntheticEjects(t *testing.T) {
	t.Parallel()
	a, _ := loginSite(t, "a")
	b, broken := loginSite(t, "b")
	broken.Store(true)
	lb := startChecked(t, fmt.Sprintf(loginVisit, "pool = 'web'\non_failure = 'eject'"), a, b)
	lb.awaitBackend(b, status.Down, "synthetic login fails")
	lb.MustCLI("reload")
	lb.servedBy("a")
	lb.says("why "+b, "the synthetic login has to pass")
	broken.Store(false)
	lb.AwaitState(status.Up, b)
	lb.servedBy("a", "b")
}

func TestSyntheticGatesARollout(t *testing.T) {
	t.Parallel()
	old, oldBroken := loginSite(t, "old")
	release, releaseBroken := loginSite(t, "new")
	oldBroken.Store(true)
	releaseBroken.Store(true)
	lb := startChecked(t, "rollout = { backends = ['"+release+"'], steps = [100] }"+fmt.Sprintf(loginVisit, "pool = 'web'\non_failure = 'gate'"), old)
	awaitRollout := func(phase status.Phase, reason string) {
		t.Helper()
		lb.Await(reason, func() bool {
			r := lb.Status().Pools[0].Rollout
			return r.Phase == phase && strings.Contains(r.Reason, reason)
		})
	}
	// While the old side fails too, the release is not to blame.
	awaitRollout(status.Waiting, "synthetic login on "+release+" fails")
	lb.servedBy("old")
	oldBroken.Store(false)
	awaitRollout(status.RolledBack, "is missing")
	lb.servedBy("old")

	good, _ := loginSite(t, "good")
	lb.Write("lb.toml", checkedConfig("rollout = { backends = ['"+good+"'], steps = [100] }"+fmt.Sprintf(loginVisit, "pool = 'web'\non_failure = 'gate'"), old))
	lb.MustCLI("reload")
	lb.Await("a good release to get traffic", func() bool { return lb.Get("/").Body == "good" })
}
