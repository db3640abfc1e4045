package balancer

import (
	"bufio"
	"io"
	"net/http"
	"testing"

	"lb/internal/clock"
)

func TestDrainSparesARequestThatHasJustArrived(t *testing.T) {
	const request = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n"
	b, client := startInProcess(t, "")
	responses := bufio.NewReader(client)
	expectAnswer := func() {
		t.Helper()
		response, err := http.ReadResponse(responses, nil)
		if err != nil {
			t.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
	}
	io.WriteString(client, request)
	expectAnswer()

	ports := b.current.Load().ports
	for _, w := range b.workers {
		w.loop.Call(func() {
			for _, c := range w.clients {
				c.since = c.since.Add(-closeNotice)
				io.WriteString(client, request)
				for c.conn.Quiet(true) { // until the kernel has delivered it
				}
				ports[0].drainAt.Store(int64(clock.Now()))
				w.sweep(ports, false)
			}
		})
	}
	expectAnswer()
}
