package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
)

// rig is an owner of monitors on a fake clock, with a pool whose backends are named "0", "1" and so on.
type rig struct {
	*testing.T
	sync.Mutex
	set       *Set
	text      string
	guards    []*Guard
	dead      sync.Map
	withdrawn bool
	events    []status.Event
}

func (r *rig) Record(e status.Event) {
	e.Time = time.Now()
	r.events = append(r.events, e)
}
func (r *rig) Reconsider(clock.Instant) {}
func (r *rig) Withdrawn() bool          { return r.withdrawn }

func (r *rig) locked(work func(clock.Instant)) {
	r.Lock()
	defer r.Unlock()
	work(clock.Now())
}

func withRig(t *testing.T, backends int, text string, test func(*rig)) {
	if _, err := exec.LookPath("true"); err != nil {
		t.Skip("healing needs the program true")
	}
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // the fake clock starts before package clock's origin
		prober := healthcheck.New()
		defer prober.Close()
		r := &rig{T: t, text: text, guards: make([]*Guard, backends)}
		r.set = New(Host{Prober: prober, Log: zerolog.Nop(), Locked: r.locked, Record: r.Record})
		r.reload()
		test(r)
	})
}

func (r *rig) reload() {
	cfg, err := config.ParseTOML("lb.toml", []byte("[[listener]]\naddress = ':1'\n[pool.web]\nbackends = [':1']\n"+r.text))
	if err != nil {
		r.Fatal(err)
	}
	plan, err := Prepare(cfg)
	if err != nil {
		r.Fatal(err)
	}
	for probe := range plan.dials {
		plan.dials[probe] = r.dial
	}
	r.locked(func(clock.Instant) {
		r.set.Commit(plan)
		for i, g := range r.guards {
			name := fmt.Sprint(i)
			check := r.set.host.Prober.Watch(healthcheck.Spec{Check: &config.Check{}})
			r.guards[i] = r.set.Guard(g, &Backend{Pool: "web", Address: name, Name: name, Label: name, Check: check, Controls: r})
		}
	})
}

