package discovery

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"lb/internal/discovery/dnstest"
	"lb/internal/lbtest"
)

// The resolver reads only /etc/resolv.conf, so the test runs itself again under a root of its own.
func TestSearchDomains(t *testing.T) {
	t.Parallel()
	const rootVariable = "LB_TEST_ROOT"
	if root := os.Getenv(rootVariable); root != "" {
		lookUpUnder(t, root)
		return
	}
	root := t.TempDir()
	lbtest.WriteFile(t, filepath.Join(root, "etc", "resolv.conf"), "nameserver 127.0.0.1\nsearch first.test second.test\n")
	cmd := exec.Command(os.Args[0], "-test.run=^TestSearchDomains$", "-test.v")
	cmd.Env = append(os.Environ(), rootVariable+"="+root, "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); cmd.ProcessState == nil || bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("this system gives no root in a user namespace: %v %s", err, output)
	} else if err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func lookUpUnder(t *testing.T, root string) {
	if err := syscall.Chroot(root); err != nil {
		t.Skip(err)
	}
	server := dnstest.Start(t, "web.first.test. 30 A 127.0.0.2", "web.second.test. 30 A 127.0.0.3", "web. 30 A 127.0.0.4",
		"api.second.test. 30 A 127.0.0.5", "_http._tcp.api.second.test. 30 SRV 1 1 81 api.second.test.")
	for address, want := range map[string]string{
		"web:80": "127.0.0.2:80", "web.:80": "127.0.0.4:80", "api:80": "127.0.0.5:80", "srv:_http._tcp.api": "127.0.0.5:81",
	} {
		if members, _ := lookUp(t, new(resolver), Query{Address: address, DNS: settings(server.Address)}); addresses(members) != want {
			t.Errorf("%s: got %v, want %s", address, members, want)
		}
	}
}
