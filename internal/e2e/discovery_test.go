package e2e

import (
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/miekg/dns"

	"lb/internal/discovery/dnstest"
	"lb/internal/freeport"
	"lb/internal/lbtest"
	"lb/internal/status"
)

// serveOnHost runs a backend that answers with its host, on a port that the test has reserved.
func serveOnHost(t *testing.T, host, port string) (address string, stop func()) {
	address = net.JoinHostPort(host, port)
	listener, err := freeport.Listen(address)
	if err != nil {
		t.Skipf("this loopback lacks %s: %v", host, err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, host) })}
	go func() { _ = server.Serve(listener) }()
	stop = func() { listener.Close(); server.Close() } // the server may not know its listener yet
	t.Cleanup(stop)
	return address, stop
}

func TestDiscoveryFollowsARestartedContainer(t *testing.T) {
	t.Parallel()
	port := lbtest.Port(lbtest.FreeAddr(t))
	before, stop := serveOnHost(t, "127.0.0.2", port)
	names := dnstest.Start(t, "web.test. 3600 A 127.0.0.2")
	lb := startChecked(t, "check.interval = '1h'\ndns = { refresh = '1h', nameservers = '"+names.Address+"' }", "web.test.:"+port)
	lb.servedBy("127.0.0.2")
	serveOnHost(t, "127.0.0.3", port)
	names.Set("web.test. 3600 A 127.0.0.3")
	stop()
	lb.servedBy("127.0.0.3") // long before the TTL ends, and with no error between
	lb.Await("the old address to go", func() bool { return lb.Backend(before).Address == "" })
}

func TestDiscoveryOutlastsAFailingDNS(t *testing.T) {
	t.Parallel()
	port := lbtest.Port(lbtest.FreeAddr(t))
	a, _ := serveOnHost(t, "127.0.0.2", port)
	b, _ := serveOnHost(t, "127.0.0.3", port)
	names := dnstest.Start(t)
	lb := startChecked(t, "dns = { refresh = '50ms', nameservers = '"+names.Address+"' }", "web.test.:"+port)
	lb.WaitLog("does not resolve yet")
	names.Set("web.test. 0 A 127.0.0.2", "web.test. 0 A 127.0.0.3")
	lb.AwaitState(status.Up, a, b)
	names.Set()
	lb.WaitLog("its last addresses stay")
	lb.servedBy("127.0.0.2", "127.0.0.3")
	names.Fail(dns.TypeA, dns.TypeAAAA)
	lb.MustCLI("reload")
	lb.servedBy("127.0.0.2", "127.0.0.3")
	lb.says("status", "does not resolve")
}

func TestDiscoverySRV(t *testing.T) {
	t.Parallel()
	a, b := lbtest.Named(t, "a"), lbtest.Named(t, "b")
	names := dnstest.Start(t, "host.test. 60 A 127.0.0.1",
		"_http._tcp.web.test. 60 SRV 1 3 "+lbtest.Port(a.Addr)+" host.test.", "_http._tcp.web.test. 60 SRV 2 1 "+lbtest.Port(b.Addr)+" host.test.")
	lb := startChecked(t, "dns.nameservers = '"+names.Address+"'\ncheck = { path = '/ready', timeout = '20s' }", "srv:_http._tcp.web.test.")
	lb.AwaitState(status.Up, a.Addr)
	lb.awaitBackend(b.Addr, status.Standby, "backup")
	lb.servedBy("a")
	if weight, host := lb.Backend(a.Addr).Weight, a.Requests()[0].Host; weight != 3 || host != "host.test:"+lbtest.Port(a.Addr) {
		t.Errorf("weight %d, probed as %s", weight, host)
	}
	a.Stop()
	lb.servedBy("b")
}

func TestDiscoveryLocalhostIsOneBackendInBothFamilies(t *testing.T) {
	t.Parallel()
	port := lbtest.Port(lbtest.FreeAddr(t))
	lb := startChecked(t, "", "localhost:"+port)
	for _, host := range []string{"127.0.0.1", "::1"} {
		_, stop := serveOnHost(t, host, port)
		lb.servedBy(host)
		if backends := lb.Status().Pools[0].Backends; len(backends) != 1 {
			t.Errorf("got %+v", backends)
		}
		stop()
	}
}
