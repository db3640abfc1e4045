package e2e

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"lb/internal/certs/selfsigned"
	"lb/internal/lbtest"
)

// A differential test is a txtar archive: a script, then a config and the files
// that it names. The script runs once against the real peer and once against
// lb, and what the client and the backends saw must be the same.
//
//	GET /path | Name: value   send a request, with any method; options among the headers are
//	                          "to NAME", "from IP", "tls NAME", "proxy HEADER" and "body TEXT"
//	= TEXT                    the last step's result must contain this, so that no test passes emptily
//	until STEP = TEXT         repeat the step, unrecorded, until its result contains the text
//	stop a, start a           close or open the port of backend a, b or c
//	probes a 503 TEXT         what the backend answers to probes from now on
//	probed a                  the result is the latest probe that the backend got
//
// A backend takes orders from the request: Reply-Status, Reply-Header, Reply-Size
// and Reply-Fault (hang or close); "Only: a" limits them to one backend.

// peer is a program to compare lb with.
type peer struct {
	program, configFile string
	// prelude goes before every config.
	prelude string
	// start runs the real program on the config in the side's directory, and waits until it serves.
	start func(s *side, program string)
	// tidy, if set, takes the documented differences out of each result.
	tidy func(string) string
	// steps are the peer's further script commands.
	steps map[string]func(s *side, args string) string
}

// side is one run of a script. Its LB gives the directory and the addresses even when the peer serves.
type side struct {
	*lbtest.LB
	t        *testing.T
	peer     *peer
	backends map[string]*witness
	fill     *strings.Replacer // gives the backends' addresses
	names    map[string]string // the placeholder of each address and port
}

func differential(t *testing.T, p *peer) {
	t.Parallel()
	program := lbtest.Need(t, p.program)
	files, _ := filepath.Glob(filepath.Join(lbtest.Root(), "testdata", "differential", p.program, "*.txtar"))
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			theirs, ours := newSide(t, p, archive), newSide(t, p, archive)
			p.start(theirs, program)
			ours.Start("-f", p.configFile)
			var want, got string
			for step := range strings.Lines(string(archive.Comment)) {
				step = strings.TrimSpace(step)
				if text, expects := strings.CutPrefix(step, "= "); expects && !strings.Contains(want, text) {
					t.Errorf("%s gave\n%s\nwhich lacks %q", p.program, want, text)
				} else if !expects && step != "" && step[0] != '#' {
					if want, got = theirs.step(step), ours.step(step); got != want {
						t.Errorf("%s\n--- %s\n%s\n--- lb\n%s", step, p.program, want, got)
					}
				}
			}
		})
	}
}

var (
	placeholderName = regexp.MustCompile(`\{\{(\w+)`)
	// addressOrNumber takes whole numbers, or the port 31536 would be found in max-age=315360000.
	addressOrNumber = regexp.MustCompile(`(?:127\.0\.0\.1:)?\d+`)
)

func newSide(t *testing.T, p *peer, archive *txtar.Archive) *side {
	s := &side{LB: lbtest.New(t), t: t, peer: p, backends: map[string]*witness{}, names: map[string]string{}}
	text := string(txtar.Format(archive))
	var fills []string
	for _, match := range placeholderName.FindAllStringSubmatch(text, -1) {
		name := match[1]
		if name == "dir" || s.backends[name] != nil {
			continue
		}
		var address string
		if len(name) == 1 {
			s.backends[name] = newWitness(t, name)
			address = s.backends[name].Addr
			fills = append(fills, "{{"+name+"}}", address, "{{"+name+".port}}", lbtest.Port(address))
		} else {
			address = s.Addr(name)
		}
		s.names[address], s.names[lbtest.Port(address)] = "{{"+name+"}}", "{{"+name+".port}}"
	}
	s.fill = strings.NewReplacer(fills...)
	if strings.Contains(text, "site.pem") {
		s.Write("site.pem", selfsigned.New("example.test").PEM())
	}
	for _, file := range archive.Files {
		content := string(file.Data)
		if file.Name == p.configFile {
			content = p.prelude + content
		}
		s.Write(file.Name, s.fill.Replace(content))
	}
	return s
}

