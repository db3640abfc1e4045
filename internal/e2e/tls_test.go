package e2e

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"lb/internal/certs/selfsigned"
	"lb/internal/lbtest"
)

func clientWith(settings *tls.Config, http2 bool) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: settings, ForceAttemptHTTP2: http2}, Timeout: 2 * lbtest.Patience}
}

// handshake makes one request over TLS and returns the connection's state.
func handshake(t *testing.T, address string, settings *tls.Config) (tls.ConnectionState, error) {
	conn, err := tls.Dial("tcp", address, settings)
	if err != nil {
		return tls.ConnectionState{}, err
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, err := io.ReadAll(newWire(t, conn).reader)
	if err == nil && !strings.HasPrefix(string(reply), "HTTP/1.1 200") {
		t.Errorf("got %q", reply)
	}
	return conn.ConnectionState(), err
}

func TestTLSOnBothSidesCarriesLargeBodies(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		front, back := selfsigned.New("front"), selfsigned.New("back")
		backend := httptest.NewUnstartedServer(http.HandlerFunc(echoBody))
		backend.TLS = &tls.Config{Certificates: []tls.Certificate{back.Pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: selfsigned.Trusted(front).RootCAs}
		backend.StartTLS()
		t.Cleanup(backend.Close)
		lb.Write("front.pem", front.PEM())
		lb.Write("ca.pem", back.CertPEM)
		frontBackend(lb, backend.Listener.Addr().String(), `tls.cert = "front.pem"`, `tls = { ca = "ca.pem", server_name = "back", cert = "front.pem" }
timeout.connect = "1m"`)

		dialWire(t, lb.Addr("listen")).send("\x16\x03") // a stalled handshake holds up nobody
		checkEcho(t, clientWith(selfsigned.Trusted(front), false), "https://"+lb.Addr("listen"))
		if reply := lb.Get("/"); reply.Status != 400 || !strings.Contains(reply.Body, "https://") {
			t.Errorf("plain HTTP got %d %q", reply.Status, reply.Body)
		}
	})
}

func TestBackendCertificatesAreVerifiedByDefault(t *testing.T) {
	t.Parallel()
	back := selfsigned.New("back")
	backend := httptest.NewUnstartedServer(http.HandlerFunc(echoBody))
	backend.TLS = &tls.Config{Certificates: []tls.Certificate{back.Pair}}
	backend.StartTLS()
	t.Cleanup(backend.Close)
	for settings, want := range map[string]int{
		`tls = true`: 502,
		`tls = { ca = "ca.pem", server_name = "other" }`:                   502,
		`tls = { ca = "ca.pem", server_name = "other", verify = "chain" }`: 200,
		`tls = { verify = "chain" }`:                                       502,
		`tls = { verify = "none" }`:                                        200,
	} {
		lb := lbtest.New(t)
		lb.Write("ca.pem", back.CertPEM)
		reply := frontBackend(lb, backend.Listener.Addr().String(), "", "hold = '0s'\ntimeout.connect = '1m'\n"+settings).Get("/")
		if reply.Status != want || want == 502 && !strings.Contains(reply.Header.Get("Proxy-Status"), "tls_protocol_error") {
			t.Errorf("%s: got %d %s, want %d", settings, reply.Status, reply.Header.Get("Proxy-Status"), want)
		}
	}
}

