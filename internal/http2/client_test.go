package http2

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"weak"

	"lb/internal/dial"
	"lb/internal/lbtest"
)

func TestConnectionThatTheBackendClosedIsFreed(t *testing.T) {
	backend := httptest.NewUnstartedServer(http.NotFoundHandler())
	backend.Config.Protocols = new(http.Protocols)
	backend.Config.Protocols.SetUnencryptedHTTP2(true)
	backend.Start()
	defer backend.Close()

	client := NewClient(dial.Plain)
	conn, err := client.reserve(t.Context(), backend.Listener.Addr().String(), "")
	if err != nil {
		t.Fatal(err)
	}
	response, err := conn.RoundTrip(lbtest.NewRequest(t, "GET", backend.URL, ""))
	if err != nil {
		t.Fatal(err)
	}
	io.Copy(io.Discard, response.Body)
	lbtest.Eventually(t, "the stream to end", func() bool { return conn.InFlight() == 0 })

	held := weak.Make(conn)
	backend.CloseClientConnections()
	lbtest.Eventually(t, "the connection to be collected", func() bool {
		runtime.GC()
		return held.Value() == nil
	})
	runtime.KeepAlive(client)
}
