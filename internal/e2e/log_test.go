package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

func TestAClosedLogPipeStopsNeitherTrafficNorSyslog(t *testing.T) {
	t.Parallel()
	syslog, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer syslog.Close()
	reader, closedPipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer closedPipe.Close()

	lb, web := lbtest.New(t), lbtest.Named(t, "web")
	lb.Write("lb.toml", ruledConfig(web, web, fmt.Sprintf("[log]\nsyslog = { address = %q }", syslog.LocalAddr())))
	cmd := lb.Command(t.Context(), "run", "--admin", "{{admin}}")
	cmd.Stderr = closedPipe
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it

	syslog.SetReadDeadline(time.Now().Add(lbtest.Patience))
	for line := make([]byte, 8<<10); !strings.Contains(string(line), " is up"); {
		if _, _, err := syslog.ReadFrom(line); err != nil {
			t.Fatal(err)
		}
	}
	lbtest.Eventually(t, "lb to count its lost lines", func() bool {
		return lbtest.Accepts(lb.Addr("admin")) && lb.Status().DroppedLogLines > 0
	})
	expectReply(t, lb.Get("/"), 200, "web")
}
