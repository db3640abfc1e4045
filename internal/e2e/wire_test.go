package e2e

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

// onBothIO runs a test on the event loop's sockets, as an idle and as a busy loop uses them, and on the portable implementation.
func onBothIO(t *testing.T, test func(t *testing.T, lb *lbtest.LB)) {
	t.Parallel()
	for _, io := range []string{"native", "batched", "net"} {
		t.Run(io, func(t *testing.T) {
			t.Parallel()
			lb := lbtest.New(t)
			lb.Env = append(lb.Env, "LB_IO="+io)
			test(t, lb)
		})
	}
}

// frontBackend starts lb before one backend that it does not probe. listener and pool are further keys.
func frontBackend(lb *lbtest.LB, backend, listener, pool string) *lbtest.LB {
	lb.Write("lb.toml", `
[[listener]]
address = "{{listen}}"
pool = "web"
`+listener+`
[pool.web]
backends = ["`+backend+`"]
check.enabled = false
`+pool)
	return lb.Start()
}

// rig lets a test play both the client and the backend, byte by byte.
type rig struct {
	*lbtest.LB
	t       *testing.T
	backend *net.TCPListener
}

// newRig uses one loop, so that every client draws on the same idle connections.
func newRig(t *testing.T, lb *lbtest.LB, listener, pool string) *rig {
	ln, err := net.Listen("tcp", lbtest.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	lb.Env = append(lb.Env, "GOMAXPROCS=1")
	return &rig{frontBackend(lb, ln.Addr().String(), listener, pool), t, ln.(*net.TCPListener)}
}

func (r *rig) dial() *wire { return dialWire(r.t, r.Addr("listen")) }

func (r *rig) accept() *wire {
	r.t.Helper()
	r.backend.SetDeadline(time.Now().Add(lbtest.Patience))
	conn, err := r.backend.Accept()
	if err != nil {
		r.t.Fatalf("lb did not connect: %v\n%s", err, r.Log())
	}
	return newWire(r.t, conn)
}

// open sends a request and returns both ends once the backend has its head.
func (r *rig) open(request string) (client, backend *wire) {
	r.t.Helper()
	client = r.dial().send(request)
	backend = r.accept()
	backend.head()
	return client, backend
}

// wire is one end of a connection. In what it sends and expects, "\n" stands for CRLF and "\f" for a bare LF.
type wire struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

var lineEnds = strings.NewReplacer("\n", "\r\n", "\f", "\n")

func newWire(t *testing.T, conn net.Conn) *wire {
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(2 * lbtest.Patience))
	return &wire{conn, t, bufio.NewReader(conn)}
}

func dialWire(t *testing.T, address string) *wire {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return newWire(t, conn)
}

func (w *wire) send(text string) *wire {
	w.t.Helper()
	if _, err := io.WriteString(w.Conn, lineEnds.Replace(text)); err != nil {
		w.t.Fatalf("send %.80q: %v", text, err)
	}
	return w
}

func (w *wire) closeWrite() { w.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (w *wire) expect(text string) {
	w.t.Helper()
	want := lineEnds.Replace(text)
	got := make([]byte, len(want))
	if n, err := io.ReadFull(w.reader, got); string(got[:n]) != want {
		w.t.Fatalf("got  %.600q (%v)\nwant %.600q", got[:n], err, want)
	}
}

// head reads a head, with "\n" for its line ends.
func (w *wire) head() string {
	w.t.Helper()
	var head strings.Builder
	for {
		line, err := w.reader.ReadString('\n')
		if err != nil {
			w.t.Fatalf("head %.200q: %v", head.String()+line, err)
		}
		if head.WriteString(strings.Replace(line, "\r\n", "\n", 1)); line == "\r\n" {
			return head.String()
		}
	}
}

var addedByLB = regexp.MustCompile(`(?m)^X-(Request-Id|Forwarded-(For|Proto|Host)): .*\n`)

// expectRequest compares a head without the lines that lb adds to every request.
func (w *wire) expectRequest(want string) {
	w.t.Helper()
	if got := addedByLB.ReplaceAllString(w.head(), ""); got != want {
		w.t.Fatalf("got  %.600q\nwant %.600q", got, want)
	}
}

// expectHead reads a head and checks that it has each of the parts.
func (w *wire) expectHead(parts ...string) string {
	w.t.Helper()
	head := w.head()
	for _, part := range parts {
		if !strings.Contains(head, part) {
			w.t.Fatalf("head %.600q lacks %q", head, part)
		}
	}
	return head
}

// rest reads until the connection ends, and returns the error if it did not end cleanly.
func (w *wire) rest() (string, error) {
	w.t.Helper()
	rest, err := io.ReadAll(w.reader)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection stayed open after %.200q", rest)
	}
	return string(rest), err
}

func (w *wire) expectEnd() {
	w.t.Helper()
	if rest, _ := w.rest(); rest != "" {
		w.t.Fatalf("got %.200q before the end", rest)
	}
}

const (
	plainGET = "GET / HTTP/1.1\nHost: a\n\n"
	plainOK  = "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"
)
