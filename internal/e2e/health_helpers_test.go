package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"lb/internal/lbtest"
	"lb/internal/status"
)

// checkedLB is an lb with one round-robin pool, web, seen through its status.
type checkedLB struct {
	*lbtest.LB
	t *testing.T
}

// quickCheck is the end of a pool's table, and the start of its check's.
const quickCheck = "[pool.web.check]\npath = '/health'\ninterval = '50ms'\ntimeout = '20s'\n"

// inTurn keeps a stall of this machine from making a backend a suspect, which would change who gets each request.
const inTurn = "balance = 'round-robin'\nbreaker.outliers = false\n"

func checkedConfig(rest string, backends ...string) string {
	return fmt.Sprintf("[[listener]]\naddress = '{{listen}}'\npool = 'web'\n[pool.web]\n%shold = '30s'\nbackends = ['%s']\n%s",
		inTurn, strings.Join(backends, "', '"), rest)
}

func startChecked(t *testing.T, rest string, backends ...string) checkedLB {
	t.Helper()
	return checkedLB{lbtest.Start(t, checkedConfig(rest, backends...)), t}
}

// awaitBackend waits for a state, with a reason that contains the text.
func (lb checkedLB) awaitBackend(address string, state status.State, reason string) {
	lb.t.Helper()
	lb.Await(fmt.Sprint(address, " to be ", state, ": ", reason), func() bool {
		b := lb.Backend(address)
		return b.State == state && strings.Contains(b.Reason, reason)
	})
}

// awaitProbes waits for n more probes of a backend.
func (lb checkedLB) awaitProbes(address string, n uint64) {
	lb.t.Helper()
	count := func() uint64 { b := lb.Backend(address); return b.ProbesPassed + b.ProbesFailed }
	enough := count() + n
	lb.Await("more probes of "+address, func() bool { return count() >= enough })
}

func (lb checkedLB) awaitMonitor(name, backend string, state status.State, reason string) (found status.Monitor) {
	lb.t.Helper()
	lb.Await(fmt.Sprint("monitor ", name, " ", backend, " to be ", state, ": ", reason), func() bool {
		return slices.ContainsFunc(lb.Status().Monitors, func(m status.Monitor) bool {
			found = m
			return m.Name == name && m.Backend == backend && m.State == state && strings.Contains(m.Reason, reason)
		})
	})
	return found
}

// servedBy checks that a few requests all succeed, and that these answers and no others come.
func (lb checkedLB) servedBy(want ...string) {
	lb.t.Helper()
	got := map[string]int{}
	for range 8 {
		reply := lb.Get("/")
		if got[reply.Body]++; reply.Status != http.StatusOK {
			lb.t.Fatalf("got %d %s", reply.Status, reply.Body)
		}
	}
	if !slices.Equal(slices.Sorted(maps.Keys(got)), want) {
		lb.t.Fatalf("served by %v, want %v", got, want)
	}
}

// says checks that the output of a command, or a page of the admin server, has each text.
func (lb checkedLB) says(source string, texts ...string) {
	lb.t.Helper()
	var output string
	if strings.HasPrefix(source, "/") {
		output = lbtest.Get(lb.t, lb.AdminURL(source)).Body
	} else {
		output = strings.Join(strings.Fields(lb.MustCLI(strings.Fields(source)...)), " ")
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			lb.t.Errorf("%s lacks %q:\n%s", source, text, output)
		}
	}
}
