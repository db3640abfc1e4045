//go:build unix

package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"lb/internal/lbtest"
)

// asHAProxy prepares lb's binary under HAProxy's name.
func asHAProxy(t *testing.T, lb *lbtest.LB, args ...string) *exec.Cmd {
	cmd := lb.Command(context.WithoutCancel(t.Context()), append([]string{"--admin", "127.0.0.1:0"}, args...)...)
	cmd.Args[0] = "/usr/sbin/haproxy"
	return cmd
}

const answering = "global\n stats socket {{dir}}/admin mode 640\nfrontend site\n mode http\n bind {{listen}}\n http-request return content-type text/plain string "

func awaitAnswer(t *testing.T, lb *lbtest.LB, body string) {
	t.Helper()
	lbtest.Eventually(t, "the answer "+body, func() bool {
		return lbtest.Try(lbtest.NewRequest(t, http.MethodGet, lb.URL("/"), "")).Body == body
	})
}

func TestHAProxyFlagsThatDoNotServe(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	lb.Write("main", "global\n chroot /var/empty\ndefaults\n mode http\n")
	lb.Write("conf.d/site.cfg", "listen site\n bind {{listen}}\n server a 127.0.0.1:1\n")
	lb.Write("bad.cfg", "listen other\n bnd :80\n")
	for args, want := range map[string]string{
		"-v":                       "0 HAProxy version 2.6",
		"-c -f main -f conf.d":     "0 main:2: differs: chroot",
		"-c -V -- main conf.d":     "Configuration file is valid",
		"-C conf.d -c -f site.cfg": "0 Configuration file is valid",
		"-c -q -f main -f conf.d":  "0 .",
		"-c -f main -f bad.cfg":    `1 bad.cfg:2: unknown keyword "bnd"; did you mean "bind"?`,
		"-D -f bad.cfg":            "1 bad.cfg:2:",
		"-c -f missing":            "no such file",
		"-f":                       `1 haproxy: "-f" is unknown or lacks its value`,
		"-db":                      "1 haproxy: no config is named",
	} {
		cmd := asHAProxy(t, lb, strings.Fields(args)...)
		output, _ := cmd.CombinedOutput()
		if got := strconv.Itoa(cmd.ProcessState.ExitCode()) + " " + string(output) + "."; !strings.Contains(got, want) {
			t.Errorf("haproxy %s: got %s, want %s", args, got, want)
		}
	}
}

func TestHAProxySignals(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan bool), make(chan bool)
	slow := lbtest.Serve(t, func(http.ResponseWriter, *http.Request) { arrived <- true; <-release })
	lb := lbtest.New(t)
	lb.Write("haproxy.cfg", "global\n daemon\n"+answering+"one\n")
	process := lbtest.Spawn(t, asHAProxy(t, lb, "-W", "-db", "-f", "haproxy.cfg"))
	awaitAnswer(t, lb, "one")
	process.Await("the stats socket", func() bool { return askSocket(lb.Dir, "admin", "show version") != "" })
	if info, err := os.Stat(filepath.Join(lb.Dir, "admin")); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the stats socket: %v, %v", info, err)
	}

	lb.Write("haproxy.cfg", answering+"two if { path / }\n default_backend slow\nbackend slow\n mode http\n server a "+slow.Addr+"\n")
	process.Signal(syscall.SIGUSR2)
	awaitAnswer(t, lb, "two")
	if answer := askSocket(lb.Dir, "admin", "prompt\nshow backend\nshow cli level;quit"); answer != "\n> # name\nslow\n\n> operator\n\n\n" {
		t.Errorf("the socket answered %q after the reload", answer)
	}

	reply := make(chan lbtest.Reply)
	request := lbtest.NewRequest(t, http.MethodGet, lb.URL("/slow"), "")
	go func() { reply <- lbtest.Try(request) }()
	<-arrived
	process.Signal(syscall.SIGUSR1)
	process.Await("the port to close", func() bool { return !lbtest.Accepts(lb.Addr("listen")) })
	process.Signal(syscall.SIGUSR1) // a chain of -sf reloads sends it again
	close(release)
	if got := <-reply; got.Status != http.StatusOK || process.Wait() != 0 {
		t.Errorf("the request in progress got %+v", got)
	}
}

func TestHAProxyDaemonHandsOver(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	start := func(body string, args ...string) string {
		lb.Write("haproxy.cfg", answering+body+"\n")
		if output, err := asHAProxy(t, lb, append([]string{"--admin", "{{admin}}", "-D", "-p", "pid", "-f", "haproxy.cfg"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		text, _ := os.ReadFile(filepath.Join(lb.Dir, "pid"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		process, _ := os.FindProcess(pid)
		t.Cleanup(func() { _ = process.Kill() })
		return strconv.Itoa(pid)
	}
	arrived, release := make(chan bool), make(chan bool)
	slow := lbtest.Serve(t, func(http.ResponseWriter, *http.Request) { arrived <- true; <-release })
	old := start("old if { path / }\n default_backend slow\nbackend slow\n mode http\n server a " + slow.Addr)
	if got := lb.Get("/").Body; got != "old" {
		t.Fatalf("-D returned before lb served: %q", got)
	}

	lb.Write("taken.cfg", "listen a\n bind "+lbtest.Named(t, "a").Addr+"\n")
	output, err := asHAProxy(t, lb, "-D", "-f", "taken.cfg", "-sf", old).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "cannot listen") || lb.Get("/").Body != "old" {
		t.Fatalf("a failed start must say why and leave the old process: %v: %s", err, output)
	}

	reply, request := make(chan lbtest.Reply), lbtest.NewRequest(t, http.MethodGet, lb.URL("/slow"), "")
	go func() { reply <- lbtest.Try(request) }()
	<-arrived
	successor, inARow := start("new", "-sf", old), 0
	if pid := strconv.Itoa(lb.Status().PID); pid != successor {
		t.Errorf("the dashboard's address is that of process %s, not of the successor, %s", pid, successor)
	}
	close(release)
	if got := <-reply; got.Status != http.StatusOK {
		t.Errorf("the old process's last request got %+v", got)
	}
	lbtest.Eventually(t, "only the new process to answer", func() bool {
		if inARow++; lbtest.Try(lbtest.NewRequest(t, http.MethodGet, lb.URL("/"), "")).Body != "new" {
			inARow = 0
		}
		return inARow == 20
	})
	if info := askSocket(lb.Dir, "admin", "show info"); !strings.Contains(info, "\nPid: "+successor+"\n") {
		t.Errorf("the socket is not the successor's:\n%s", info)
	}
	lb.MustCLI("reload") // it needs the successor's token
}

func TestUserAndGroupAreTakenAfterBinding(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	lb.Write("haproxy.cfg", "global\n uid 65534\n gid 65533\n"+answering+"served\n")
	lb.Start("-f", "haproxy.cfg")
	awaitAnswer(t, lb, "served")
	file := "/proc/" + strconv.Itoa(lb.PID()) + "/status"
	if os.Geteuid() != 0 {
		lb.WaitLog("not started as root")
	} else if _, err := os.Stat(file); err == nil {
		lb.Await("the user to change", func() bool {
			status, _ := os.ReadFile(file)
			return strings.Contains(string(status), "Uid:\t65534\t65534") && strings.Contains(string(status), "Gid:\t65533\t65533")
		})
	}
}
