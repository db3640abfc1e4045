package rules

import (
	"bytes"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/http1"
)

const pools = `
[pool.web]
backends = "127.0.0.1:1"
[pool.api]
backends = "127.0.0.1:2"
[[listener]]
name = "front"
address = "127.0.0.1:3"
pool = "web"
`

// rig runs requests through a config that continues the listener above.
type rig struct {
	testing.TB
	table  *Table
	now    clock.Instant
	client string
	log    bytes.Buffer
}

func newRig(t testing.TB, text string) *rig {
	r := &rig{TB: t, now: clock.Now(), client: "192.0.2.7"}
	r.load(text)
	return r
}

func (r *rig) load(text string) {
	r.Helper()
	cfg, err := config.ParseTOML("test.toml", []byte(pools+text))
	if err == nil {
		r.table, err = Compile(cfg, r.table, Options{
			BackendsUp:  func(string) int { return 2 },
			Connections: func(string) (int64, int64) { return 1, 2 },
			OpenLog:     func(*config.AccessLog) (io.Writer, error) { return &r.log, nil },
		})
	}
	if err != nil {
		r.Fatal(err)
	}
}

type wakeups chan struct{}

func (w wakeups) Wake() { w <- struct{}{} }

// facts describes a request for a target, or for a host and a target.
func (r *rig) facts(url string, headers ...string) Facts {
	r.Helper()
	slash := strings.Index(url, "/")
	host := url[:slash]
	if host == "" {
		host = "example.com"
	}
	text := strings.Join(append([]string{"GET " + url[slash:] + " HTTP/1.1", "Host: " + host}, headers...), "\r\n")
	request := new(http1.Request)
	if err := http1.NewParser().ParseRequest(request, []byte(text+"\r\n\r\n")); err != nil {
		r.Fatal(err)
	}
	client := netip.MustParseAddr(r.client)
	return Facts{
		Conn:    Conn{Peer: netip.AddrPortFrom(client, 5000), Local: netip.MustParseAddrPort("127.0.0.1:3")},
		Request: request, Response: new(http1.Response), Client: client, ID: []byte("id1"), Start: r.now, Waker: make(wakeups, 4),
	}
}

// decide takes a request as far as its verdict, letting time pass if it must wait.
func (r *rig) decide(url string, headers ...string) (*Env, Verdict) {
	e := &Env{Facts: r.facts(url, headers...)}
	e.Begin(r.table.Routers[0])
	verdict := e.Decide(r.now)
	for ; verdict == Wait; verdict = e.Decide(r.now) {
		if e.Until != clock.Never {
			r.now = e.Until
			continue
		}
		select {
		case <-e.Waker.(wakeups):
		case <-time.After(time.Minute):
			r.Fatal("never woken")
		}
	}
	return e, verdict
}

// exchange returns what the backend and the client get. The backend answers with the given status and headers.
func (r *rig) exchange(status int, fields map[string]string, url string, headers ...string) (sent, answer string) {
	e, verdict := r.decide(url, headers...)
	defer func() { e.End(r.now.Add(1500 * time.Microsecond)) }()
	if verdict == Forward {
		sent = string(e.Request.AppendHead(nil, false))
		*e.Request = http1.Request{}
		e.Response.Start(status)
		for name, value := range fields {
			e.Response.Add(name, []byte(value))
		}
		e.FromBackend, e.Backend, e.BackendStatus, e.Attempts = true, "127.0.0.1:1", status, 1
	}
	if verdict == Drop || e.Respond(r.now) == Drop {
		return sent, "dropped"
	}
	return sent, string(e.Response.AppendHead(nil, http1.Body{}, http1.Persist)) + string(e.Body)
}

func (r *rig) status(url string, headers ...string) string {
	_, answer := r.exchange(200, nil, url, headers...)
	return strings.TrimPrefix(answer, http1.Version)[:3]
}

// expect checks that text has each piece, and lacks each that starts with "!".
func (r *rig) expect(text string, pieces ...string) {
	r.Helper()
	for _, piece := range pieces {
		if piece, unwanted := strings.CutPrefix(piece, "!"); strings.Contains(text, piece) == unwanted {
			r.Errorf("having %q should be %v in:\n%s", piece, !unwanted, text)
		}
	}
}
