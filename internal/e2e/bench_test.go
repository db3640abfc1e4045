//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"lb/bench/failover"
	"lb/internal/lbtest"
)

// A tiny timeline in which nothing is late, however slow the machine.
const tinyBench = "backends = 2\nrate = 40\nduration = \"1s\"\nfault_at = \"200ms\"\nfault_for = \"600ms\"\nlate = \"10s\"\n"

func benchReport(t *testing.T, lb *lbtest.LB) (report failover.Report) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(lb.Dir, "failover.json"))
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestBenchFailoverTellsLBFromAPlainPeer(t *testing.T) {
	t.Parallel()
	lbtest.Need(t, "node")
	lbtest.Need(t, "haproxy")
	lb := lbtest.New(t)
	lb.Write("s.toml", tinyBench+`
[[scenario]]
name = "mine"
steps = [{ fault = "errors", at = "0s", for = "1s" }]
`)
	table := lb.MustCLI("bench", "failover", "-f", "s.toml", "--server", "node", "--post-percent", "0",
		"--setups", "lb,haproxy-plain", "--max-harmed", "0", "--svg", "chart.svg")

	cells := benchReport(t, lb).Rows[0].Cells
	if ours, peer := cells[0].Median(), cells[1].Median(); ours.Scored != 40 || ours.Harmed != 0 || peer.Failed == 0 || peer.Load != 1 {
		t.Errorf("lb: %+v\nHAProxy: %+v", ours, peer)
	}
	page, _ := os.ReadFile(filepath.Join(lb.Dir, "failover.html"))
	chart, _ := os.ReadFile(filepath.Join(lb.Dir, "chart.svg"))
	for _, text := range []string{table, string(page), string(chart)} {
		if !strings.Contains(text, "HAProxy plain") {
			t.Errorf("the peer is missing from:\n%s", text)
		}
	}
}

func TestBenchFailoverOnOwnServerFailsPastMaxHarmed(t *testing.T) {
	t.Parallel()
	node := lbtest.Need(t, "node")
	lb := lbtest.New(t)
	lb.Write("s.toml", tinyBench+`
[[scenario]]
name = "all-broken"
steps = [{ fault = "errors", backend = 0, at = "0s", for = "1s" }]
[[scenario]]
name = "killed"
steps = [{ fault = "crash", at = "200ms", for = "100ms" }]
`)
	result := lb.CLI("bench", "failover", "-f", "s.toml", "--setups", "lb", "--max-harmed", "0", "--",
		node, "-e", `require("http").createServer((_, r) => r.end()).listen({port}, "127.0.0.1")`)
	if result.Code != 1 || !strings.Contains(result.Stderr, "of 0 allowed") {
		t.Fatalf("got %+v", result)
	}
	rows := benchReport(t, lb).Rows
	if broken, killed := rows[0].Cells[0].Median(), rows[1].Cells[0].Median(); broken.Failed == 0 || killed.Failed > killed.HarmedPosts {
		t.Errorf("all broken: %+v\none killed: %+v", broken, killed)
	}
}

func TestBenchFailoverRefusesBadInput(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	lb.Write("s.toml", "rate = 10\nbackend = 3\n")
	for args, want := range map[string]lbtest.Result{
		"-f s.toml":       {Code: 1, Stderr: `s.toml:2: unknown key "backend"`},
		"--faults frezee": {Code: 2, Stderr: "freeze"},
		"--rate 0":        {Code: 2, Stderr: "rate: must be at least 1"},
		"--duration 1s":   {Code: 2, Stderr: "would end after the duration"},
	} {
		got := lb.CLI(append([]string{"bench", "failover"}, strings.Fields(args)...)...)
		if got.Code != want.Code || !strings.Contains(got.Stderr, want.Stderr) {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
}

func TestBenchFailoverLeavesNothingAfterCtrlC(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	scratch := t.TempDir()
	lb.Env = append(lb.Env, "TMPDIR="+scratch)
	children := map[int]bool{}
	states := func() (states []string) {
		all, _ := procfs.AllProcs()
		for _, p := range all {
			if stat, err := p.Stat(); err == nil && stat.PPID == lb.PID() {
				states = append(states, stat.State)
				children[p.PID] = true
			}
		}
		return states
	}
	lb.Launch("bench", "failover", "--setups", "lb", "--faults", "freeze", "--rate", "10", "--duration", "5m", "--fault-at", "0s", "--fault-for", "5m")
	lb.Await("a frozen backend", func() bool { return slices.Contains(states(), "T") })
	lb.Signal(os.Interrupt)
	if code := lb.Wait(); code != 1 {
		t.Errorf("exit code %d", code)
	}
	for pid := range children {
		if _, err := procfs.NewProc(pid); err == nil {
			t.Errorf("process %d is still there", pid)
		}
	}
	if files, _ := os.ReadDir(scratch); len(files) > 0 || len(children) < 4 {
		t.Errorf("left %v; saw %d children", files, len(children))
	}
}
