package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lb/internal/admin"
	"lb/internal/lbtest"
	"lb/internal/status"
)

// operatedPool is a listener over a round-robin pool named web, whose table is left open for more keys.
func operatedPool(backends ...string) string {
	list, _ := json.Marshal(backends)
	return fmt.Sprintf(`
[[listener]]
address = "{{listen}}"
pool = "web"

[pool.web]
backends = %s
balance = "round-robin"
breaker.outliers = false
check = { path = "/health", interval = "50ms", timeout = "30s" }
`, list)
}

// answerCounts sends n requests and counts the bodies.
func answerCounts(lb *lbtest.LB, n int) string {
	counts := map[string]int{}
	for range n {
		counts[lb.Get("/").Body]++
	}
	return strings.TrimPrefix(fmt.Sprint(counts), "map")
}

func expectAnswers(t *testing.T, lb *lbtest.LB, n int, want string) {
	t.Helper()
	if got := answerCounts(lb, n); got != want {
		t.Fatalf("answers are %s, want %s", got, want)
	}
}

// expectWords ignores where the lines of the text were broken.
func expectWords(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

// savedInstance reads lb's token as the commands do.
func savedInstance(t *testing.T, lb *lbtest.LB) (instance admin.Instance) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(lb.Dir, "run", "instance-*"))
	text, err := os.ReadFile(strings.Join(files, ""))
	if err = errors.Join(err, json.Unmarshal(text, &instance)); err != nil {
		t.Fatal(err)
	}
	return instance
}

// holdingBackend answers /hold only once release is closed.
type holdingBackend struct {
	*lbtest.Backend
	release chan struct{}
}

func startHolding(t *testing.T) holdingBackend {
	release := make(chan struct{})
	return holdingBackend{lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		_, _ = io.WriteString(w, "held")
	}), release}
}

// hold returns once the backend has a new request, and yields its reply later.
func (b holdingBackend) hold(t *testing.T, lb *lbtest.LB) <-chan lbtest.Reply {
	t.Helper()
	before, reply := len(b.Requests()), make(chan lbtest.Reply, 1)
	request := lbtest.NewRequest(t, http.MethodPost, lb.URL("/hold"), "")
	go func() { reply <- lbtest.Try(request) }()
	lb.Await("the request to arrive", func() bool { return len(b.Requests()) > before })
	return reply
}

func TestRunWithoutAFile(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	b.Health.Store(http.StatusServiceUnavailable)
	lb := lbtest.New(t).Start("--listen", "{{listen}}", "--check", "/health", "http://"+a.Addr+"/", b.Addr)
	expectAnswers(t, lb, 4, "[a:4]")
	lb.AwaitState(status.Down, b.Addr)
	expectWords(t, lb.MustCLI("status"), "pool default", "1 of 2 eligible", b.Addr+" down", "HTTP 503")
	expectWords(t, lb.MustCLI("why", lbtest.Port(b.Addr)), "has been down for", "GET /health", "HTTP 503", "no requests", "2 probes in a row")
	lb.Await("the requests to be counted", func() bool { return lb.Metric("lb_requests_total", `code="2xx"`) == 4 })
	if got := lb.Metric("lb_pool_response_duration_seconds_count"); got != 4 {
		t.Errorf("the pool timed %v responses, want 4", got)
	}
	expectWords(t, lb.CLI("why", "default").Stderr, "default is a pool")
	lb.MustCLI("probe")
	if code := lb.CLI("probe", b.Addr+"/health").Code; code != 1 {
		t.Errorf("probing a 503: exit %d", code)
	}
}

func TestWhySaysThatFailOpenUsesADownBackend(t *testing.T) {
	t.Parallel()
	a := lbtest.Named(t, "a")
	lb := lbtest.Start(t, operatedPool(a.Addr)+"fail_open = true")
	a.Health.Store(http.StatusServiceUnavailable)
	lb.AwaitState(status.Down, a.Addr)
	expectAnswers(t, lb, 1, "[a:1]")
	expectWords(t, lb.MustCLI("why", a.Addr), "with fail_open lb tries")
}

func TestRetriesThatTheBudgetDeniesAreShown(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	a.Status.Store(http.StatusInternalServerError)
	b.Status.Store(http.StatusInternalServerError)
	lb := lbtest.Start(t, operatedPool(a.Addr, b.Addr)+"breaker.streak = 0")
	lb.AwaitState(status.Up, a.Addr, b.Addr)
	const sent = 20
	answerCounts(lb, sent)
	retried := len(a.Requests()) + len(b.Requests()) - sent
	if denied := lb.Metric("lb_pool_retries_denied_total", `pool="web"`); denied == 0 || int(denied) != sent-retried {
		t.Errorf("%d of %d failures were retried, and lb counts %v as denied", retried, sent, denied)
	}
	expectWords(t, lb.MustCLI("status"), fmt.Sprint(retried, " retried"), fmt.Sprint("did not allow: ", sent-retried))
}

