package e2e

import (
	"bufio"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"

	"lb/internal/lbtest"
	"lb/internal/status"
)

func TestTCPModePassesBulkHalfCloseAndReset(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, `mode = "tcp"`, "")
		client := r.dial()
		backend := r.accept().send("220 the server speaks first\n")
		client.expect("220 the server speaks first\n")
		const size = 20 << 20
		go func() {
			io.Copy(client.Conn, noise(size))
			client.closeWrite()
		}()
		go func() {
			io.Copy(backend.Conn, backend.reader)
			backend.Close()
		}()
		if checksum(t, client.reader) != checksum(t, noise(size)) {
			t.Error("the stream came back changed")
		}

		second := r.dial().send("a")
		resetting := r.accept()
		resetting.expect("a")
		_ = resetting.Conn.(*net.TCPConn).SetLinger(0)
		resetting.Close()
		if _, err := second.rest(); err == nil {
			t.Error("a reset reached the client as a clean end")
		}
	})
}

func TestRedisCLIWhileAServerIsKilled(t *testing.T) {
	t.Parallel()
	servers := map[string]*lbtest.Process{}
	addresses := []string{lbtest.FreeAddr(t), lbtest.FreeAddr(t)}
	for _, address := range addresses {
		p := lbtest.Spawn(t, exec.Command(lbtest.Need(t, "redis-server"), "--bind", "127.0.0.1", "--port", lbtest.Port(address), "--save", "", "--dir", t.TempDir()))
		p.Await("redis to listen", func() bool { return lbtest.Accepts(address) })
		servers[lbtest.Port(address)] = p
	}
	lb := lbtest.Start(t, `
[[listener]]
address = "{{listen}}"
mode = "tcp"
pool = "redis"
[pool.redis]
backends = ["`+strings.Join(addresses, `", "`)+`"]
balance = "round-robin"`)
	lb.AwaitState(status.Up, addresses...)
	reached := func() map[string]int {
		ports := map[string]int{}
		for range 6 {
			out, err := exec.Command(lbtest.Need(t, "redis-cli"), "-p", lbtest.Port(lb.Addr("listen")), "config", "get", "port").CombinedOutput()
			if err != nil {
				t.Fatalf("redis-cli: %v: %s", err, out)
			}
			ports[strings.TrimPrefix(strings.TrimSpace(string(out)), "port\n")]++
		}
		return ports
	}
	killed, survivor := lbtest.Port(addresses[0]), lbtest.Port(addresses[1])
	if ports := reached(); ports[killed] != 3 || ports[survivor] != 3 {
		t.Errorf("connections went to %v", ports)
	}
	servers[killed].Kill()
	if ports := reached(); ports[survivor] != 6 {
		t.Errorf("after the kill, connections went to %v", ports)
	}
}

func TestProxyProtocolInAndOut(t *testing.T) {
	source, destination := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1111}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 2), Port: 2222}
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "proxy_protocol = true\ntrusted_proxies = [\"127.0.0.1\"]", `proxy_protocol = "v2"`)
		for _, version := range []byte{1, 2} {
			header, _ := proxyproto.HeaderProxyFromAddrs(version, source, destination).Format()
			r.dial().Write(append(header, lineEnds.Replace(plainGET)...))
			backend := r.accept()
			got, err := proxyproto.Read(backend.reader)
			if err != nil || got.Version != 2 || got.SourceAddr.String() != source.String() || got.DestinationAddr.String() != destination.String() {
				t.Fatalf("the backend got %+v, %v", got, err)
			}
			backend.expectHead("X-Forwarded-For: 192.0.2.1\n", "Connection: close\n")
		}
		r.dial().send(plainGET).expectEnd()

		untrusted := newRig(t, lbtest.New(t), "proxy_protocol = true\ntrusted_proxies = [\"127.0.0.9\"]", "")
		untrusted.dial().send("PROXY TCP4 192.0.2.1 192.0.2.2 1 2\n" + plainGET).expectHead("HTTP/1.1 400")
	})
}

func TestUnixSocketsOnBothSides(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		ln, err := net.Listen("unix", filepath.Join(lb.Dir, "back.sock"))
		if err != nil {
			t.Fatal(err)
		}
		defer ln.Close()
		lb.Write("lb.toml", "[[listener]]\naddress = \"unix:front.sock\"\npool = \"web\"\n[pool.web]\nbackends = [\"unix:back.sock\"]\ncheck.enabled = false")
		lb.Start().Kill() // leaves its socket behind
		lb.Start()
		conn, err := net.Dial("unix", filepath.Join(lb.Dir, "front.sock"))
		if err != nil {
			t.Fatal(err)
		}
		client := newWire(t, conn).send(plainGET)
		if conn, err = ln.Accept(); err != nil {
			t.Fatal(err)
		}
		backend := &wire{conn, t, bufio.NewReader(conn)}
		backend.expectRequest(plainGET)
		backend.send(plainOK).Close()
		client.expect(plainOK)
	})
}

func TestLocalhostIsTriedOnBothFamilies(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		port := lbtest.Port(lbtest.FreeAddr(t))
		frontBackend(lb, "localhost:"+port, "", "keep_alive = false")
		for _, host := range []string{"127.0.0.1", "[::1]"} {
			ln, err := net.Listen("tcp", host+":"+port)
			if err != nil {
				t.Skipf("this machine cannot listen on %s: %v", host, err)
			}
			client, backend := (&rig{lb, t, ln.(*net.TCPListener)}).open(plainGET)
			ln.Close()
			backend.send(plainOK)
			client.expect(plainOK)
		}
	})
}

func TestTunnelThatTimesOutWithBytesUnsentIsReset(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, `mode = "tcp"`, `timeout.tunnel = "1s"`)
		client := r.dial()
		io.Copy(r.accept().Conn, noise(1<<30)) // until lb gives up on the client
		if rest, err := client.rest(); err == nil && rest != "" {
			t.Errorf("the stream was cut after %d bytes, and ended cleanly", len(rest))
		}
	})
}
