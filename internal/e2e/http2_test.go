package e2e

import (
	"context"
	"encoding/xml"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"lb/internal/certs/selfsigned"
	"lb/internal/lbtest"
)

func h2cOnly() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

func h2cClient() *http.Client {
	return &http.Client{Transport: &http.Transport{Protocols: h2cOnly()}, Timeout: 2 * lbtest.Patience}
}

func serveH2C(t *testing.T, handler http.HandlerFunc) string {
	ln, err := net.Listen("tcp", lbtest.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler, Protocols: h2cOnly(), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(ln)
	t.Cleanup(func() { server.Close() })
	return ln.Addr().String()
}

func TestHTTP2OnBothSidesCarriesLargeBodies(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		frontBackend(lb, serveH2C(t, echoBody), "", `protocol = "http2"`)
		checkEcho(t, h2cClient(), lb.URL("/"))
		if proto := lb.Get("/").Header.Get("X-Protocol"); proto != "HTTP/2.0" {
			t.Errorf("an HTTP/1.1 request reached the backend as %q", proto)
		}
	})
}

func TestHTTP2StreamsEndAsTheirBackendsDo(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r, client := newRig(t, lb, "", "keep_alive = false"), h2cClient()
		open := func(ctx context.Context, response string) (*http.Response, *wire) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.URL("/a%2Fb//c?x=1;y"), nil)
			responses := make(chan *http.Response)
			go func() {
				response, _ := client.Do(request)
				responses <- response
			}()
			backend := r.accept()
			backend.expectHead("GET /a%2Fb//c?x=1;y HTTP/1.1\n", "X-Forwarded-For: 127.0.0.1\n")
			backend.send(response)
			return <-responses, backend
		}
		response, _ := open(t.Context(), chunkedOK+"6\n<html>\n0\nSum: 1\n\n")
		if body, err := io.ReadAll(response.Body); string(body) != "<html>" || err != nil || response.Trailer.Get("Sum") != "1" || response.Header["Content-Type"] != nil {
			t.Errorf("got %q, %v, %v, trailers %v", body, err, response.Header, response.Trailer)
		}

		response, backend := open(t.Context(), chunkedOK+"2\nok\n")
		backend.Close()
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Error("a cut response looks whole")
		}

		ctx, cancel := context.WithCancel(t.Context())
		_, backend = open(ctx, chunkedOK)
		cancel()
		backend.expectEnd()
	})
}

func TestCurlAndChromiumOverHTTP2(t *testing.T) {
	t.Parallel()
	lb, address, cert := lbtest.New(t), lbtest.FreeAddr(t), selfsigned.New("localhost")
	lbtest.Node(t, "server.js", address)
	url := "https://" + frontBackend(lb, address, `tls.cert = "`+lb.Write("cert.pem", cert.PEM())+`"`, "").Addr("listen")

	for flag, want := range map[string]string{"--http2": "2", "--http1.1": "1.1"} {
		out, err := exec.Command(lbtest.Need(t, "curl"), "-sS", "--noproxy", "*", flag, "--cacert", filepath.Join(lb.Dir, "cert.pem"),
			"-d", "hello", "-w", " %{http_version}", url+"/upload").CombinedOutput()
		if !strings.HasPrefix(string(out), "5 2cf24dba") || !strings.HasSuffix(string(out), " "+want) {
			t.Errorf("curl %s: %s %v", flag, out, err)
		}
	}

	browser := lbtest.StartBrowser(t, chromedp.IgnoreCertErrors)
	browser.Do(chromedp.Navigate(url))
	for script, want := range map[string]string{
		`performance.getEntriesByType("navigation")[0].nextHopProtocol`:                 "h2",
		`new Promise(done => new EventSource("/events").onmessage = e => done(e.data))`: "1",
		`new Promise(done => {
			const socket = new WebSocket("wss://" + location.host);
			socket.onopen = () => socket.send("echo");
			socket.onmessage = e => done(e.data);
		})`: "echo",
	} {
		if got := browser.Eval(script); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

// h2specFailures returns the sections in which a case fails, with each case's name.
func h2specFailures(t *testing.T, address string, sections ...string) map[[2]string]bool {
	report := filepath.Join(t.TempDir(), "report.xml")
	out, _ := exec.Command("go", slices.Concat([]string{"tool", "h2spec", "-p", lbtest.Port(address), "-j", report}, sections)...).CombinedOutput()
	var results struct {
		Cases []struct {
			Section  string     `xml:"package,attr"`
			Name     string     `xml:"classname,attr"`
			Failures []struct{} `xml:"failure"`
			Errors   []struct{} `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	if text, _ := os.ReadFile(report); xml.Unmarshal(text, &results) != nil || len(results.Cases) == 0 {
		t.Fatalf("h2spec gave no report:\n%s", out)
	}
	failed := map[[2]string]bool{}
	for _, c := range results.Cases {
		if len(c.Failures)+len(c.Errors) > 0 {
			failed[[2]string{c.Section, c.Name}] = true
		}
	}
	return failed
}

func TestH2specFindsNoMoreThanInNetHTTP(t *testing.T) {
	t.Parallel()
	hello := func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		io.WriteString(w, "hello, h2spec")
	}
	lb := frontBackend(lbtest.New(t), lbtest.Serve(t, hello).Addr, "", "")
	inBare := h2specFailures(t, serveH2C(t, hello))
	for failure := range h2specFailures(t, lb.Addr("listen")) {
		// Some cases race with the response or wait on a timer, so only a failure that repeats counts.
		repeats := !inBare[failure]
		for range 5 {
			repeats = repeats && h2specFailures(t, lb.Addr("listen"), failure[0])[failure]
		}
		if repeats {
			t.Errorf("%s: %s", failure[0], failure[1])
		}
	}
}