func TestBackendsAreChangedAtRunTime(t *testing.T) {
	t.Parallel()
	a, b, c := lbtest.Named(t, "a"), lbtest.Named(t, "b"), lbtest.Named(t, "c")
	lb := lbtest.Start(t, operatedPool(a.Addr, b.Addr))
	lb.MustCLI("add", "web", c.Addr)
	lb.MustCLI("weight", c.Addr, "3")
	lb.MustCLI("drain", a.Addr)
	lb.MustCLI("reload")
	lb.AwaitState(status.Up, b.Addr, c.Addr)
	expectAnswers(t, lb, 8, "[b:2 c:6]")
	lb.MustCLI("remove", b.Addr)
	lb.MustCLI("remove", c.Addr)
	lb.MustCLI("enable", a.Addr)
	expectAnswers(t, lb, 4, "[a:4]")

	var reply struct{ Error string }
	result := lb.CLI("drain", "--json", "nobody")
	if err := json.Unmarshal([]byte(result.Stdout), &reply); err != nil || result.Code != 1 || !strings.Contains(reply.Error, a.Addr) {
		t.Errorf("draining an unknown backend: %+v", result)
	}
}

func TestDrainWaitsUntilTheBackendIsIdle(t *testing.T) {
	t.Parallel()
	backend := startHolding(t)
	lb := lbtest.Start(t, operatedPool(backend.Addr))
	reply := backend.hold(t, lb)
	if result := lb.CLI("drain", "--timeout", "1ms", backend.Addr); result.Code != 1 {
		t.Errorf("a drain that timed out: %+v", result)
	}
	drain := lbtest.Spawn(t, lb.Command(t.Context(), "drain", backend.Addr))
	drain.WaitLog("waiting for 1 request")
	close(backend.release)
	if got := <-reply; drain.Wait() != 0 || got.Body != "held" {
		t.Errorf("the request got %+v", got)
	}
}

func TestDrainCutsAtTheDeadlineAndSaysSo(t *testing.T) {
	t.Parallel()
	backend := startHolding(t)
	lb := lbtest.Start(t, operatedPool(backend.Addr)+`timeout.drain = "100ms"`)
	reply := backend.hold(t, lb)
	expectWords(t, lb.MustCLI("drain", backend.Addr), "had 1 request cut", "is idle")
	if got := <-reply; got.Status == http.StatusOK {
		t.Errorf("the request got %+v", got)
	}
	lb.MustCLI("enable", backend.Addr)
	expectAnswers(t, lb, 1, "[held:1]")
}

func TestWithSeveralInstancesACommandChangesNone(t *testing.T) {
	t.Parallel()
	backend := lbtest.Named(t, "a")
	first, second := lbtest.Start(t, operatedPool(backend.Addr)), lbtest.New(t)
	second.Env = first.Env
	second.Write("lb.toml", operatedPool(backend.Addr))
	second.Start()

	result := first.CLI("drain", backend.Addr)
	expectWords(t, fmt.Sprint(result.Code, " ", result.Stderr), "1 lb: 2 instances", first.Addr("admin"), second.Addr("admin"))
	first.MustCLI("drain", "--admin", "http://localhost:"+lbtest.Port(second.Addr("admin"))+"/", backend.Addr)
	second.AwaitState(status.Drained, backend.Addr)
	first.AwaitState(status.Up, backend.Addr)

	stranger := lbtest.New(t)
	stranger.MustCLI("status", "--admin", first.Addr("admin"))
	expectWords(t, stranger.CLI("drain", "--admin", first.Addr("admin"), backend.Addr).Stderr, "LB_ADMIN_TOKEN")

	second.Kill()
	expectWords(t, first.MustCLI("status"), fmt.Sprint("pid ", first.PID()))
}

func TestAConfiguredTokenServesScriptsAndStaysOutOfSight(t *testing.T) {
	t.Parallel()
	lb, script := lbtest.New(t), lbtest.New(t)
	lb.Write("token", "\ufeffopen-sesame\r\n")
	lb.Write("lb.toml", operatedPool(lbtest.Named(t, "a").Addr)+"[admin]\ntoken_file = 'token'")
	lb.Start("--log-level", "trace")
	script.Env = append(script.Env, "LB_ADMIN_TOKEN=open-sesame")
	script.MustCLI("reload", "--admin", lb.Addr("admin"))
	lb.WaitLog("health probe")
	if shown := lb.Log() + lb.MustCLI("status", "--json"); strings.Contains(shown, "sesame") || strings.Contains(shown, "#token") {
		t.Errorf("a token is shown:\n%s", shown)
	}
}

func TestRolloutCommands(t *testing.T) {
	t.Parallel()
	for verdict, want := range map[string]struct {
		code    int
		answers string
	}{"promote": {0, "[new:4]"}, "abort": {1, "[old:4]"}} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			old, release := lbtest.Named(t, "old"), lbtest.Named(t, "new")
			lb := lbtest.Start(t, operatedPool(old.Addr)+fmt.Sprintf("rollout = { backends = [%q], step_time = '1h' }", release.Addr))
			wait := lbtest.Spawn(t, lb.Command(t.Context(), "rollout", "wait", "web"))
			wait.WaitLog("step 1 of 3: 5%")
			lb.MustCLI("rollout", verdict, "web")
			if code := wait.Wait(); code != want.code {
				t.Errorf("wait exited with %d", code)
			}
			lb.MustCLI("reload")
			expectAnswers(t, lb, 4, want.answers)
		})
	}
}
