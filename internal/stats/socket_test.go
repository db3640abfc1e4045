package stats

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/internal/fleet"
	"lb/internal/lbtest"
	"lb/internal/status"
)

type idleProcess struct{ cfg *config.Config }

func (idleProcess) Status() status.Status    { return status.Status{} }
func (p idleProcess) Config() *config.Config { return p.cfg }

// newServer has a pool web with the backends a and b, which are never probed.
func newServer(t *testing.T, socket string) *Server {
	loaded, err := config.NewDraft("lb.toml", config.Options{}).LoadTOML(`
		stats_socket = [{ address = "` + socket + `" }]
		listener = [{ address = "127.0.0.1:1", pool = "web" }]
		[pool.web]
		check.enabled = false
		backends = [{ address = "unix:/nowhere/a", name = "a" }, { address = "unix:/nowhere/b", name = "b" }]`)
	if err != nil {
		t.Fatal(err)
	}
	f := fleet.New(zerolog.Nop())
	t.Cleanup(f.Close)
	change, err := f.Prepare(loaded.Config)
	if err != nil {
		t.Fatal(err)
	}
	change.Commit()
	return New(idleProcess{loaded.Config}, f)
}

func FuzzCommands(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		f.Add(name + ";" + name + " web/a;" + name + " web/#2 7")
	}
	for _, seed := range []string{
		"", " ; ;", "help", "show stat web -1 -1 json", "show stat -1 4 2", "set weight web/a 9999999999999999999%", "set weight web/a -1%",
		"set server web/a state drain; set server web/b health down", "wait 1h", "wait -1 srv-removable web/a",
		"disable server web/a; wait 5s srv-removable web/a; del server web/a; show servers state web",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		s := newServer(t, "unix:unused")
		s.Close() // so that no wait lasts
		run := func(level config.StatsLevel) {
			var out strings.Builder
			(&session{Server: s, level: level, out: &out}).runLine(line)
			if answer := "\n" + out.String(); answer != "\n" && !strings.HasSuffix(answer, "\n\n") {
				t.Errorf("no empty line ends the answer %q", answer)
			}
		}
		servers := func() (text string) {
			for _, server := range s.fleet.Rosters("web")[0].Servers {
				text += fmt.Sprintln(server.Address, server.State, server.Share, server.Limit)
			}
			return text
		}
		before := servers()
		if run(config.StatsOperator); servers() != before {
			t.Errorf("an operator changed\n%sinto\n%s", before, servers())
		}
		// "add server" and "addr" would have lb look up or probe a made-up address. config/haproxy fuzzes those words.
		if !strings.Contains(line, "add") {
			run(config.StatsAdmin)
		}
	})
}

func TestLimitsAreRefusedInWords(t *testing.T) {
	address := lbtest.FreeAddr(t)
	s := newServer(t, address)
	defer s.Close()
	change, err := s.Prepare(s.process.Config())
	if err != nil || change.Commit() != nil {
		t.Fatal(err)
	}
	ask := func(text string) string {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(lbtest.Patience))
		_, _ = io.WriteString(conn, text)
		answer, _ := bufio.NewReader(conn).ReadString('\n')
		return answer
	}
	clients := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.clients)
	}
	if got := ask(fmt.Sprintf("%*s", maxLineBytes, "show cli level\n")); got != "operator\n" {
		t.Errorf("the longest line got %q", got)
	}
	if got := ask(strings.Repeat(" ", maxLineBytes)); !strings.Contains(got, "longer than 16384 bytes") {
		t.Errorf("a longer line got %q", got)
	}
	lbtest.Eventually(t, "the clients to leave", func() bool { return clients() == 0 })
	for range maxClients {
		if got := ask("prompt\n"); got != "\n" {
			t.Fatalf("a client within the limit got %q", got)
		}
	}
	if got := ask(""); !strings.Contains(got, "already have 100 clients") {
		t.Errorf("one client too many got %q", got)
	}
}
