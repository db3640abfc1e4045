package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"lb/internal/lbtest"
	"lb/internal/status"
)

// TestNodePoolExample follows the README of examples/node-pool, on free ports and with time for a slow machine.
func TestNodePoolExample(t *testing.T) {
	t.Parallel()
	example, modules := filepath.Join(lbtest.Root(), "examples", "node-pool"), filepath.Join(lbtest.Root(), "testdata", "node", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		lbtest.Missing(t, "the example needs `npm ci` in testdata/node")
	}
	startServer := func(port string) (pid string) {
		cmd := exec.Command(lbtest.Need(t, "node"), filepath.Join(example, "server.js"), port)
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules)
		server := lbtest.Spawn(t, cmd)
		server.WaitLog("listens")
		return fmt.Sprintln(server.PID())
	}
	text, err := os.ReadFile(filepath.Join(example, "lb.toml"))
	if err != nil {
		t.Fatal(err)
	}
	firstPort, secondPort := lbtest.Port(lbtest.FreeAddr(t)), lbtest.Port(lbtest.FreeAddr(t))
	firstPID, second := startServer(firstPort), "localhost:"+secondPort
	steady := strings.NewReplacer("127.0.0.1:8080", "{{listen}}", "3001", firstPort, "3002", secondPort,
		`balance = "round-robin"`, inTurn+"hold = '30s'", "fall = 1", "fall = 1\ntimeout = '20s'")
	lb := checkedLB{lbtest.Start(t, steady.Replace(string(text))), t}
	lb.AwaitState(status.Down, second)
	lb.servedBy(firstPID)

	secondPID := startServer(secondPort)
	// changesAfter checks the probes that came just before the second server's next change of state.
	changesAfter := func(strip string, state status.State) {
		t.Helper()
		var b status.Backend
		lb.Await(string(state), func() bool { b = lb.Backend(second); return b.State == state })
		if later := strings.TrimRight(b.Strip, strip[:1]); later == "" || !strings.HasPrefix(b.Strip[len(later):], strip) {
			t.Fatalf("%s after the probes %s", state, b.Strip)
		}
	}
	alternate := func() {
		t.Helper()
		if got := lb.Get("/").Body + lb.Get("/").Body + lb.Get("/").Body + lb.Get("/").Body; got != strings.Repeat(firstPID+secondPID, 2) && got != strings.Repeat(secondPID+firstPID, 2) {
			t.Fatalf("the ids do not alternate: %q", got)
		}
	}
	changesAfter("++", status.Up)
	alternate()
	lbtest.Get(t, "http://127.0.0.1:"+secondPort+"/overload")
	changesAfter("-", status.Down)
	lb.servedBy(firstPID)
	lbtest.Get(t, "http://127.0.0.1:"+secondPort+"/recover")
	changesAfter("++", status.Up)
	alternate()

	socket, _, err := websocket.Dial(t.Context(), lb.URL("/"), nil) //nolint:bodyclose // the socket owns the body
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	_ = socket.Write(t.Context(), websocket.MessageText, []byte("hello"))
	if _, answer, err := socket.Read(t.Context()); !bytes.HasSuffix(answer, []byte(" heard hello")) {
		t.Errorf("the WebSocket gave %q, %v", answer, err)
	}

	events, err := (&http.Client{Timeout: lbtest.Patience}).Get(lb.URL("/events"))
	if err != nil {
		t.Fatal(err)
	}
	defer events.Body.Close()
	if line, err := bufio.NewReader(events.Body).ReadString('\n'); line != "data: "+firstPID && line != "data: "+secondPID {
		t.Errorf("the endless stream gave %q, %v", line, err)
	}

	const size = 64 << 20
	if reply := lbtest.Do(t, http.MethodPut, lb.URL("/upload"), strings.Repeat("x", size)); reply.Body != fmt.Sprintln(size, "bytes") {
		t.Errorf("the upload gave %+v", reply)
	}
}
