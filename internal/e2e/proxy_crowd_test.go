package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"lb/internal/lbtest"
)

// Clients leave and backends fail at random. A reply that looks whole must be
// the right one, no write may run twice, and nothing may be left held.
func TestCrowdWithFaultsGetsNoCrossedOrRepeatedAnswers(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		var writes sync.Map
		backend := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if _, again := writes.LoadOrStore(r.URL.Path, true); again && r.Method == http.MethodPost {
				t.Errorf("%s was sent twice", r.URL.Path)
			}
			switch fault := rand.IntN(30); {
			case err != nil, fault == 0:
				panic(http.ErrAbortHandler)
			case fault == 1:
				w.Write(body[:len(body)/2])
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			case fault == 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case fault%2 == 0:
				w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			}
			w.Write(body)
		})
		frontBackend(lb, backend.Addr, "", "")
		var clients sync.WaitGroup
		for id := range uint64(16) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(id, 0))
				for visit := range 8 {
					visitAtRandom(t, lb.Addr("listen"), fmt.Sprintf("/%d/%d/", id, visit), random)
				}
			})
		}
		clients.Wait()
		lb.Await("the gauges to return to zero", func() bool {
			now := lb.Status()
			return now.Listeners[0].Active == 0 && now.Listeners[0].Connections == 0 && now.Pools[0].Backends[0].Active == 0
		})
		if answered := lb.Status().Listeners[0].Responses[2]; answered < 100 || strings.Contains(lb.Log(), "panic") {
			t.Errorf("%d requests succeeded, and the log is:\n%s", answered, lb.Log())
		}
	})
}

// visitAtRandom has bodies echoed on one connection until something fails or it walks away.
func visitAtRandom(t *testing.T, address, prefix string, random *rand.Rand) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(lbtest.Patience))
	responses := bufio.NewReader(conn)
	for i := range 10 {
		path := prefix + strconv.Itoa(i)
		body := strings.Repeat(path, 1<<random.IntN(15))
		request := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", []string{"GET", "POST"}[random.IntN(2)], path, len(body), body)
		if random.IntN(15) == 0 {
			io.WriteString(conn, request[:len(request)>>random.IntN(2)])
			return
		}
		io.WriteString(conn, request)
		response, err := http.ReadResponse(responses, nil)
		if err != nil {
			t.Errorf("%s got no answer: %v", path, err)
			return
		}
		got, err := io.ReadAll(response.Body)
		if err == nil && response.Header.Get("Proxy-Status") == "" && string(got) != body {
			t.Errorf("%s got %d bytes in place of %d: %.40q", path, len(got), len(body), got)
		}
		if err != nil || response.Close {
			return
		}
	}
}
