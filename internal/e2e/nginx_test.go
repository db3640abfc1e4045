package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

// Each site.conf is a file as in conf.d, so nginx needs a main file around it. That one
// keeps nginx in the test's directory, and has it speak HTTP/1.1 to backends as lb does.
const (
	nginxMain = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
	nginxHTTP = `http { access_log off; proxy_http_version 1.1; client_body_temp_path tmp; proxy_temp_path tmp;
		fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp; include site.conf; }`
	nginxStream       = "stream { include site.conf; }"
	nginxStreamModule = "/usr/lib/nginx/modules/ngx_stream_module.so"
)

// nginxOwn matches the differences that docs/nginx.md states in each program's own answers: nginx's page for a redirect, its
// headers for a file and its closing after an intercepted error; lb's advice on when to come back and not to store an error.
var nginxOwn = regexp.MustCompile(`(?sm)<html>\r\n<head><title>30.*</html>\r\n|` +
	`^(?:Etag|Last-Modified|Accept-Ranges|Closes|Retry-After): [^\n]*\n|^Cache-Control: no-store\n`)

func tidyNginx(result string) string {
	if strings.Contains(result, "<title>30") {
		result = strings.Replace(result, "Content-Type: text/html\n", "", 1)
	}
	return nginxOwn.ReplaceAllString(result, "")
}

func TestSameAsNginx(t *testing.T) {
	differential(t, &peer{
		program: "nginx", configFile: "site.conf", start: startNginx, tidy: tidyNginx,
		steps: map[string]func(*side, string) string{
			// logged FILE TEXT gives a log once it contains the text and ends with a whole line.
			"logged": func(s *side, args string) string {
				name, text, _ := strings.Cut(args, " ")
				var log []byte
				lbtest.Eventually(s.t, args, func() bool {
					log, _ = os.ReadFile(filepath.Join(s.Dir, name))
					return strings.Contains(string(log), text) && strings.HasSuffix(string(log), "\n")
				})
				return string(log)
			},
			// late REQUEST waits for backend a too, since a proxy that gives up may answer before a has run.
			"late": func(s *side, request string) string {
				answer, arrived := s.request(request), false
				lbtest.Eventually(s.t, request+" to arrive", func() bool {
					s.backends["a"].locked(func(w *witness) { arrived = w.seen != "" })
					return arrived
				})
				return answer
			},
		},
	})
}

func startNginx(s *side, program string) {
	main := nginxMain + nginxHTTP
	if strings.Contains(s.t.Name(), "/stream") {
		if _, err := os.Stat(nginxStreamModule); err != nil {
			lbtest.Missing(s.t, "nginx's stream module is not installed")
		}
		main = "load_module " + nginxStreamModule + ";\n" + nginxMain + nginxStream
	}
	cmd := exec.Command(program, "-p", s.Dir, "-e", "stderr", "-c", s.Write("main.conf", main))
	lbtest.Spawn(s.t, cmd).Await("nginx to start", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "nginx.pid")) // written once it listens
		return err == nil
	})
}

// Debian's nginx lacks the check module, so this one has no peer.
func TestNginxCheckDirectives(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	b.Health.Store(http.StatusFound)
	lb := lbtest.New(t)
	lb.Write("nginx.conf", fmt.Sprintf(`events {}
http {
    upstream app {
        server %s;
        server %s;
        check interval=20 rise=1 fall=1 timeout=20000 type=http;
        check_http_send "HEAD /health HTTP/1.0\r\n\r\n";
        check_http_expect_alive http_2xx;
    }
    server {
        listen {{listen}};
        location / { proxy_pass http://app; }
        location /checks { check_status; }
        location /status { stub_status; }
    }
}`, a.Addr, b.Addr))
	lb.Start("-f", "nginx.conf")
	lb.WaitLog("nginx.conf:13") // a difference is stated at every load
	serves := func(up int, want string) {
		t.Helper()
		lb.Await("the checks", func() bool { return lb.Get("/checks").Body == fmt.Sprintf("app: %d of 2 up\n", up) })
		if got := lb.Get("/").Body + lb.Get("/").Body; got != want && got != want[1:]+want[:1] {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	serves(1, "aa")
	b.Health.Store(http.StatusOK)
	serves(2, "ab")
	a.Health.Store(http.StatusServiceUnavailable)
	serves(1, "bb")

	form := regexp.MustCompile(`^Active connections: [1-9]\d* \nserver accepts handled requests\n [1-9]\d* \d+ [1-9]\d* \nReading: \d+ Writing: \d+ Waiting: \d+ \n$`)
	if got := lb.Get("/status").Body; !form.MatchString(got) {
		t.Errorf("stub_status gives %q", got)
	}
}
