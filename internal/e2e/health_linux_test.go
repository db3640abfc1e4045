package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

// BenchmarkIdleProbes has lb and HAProxy probe the same 1,000 backends at once, and compares their CPU time.
func BenchmarkIdleProbes(b *testing.B) {
	const backends, settle, window = 1000, 3 * time.Second, 10 * time.Second
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	defer server.Close()
	var addresses []string
	var servers strings.Builder
	for i := range backends {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		go func() { _ = server.Serve(listener) }()
		addresses = append(addresses, listener.Addr().String())
		fmt.Fprintf(&servers, "server s%d %s check\n", i, listener.Addr())
	}
	for _, kind := range []struct{ name, ours, theirs string }{{"tcp", "", ""}, {"http", "check.path = '/'", "option httpchk GET /\n"}} {
		b.Run(kind.name, func(b *testing.B) {
			lb := lbtest.Start(b, checkedConfig(kind.ours, addresses...))
			file := lb.Write("haproxy.cfg", "listen web\nmode http\nbind {{peer}}\ntimeout connect 2s\ntimeout client 5s\ntimeout server 5s\n"+kind.theirs+servers.String())
			peer := lbtest.Spawn(b, exec.Command(lbtest.Need(b, "haproxy"), "-db", "-f", file))
			time.Sleep(settle)
			ours, theirs := threadTime(lb.PID()), threadTime(peer.PID())
			for b.Loop() {
				time.Sleep(window)
			}
			ours, theirs = threadTime(lb.PID())-ours, threadTime(peer.PID())-theirs
			if up := lb.Status().Pools[0].Eligible; up != backends || peer.Exited() || strings.Contains(peer.Log(), "DOWN") {
				b.Fatalf("not every backend is up: %d in lb", up)
			}
			b.ReportMetric(100*ours.Seconds()/b.Elapsed().Seconds(), "lb-%cpu")
			b.ReportMetric(100*theirs.Seconds()/b.Elapsed().Seconds(), "haproxy-%cpu")
			b.ReportMetric(ours.Seconds()/theirs.Seconds(), "ratio")
		})
	}
}

// threadTime is how long a process's threads have run, in all.
func threadTime(pid int) (total time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		var ran time.Duration
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}
