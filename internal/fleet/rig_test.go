package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/lbtest"
	"lb/pool"
)

// rig is a fleet with a pool named web.
type rig struct {
	*Fleet
	t   testing.TB
	web *pool.Pool
}

func newRig(t testing.TB, format string, args ...any) *rig {
	r := &rig{Fleet: New(zerolog.Nop()), t: t}
	t.Cleanup(r.Close)
	r.load(format, args...)
	return r
}

// unprobed is a pool's setting for backends that need not exist.
const unprobed = "check.enabled = false\n"

func (r *rig) prepare(text string) *Change {
	r.t.Helper()
	cfg, err := config.ParseTOML("lb.toml", []byte("[[listener]]\naddress = '127.0.0.1:0'\n"+text))
	if err != nil {
		r.t.Fatal(err)
	}
	change, err := r.Prepare(cfg)
	if err != nil {
		r.t.Fatal(err)
	}
	return change
}

func (r *rig) load(format string, args ...any) {
	r.t.Helper()
	change := r.prepare("[pool.web]\n" + fmt.Sprintf(format, args...))
	change.Commit()
	r.web = change.Pool("web")
}

func (r *rig) must(_ string, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// members lists the first pool's backends as "address state weight".
func (r *rig) members() string {
	var list []string
	for _, b := range r.Status().Pools[0].Backends {
		list = append(list, fmt.Sprint(b.Address, " ", b.State, " ", b.Weight))
	}
	return strings.Join(list, ", ")
}

func (r *rig) expect(want string) {
	r.t.Helper()
	if got := r.members(); got != want {
		r.t.Fatalf("members are %q, want %q", got, want)
	}
}

func (r *rig) await(want string) {
	r.t.Helper()
	lbtest.Eventually(r.t, want, func() bool { return r.members() == want })
}

type noWaker struct{}

func (noWaker) Wake() {}

// begin starts a request, and returns what ends it.
func (r *rig) begin() (end func()) {
	r.t.Helper()
	web, request, lease := r.web, &pool.Request{Waker: noWaker{}}, &pool.Lease{}
	if got := web.Acquire(request, lease, clock.Now()); got.Verdict != pool.Granted {
		r.t.Fatalf("no backend: %v", got.Reason)
	}
	return func() {
		lease.End(pool.Answered, clock.Now())
		web.Finish(request, clock.Now())
	}
}