func TestCertificatesByNameResumptionAndRenewal(t *testing.T) {
	t.Parallel()
	first, wild, renewed := selfsigned.New("first.test"), selfsigned.New("*.wild.test"), selfsigned.New("renewed.test")
	lb, backend := lbtest.New(t), lbtest.Named(t, "a")
	lb.Write("first.crt", first.CertPEM)
	lb.Write("first.key", first.KeyPEM)
	lb.Write("more/wild.pem", wild.PEM())
	frontBackend(lb, backend.Addr, `tls = { cert = "first.crt", key = "first.key", certs = [{ cert = "more" }] }`, "")
	served := func(name string) string {
		state, err := handshake(t, lb.Addr("listen"), &tls.Config{ServerName: name, InsecureSkipVerify: true})
		if err != nil {
			t.Fatal(err)
		}
		return state.PeerCertificates[0].Subject.CommonName
	}
	for name, want := range map[string]string{"first.test": "first.test", "A.Wild.test": "*.wild.test", "unknown": "first.test"} {
		if got := served(name); got != want {
			t.Errorf("%s got the certificate of %s", name, got)
		}
	}
	if proto := backend.Requests()[0].Header.Get("X-Forwarded-Proto"); proto != "https" {
		t.Errorf("X-Forwarded-Proto is %q", proto)
	}
	if _, err := handshake(t, lb.Addr("listen"), &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}); err == nil {
		t.Error("TLS 1.1 was accepted")
	}
	resuming := selfsigned.Trusted(first)
	resuming.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for _, want := range []bool{false, true} {
		if state, err := handshake(t, lb.Addr("listen"), resuming); err != nil || state.DidResume != want {
			t.Errorf("resumed: %v, %v; want %v", state.DidResume, err, want)
		}
	}

	lb.Write("first.crt", renewed.CertPEM) // not yet its key
	lb.WaitLog("the old certificate stays in use")
	if result := lb.CLI("reload"); result.Code != 1 || !strings.Contains(result.Stderr, "first.crt") || !strings.Contains(result.Stderr, "does not match") {
		t.Errorf("reload with a mismatched key: %+v", result)
	}
	if got := served(""); got != "first.test" {
		t.Errorf("serving %s", got)
	}
	lb.Write("first.key", renewed.KeyPEM)
	lb.Await("the renewed certificate", func() bool { return served("") == "renewed.test" })
}

func TestCheckNamesWhatIsWrongWithACertificate(t *testing.T) {
	t.Parallel()
	lb := lbtest.New(t)
	lb.Write("expired.pem", selfsigned.Expiring("a", time.Now().Add(-time.Hour)).PEM())
	lb.Write("keyless.pem", selfsigned.New("a").CertPEM)
	for file, cause := range map[string]string{"expired.pem": "expired on", "keyless.pem": "key", "missing.pem": "no such file"} {
		lb.Write("lb.toml", "[[listener]]\naddress = \"{{listen}}\"\npool = \"web\"\ntls.cert = \""+file+"\"\n[pool.web]\nbackends = [\"{{a}}\"]")
		if result := lb.CLI("check"); result.Code != 1 || !strings.Contains(result.Stderr, "lb.toml:4") || !strings.Contains(result.Stderr, file) || !strings.Contains(result.Stderr, cause) {
			t.Errorf("%s: %+v", file, result)
		}
	}
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	server, member, stranger := selfsigned.New("server"), selfsigned.New("member"), selfsigned.New("stranger")
	for _, optional := range []string{"false", "true"} {
		lb := lbtest.New(t)
		lb.Write("server.pem", server.PEM())
		lb.Write("ca.pem", member.CertPEM)
		frontBackend(lb, lbtest.Named(t, "a").Addr, `tls = { cert = "server.pem", client_ca = "ca.pem", client_optional = `+optional+` }`, "")
		for shown, want := range map[*tls.Certificate]bool{&member.Pair: true, &stranger.Pair: false, {}: optional == "true"} {
			settings := selfsigned.Trusted(server)
			settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown, nil }
			if _, err := handshake(t, lb.Addr("listen"), settings); (err == nil) != want {
				t.Errorf("optional = %s: error %v, want let in: %v", optional, err, want)
			}
		}
	}
}

func TestHalfCloseOverTLSLosesNothing(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		front := selfsigned.New("front")
		lb.Write("front.pem", front.PEM())
		r := newRig(t, lb, "mode = \"tcp\"\ntls.cert = \"front.pem\"", "")
		for range 5 {
			conn, err := tls.Dial("tcp", r.Addr("listen"), selfsigned.Trusted(front))
			if err != nil {
				t.Fatal(err)
			}
			client, backend := newWire(t, conn), r.accept()
			const size = 1 << 20
			go func() {
				io.Copy(backend.Conn, noise(size))
				backend.closeWrite()
			}()
			if checksum(t, client.reader) != checksum(t, noise(size)) {
				t.Fatal("the stream arrived changed")
			}
			client.send("bye")
			backend.expect("bye")
		}
	})
}