// step runs one step and describes what everyone saw.
func (s *side) step(step string) string {
	verb, args, _ := strings.Cut(step, " ")
	name, rest, _ := strings.Cut(args, " ")
	var result string
	switch verb {
	case "until":
		repeated, text, _ := strings.Cut(args, " = ")
		for deadline := time.Now().Add(lbtest.Patience); ; time.Sleep(10 * time.Millisecond) {
			if last := s.step(repeated); strings.Contains(last, text) {
				break
			} else if time.Now().After(deadline) {
				s.t.Fatalf("%s: still %q (lb: %v)", step, last, s.Process != nil)
			}
		}
	case "stop":
		s.backends[name].Stop()
	case "start":
		s.backends[name].Start()
	case "probes":
		s.backends[name].locked(func(w *witness) { w.probeAnswer = rest })
	case "probed":
		lbtest.Eventually(s.t, step, func() bool {
			s.backends[name].locked(func(w *witness) { result = w.lastProbe })
			return result != ""
		})
	default:
		if own := s.peer.steps[verb]; own != nil {
			result = own(s, s.fill.Replace(args))
		} else {
			result = s.request(step)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		if backend := s.backends[name]; backend != nil {
			backend.locked(func(w *witness) { result, w.seen = result+w.seen, "" })
		}
	}
	if s.peer.tidy != nil {
		result = s.peer.tidy(result)
	}
	return addressOrNumber.ReplaceAllStringFunc(result, func(found string) string { return cmp.Or(s.names[found], found) })
}

// request writes its bytes itself, so that nothing tidies an odd path or header.
func (s *side) request(step string) string {
	parts := strings.Split(step, " | ")
	options := map[string]string{"to": "listen", "from": "127.0.0.1"}
	head := ""
	for _, part := range parts[1:] {
		if key, value, _ := strings.Cut(part, " "); strings.HasSuffix(key, ":") {
			head += part + "\r\n"
		} else {
			options[key] = value
		}
	}
	if !strings.Contains("\n"+head, "\nHost:") {
		head = "Host: example.test\r\n" + head
	}
	if body := options["body"]; body != "" {
		head += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(options["from"])}}
	conn, err := dialer.DialContext(s.t.Context(), "tcp", s.Addr(options["to"]))
	if err != nil {
		return "no answer"
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(lbtest.Patience))
	if header, ok := options["proxy"]; ok {
		fmt.Fprintf(conn, "PROXY %s\r\n", header)
	}
	if name, ok := options["tls"]; ok {
		conn = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}) //nolint:gosec // the test's own certificate
	}
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n%s", parts[0], head, options["body"])
	method, _, _ := strings.Cut(step, " ")
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if os.IsTimeout(err) {
		s.t.Fatalf("%s: %v", step, err)
	} else if err != nil {
		return "no answer"
	}
	defer response.Body.Close()
	return describeResponse(response)
}

func describeResponse(response *http.Response) string {
	body, _ := io.ReadAll(response.Body)
	header := response.Header
	if header.Get("Content-Encoding") != "" {
		body = nil
	}
	// Each program words its own pages. One that comes from a backend or the config has a Source header or is no error.
	if header.Get("Source") == "" && response.StatusCode >= http.StatusBadRequest {
		header.Del("Content-Type")
		header.Del("Cache-Control")
		body = nil
	} else if response.Close {
		header.Set("Closes", "yes")
	}
	return fmt.Sprintf("%d %s\n%s", response.StatusCode, body, describeHeader(header, "Date", "Server", "Proxy-Status"))
}

// describeHeader lists the fields, but for those that frame a message.
func describeHeader(header http.Header, ignored ...string) string {
	skipped := map[string]bool{"Connection": true, "Content-Length": true}
	for _, name := range ignored {
		skipped[name] = true
	}
	var text strings.Builder
	_ = header.WriteSubset(&text, skipped)
	return strings.ReplaceAll(text.String(), "\r", "")
}
