package discovery

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"lb/config"
	"lb/internal/discovery/dnstest"
	"lb/internal/lbtest"
)

func settings(servers ...string) *config.DNS {
	d := config.Defaults[config.DNS]()
	d.Nameservers, d.Refresh, d.Timeout = servers, time.Hour, lbtest.Patience
	return &d
}

func addresses(members []Member) string {
	var all []string
	for _, m := range members {
		all = append(all, m.Address)
	}
	return strings.Join(all, " ")
}

// follow returns a watcher, and a function that checks its next answer.
func follow(t *testing.T, q Query) (*Watcher, func(members, failure string)) {
	answers := make(chan Answer, 100)
	w := Watch(q, func(a Answer) { answers <- a })
	t.Cleanup(w.Stop)
	return w, func(members, failure string) {
		t.Helper()
		select {
		case a := <-answers:
			if addresses(a.Members) != members || (a.Err == nil) != (failure == "") || !strings.Contains(fmt.Sprint(a.Err), failure) {
				t.Fatalf("got %v, want %q and error %q", a, members, failure)
			}
		case <-time.After(lbtest.Patience):
			t.Fatalf("no answer; want %q", members)
		}
	}
}

func lookUp(t *testing.T, r *resolver, q Query) ([]Member, time.Duration) {
	t.Helper()
	members, ttl, err := r.resolve(t.Context(), &q)
	if err != nil {
		t.Fatal(err)
	}
	return choose(members, nil, 0), ttl
}

func TestIsName(t *testing.T) {
	for address, want := range map[string]bool{
		"web:80": true, "srv:_http._tcp.web": true, "localhost:80": false, "localhost.:80": false,
		"127.0.0.1:80": false, "[::1]:80": false, "unix:/run/app.sock": false,
	} {
		if IsName(address) != want {
			t.Errorf("IsName(%q) = %v", address, !want)
		}
	}
}

func TestFamilies(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t, "web.test. 30 A 127.0.0.2", "web.test. 7 AAAA ::1", "old.test. 30 A 127.0.0.3")
	for _, c := range []struct {
		name   string
		family config.Family
		want   string
		ttl    time.Duration
	}{
		{"web", config.FamilyAny, "127.0.0.2:80 [::1]:80", 7 * time.Second},
		{"web", config.OnlyIPv4, "127.0.0.2:80", 30 * time.Second},
		{"web", config.OnlyIPv6, "[::1]:80", 7 * time.Second},
		{"web", config.PreferIPv4, "127.0.0.2:80", 7 * time.Second},
		{"web", config.PreferIPv6, "[::1]:80", 7 * time.Second},
		{"old", config.PreferIPv6, "127.0.0.3:80", 30 * time.Second},
	} {
		q := Query{Address: c.name + ".test:80", DNS: settings(server.Address)}
		q.DNS.Family = c.family
		if members, ttl := lookUp(t, new(resolver), q); addresses(members) != c.want || ttl != c.ttl {
			t.Errorf("%s, %s: got %v for %s", c.name, c.family, members, ttl)
		}
	}
}

func TestHostsFileComesFirst(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t, "localhost. 30 A 127.0.0.9")
	members, _ := lookUp(t, new(resolver), Query{Address: "localhost:80", DNS: settings(server.Address)})
	if got := addresses(members); !strings.Contains(got, "127.0.0.1:80") || server.Queries() > 0 {
		t.Errorf("got %s after %d queries", got, server.Queries())
	}
}

func TestLargeAnswerComesOverTCP(t *testing.T) {
	t.Parallel()
	var records []string
	for i := range 1000 {
		records = append(records, fmt.Sprintf("web.test. 9 A 127.0.%d.%d", i/250, i%250+1))
	}
	members, ttl := lookUp(t, new(resolver), Query{Address: "web.test:80", DNS: settings(dnstest.Start(t, records...).Address)})
	if len(members) != 1000 || ttl != 9*time.Second {
		t.Errorf("got %d members for %s", len(members), ttl)
	}
}

func TestSRV(t *testing.T) {
	t.Parallel()
	services := []string{
		"_http._tcp.web.test. 30 SRV 1 5 81 a.test.", "_http._tcp.web.test. 30 SRV 1 0 82 a.test.",
		"_http._tcp.web.test. 30 SRV 2 1 83 b.test.", "_http._tcp.web.test. 30 SRV 1 1 84 missing.test.",
		"a.test. 30 A 127.0.0.2",
	}
	server := dnstest.Start(t, append(services, "b.test. 30 A 127.0.0.3")...)
	want := []Member{{"127.0.0.2:81", "a.test", 5, false}, {"127.0.0.2:82", "a.test", 0, false}, {"127.0.0.3:83", "b.test", 1, true}}
	var r resolver
	for _, when := range []string{"at first", "when one target stops resolving"} {
		if got, _ := lookUp(t, &r, Query{Address: "srv:_http._tcp.web.test", DNS: settings(server.Address)}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", when, got)
		}
		server.Set(services...)
	}
}

func TestOneFamilyFailing(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t, "web.test. 30 A 127.0.0.2", "web.test. 30 AAAA ::1")
	q, r := Query{Address: "web.test:80", DNS: settings(server.Address)}, new(resolver)
	lookUp(t, r, q)
	server.Fail(dns.TypeA)
	if got, _ := lookUp(t, r, q); len(got) != 2 {
		t.Errorf("a failed query lost its family: %v", got)
	}
	server.Fail()
	server.Set("web.test. 30 AAAA ::1")
	if got, _ := lookUp(t, r, q); addresses(got) != "[::1]:80" {
		t.Errorf("a withdrawn family stayed: %v", got)
	}
}

func TestSilentNameserverIsPassedOver(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	q := Query{Address: "web.test.:80", DNS: settings(silent.LocalAddr().String(), dnstest.Start(t, "web.test. 30 A 127.0.0.2").Address)}
	q.DNS.Timeout = 200 * time.Millisecond
	// On a busy machine the sound server may miss so short a timeout too.
	lbtest.Eventually(t, "an answer within one look-up", func() bool {
		members, _, _ := new(resolver).resolve(t.Context(), &q)
		return addresses(members) == "127.0.0.2:80"
	})
}

func TestLateNameThenTTLThenFailure(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t)
	_, next := follow(t, Query{Address: "web.test.:80", DNS: settings(server.Address)})
	next("", "looking up web.test.: no such host")
	server.Set("web.test. 0 A 127.0.0.2")
	next("127.0.0.2:80", "")
	server.Set("web.test. 0 A 127.0.0.3")
	next("127.0.0.3:80", "")
	server.Set()
	next("127.0.0.3:80", "no such host")
}

func TestRefreshBeatsTheTTLAndMaxKeepsWhatIsInUse(t *testing.T) {
	t.Parallel()
	server := dnstest.Start(t, "web.test. 3600 A 127.0.0.5")
	w, next := follow(t, Query{Address: "web.test:80", DNS: settings(server.Address), Max: 2})
	next("127.0.0.5:80", "")
	server.Set("web.test. 3600 A 127.0.0.3", "web.test. 3600 A 127.0.0.4", "web.test. 3600 A 127.0.0.5")
	for range 1000 {
		w.Refresh()
	}
	next("127.0.0.3:80 127.0.0.5:80", "")
	if n := server.Queries(); n > 6 {
		t.Errorf("a burst of refreshes made %d queries", n)
	}
}