func (r *rig) dial(_ context.Context, address, _ string) (net.Conn, error) {
	if _, dead := r.dead.Load(address); dead {
		return nil, &net.OpError{Op: "dial", Err: errors.New("gone")}
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func (r *rig) kill(backends ...string) {
	for _, address := range backends {
		r.dead.Store(address, true)
	}
}

// pass lets time go by, and returns when events with the text came meanwhile.
func (r *rig) pass(d time.Duration, text string) (times []time.Duration) {
	start := time.Now()
	r.locked(func(clock.Instant) { r.events = nil })
	for time.Since(start) < d {
		time.Sleep(250 * time.Millisecond)
		r.locked(func(clock.Instant) { r.set.Tick() })
		synctest.Wait()
	}
	for _, e := range r.events {
		if strings.Contains(e.Message, text) {
			times = append(times, e.Time.Sub(start))
		}
	}
	return times
}

func (r *rig) expect(n int, text string, within time.Duration) []time.Duration {
	r.Helper()
	times := r.pass(within, text)
	if len(times) != n {
		r.Fatalf("want %d of %q, got %v", n, text, r.events)
	}
	return times
}

const (
	healing = "[pool.web.liveness]\nheal = { command = ['true'], attempts = 3, backoff = '1m' }\n"
	healed  = "healing attempt"
)

func TestHealingBacksOffAndGivesUp(t *testing.T) {
	withRig(t, 1, healing, func(r *rig) {
		r.kill("0") // from the start, as a backend that boots with lb is
		times := r.expect(3, healed, 4*time.Minute)
		if times[0] < 20*time.Second || times[1]-times[0] < time.Minute || times[2]-times[1] < 2*time.Minute {
			r.Errorf("healed at %v", times)
		}
		r.reload()
		r.expect(1, "given up", time.Hour)
		if s := r.set.Status()[0]; s.Heals != 3 || s.State != status.Down || !strings.Contains(s.Reason, "given up") {
			r.Errorf("%+v", s)
		}
	})
}

func TestOnlyALastingRecoveryRenewsTheAttempts(t *testing.T) {
	withRig(t, 1, healing, func(r *rig) {
		for _, want := range []int{1, 1, 1, 0} {
			r.kill("0")
			r.expect(want, healed, 45*time.Second)
			r.dead.Clear()
			r.pass(5*time.Minute, "")
		}
		r.pass(6*time.Minute, "")
		r.kill("0")
		r.expect(1, "attempt 1 of 3", 45*time.Second)
	})
}

func TestHealingHoldsOffWhenMostFailTogether(t *testing.T) {
	for _, c := range []struct{ size, failing, heals int }{{1, 1, 1}, {2, 1, 1}, {2, 2, 0}, {3, 2, 0}, {4, 2, 2}, {9, 4, 4}, {9, 5, 0}} {
		// With fall 1 the first to notice must not act before the others have been asked.
		for _, fall := range []string{"fall = 1", "fall = 3"} {
			withRig(t, c.size, healing+fall, func(r *rig) {
				r.pass(time.Minute, "")
				for i := range c.failing {
					r.kill(fmt.Sprint(i))
				}
				r.expect(c.heals, healed, 50*time.Second)
				r.dead.Clear()
				r.expect(0, healed, time.Minute) // nor as they recover, one by one
			})
		}
	}
}

func TestAStragglerIsHealedAfterTheOutage(t *testing.T) {
	withRig(t, 3, healing, func(r *rig) {
		r.kill("0", "1", "2")
		r.expect(3, "something that they share", 10*time.Minute)
		r.dead.Clear()
		r.kill("2")
		r.expect(1, "liveness of 2 keeps failing", time.Minute)
	})
}

func TestADrainedBackendIsLeftAlone(t *testing.T) {
	withRig(t, 1, healing, func(r *rig) {
		r.withdrawn = true
		r.kill("0")
		r.expect(0, healed, time.Hour)
	})
}

func TestHeartbeatDeadline(t *testing.T) {
	withRig(t, 0, "[watch.job]\nheartbeat = { deadline = '10m', token = 't' }\nheal.command = ['true']", func(r *rig) {
		beat := func(name, given string) (err error) {
			r.locked(func(now clock.Instant) {
				err = r.set.Beat(name, func(token string) bool { return token == given }, now)
			})
			return err
		}
		for range 3 {
			r.expect(0, "is down", 9*time.Minute)
			r.reload()
			if err := beat("job", "t"); err != nil {
				r.Fatal(err)
			}
		}
		for _, wrong := range [][2]string{{"job", "x"}, {"other", "t"}, {"web/0", ""}} {
			if err := beat(wrong[0], wrong[1]); !errors.Is(err, ErrUnknownHeartbeat) {
				r.Errorf("%v: %v", wrong, err)
			}
		}
		r.expect(1, "is down: no heartbeat for 10m", 11*time.Minute)
		r.expect(0, healed, 8*time.Minute) // the job that was started again has its whole deadline
		r.expect(1, "attempt 2", 2*time.Minute)
		_ = beat("job", "t")
		r.expect(1, "is up again", time.Second)
	})
}

func TestAgentLines(t *testing.T) {
	for line, want := range map[string][]string{
		"up 75%":                     {"up true", "weight 8"},
		"DOWN # 50% of disk, ready":  {"up false"},
		"stopped,drain\tmaxconn:30":  {"up false", "admin 1", "limit 30"},
		"ready maint weight:3":       {"admin 2", "weight 3"},
		"0%":                         {"weight 0"},
		"1%":                         {"weight 1"},
		"weight:200%":                {"weight 20"},
		"2000000000%":                {"weight 65535"},
		"-5% 12 maxconn:x upper x:1": nil,
	} {
		var got []string
		r := parseReport(line, 10)
		got = appendSet(appendSet(appendSet(appendSet(got, "up", r.up), "admin", (*uint8)(r.Admin)), "weight", r.Weight), "limit", r.Limit)
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", line, got, want)
		}
	}
}

func appendSet[T any](list []string, name string, value *T) []string {
	if value == nil {
		return list
	}
	return append(list, fmt.Sprint(name, " ", *value))
}
