package e2e

import (
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"lb/internal/lbtest"
)

const (
	chunkedPOST = "POST / HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n"
	chunkedOK   = "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n"
)

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "").open(chunkedPOST)
		backend.send(chunkedOK)
		client.expect(chunkedOK)
		for range 3 {
			client.send("4\nping") // passed on before its chunk ends
			backend.expect("4\nping\n")
			client.send("\n")
			backend.send("4\npong\n")
			client.expect("4\npong\n")
		}
		// The upload goes on after the response has ended.
		backend.send("0\n\n")
		client.expect("0\n\n")
		client.send("4\nlast\n0\n\n" + plainGET)
		backend.expect("4\nlast\n0\n\n")
		backend.expectRequest(plainGET)
	})
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		backend := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) { io.Copy(w, r.Body) })
		client := dialWire(t, frontBackend(lb, backend.Addr, "", "").Addr("listen"))
		var requests strings.Builder
		for i := 100; i < 300; i++ {
			requests.WriteString("POST / HTTP/1.1\nHost: a\nContent-Length: 3\n\n" + strconv.Itoa(i))
		}
		client.send(requests.String()).closeWrite()
		for i := 100; i < 300; i++ {
			client.expectHead("HTTP/1.1 200")
			client.expect(strconv.Itoa(i))
		}
		client.expectEnd()
	})
}

func TestExpectIsTheBackendsToAnswer(t *testing.T) {
	const request = "PUT / HTTP/1.1\nHost: a\nExpect: 100-continue\nContent-Length: 2\n\n"
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "").open(request)
		backend.send("HTTP/1.1 100 Continue\n\n")
		client.expect("HTTP/1.1 100 Continue\n\n")
		client.send("hi")
		backend.expect("hi")
		backend.send(plainOK)
		client.expect(plainOK)

		client.send(request)
		backend.expectRequest(request)
		backend.send("HTTP/1.1 401 Unauthorized\nContent-Length: 0\n\n")
		client.expectHead("HTTP/1.1 401", "Connection: close")
		client.expectEnd()
		backend.expectEnd()
	})
}

func TestEarlyRefusalOfAnUploadReachesTheClient(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		client, backend := newRig(t, lb, "", "").open("POST / HTTP/1.1\nHost: a\nContent-Length: 30000000\n\n")
		go client.Write(make([]byte, 30_000_000))
		backend.expect(strings.Repeat("\x00", 1000))
		backend.send("HTTP/1.1 413 Too Large\nContent-Length: 3\n\nbig").Close()
		client.expectHead("HTTP/1.1 413", "Connection: close")
		client.expect("big")
	})
}

func TestCutResponsesNeverLookWhole(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", "")
		for _, partial := range []string{chunkedOK + "2\nok\n", "HTTP/1.1 200 OK\nContent-Length: 9\n\nok"} {
			client, backend := r.open(plainGET)
			backend.send(partial).Close()
			client.expect(partial)
			client.expectEnd()
		}
		client, backend := r.open("GET / HTTP/1.0\n\n")
		backend.send(chunkedOK + "2\nok\n")
		client.head()
		backend.Close()
		if _, err := client.rest(); err == nil {
			t.Error("a response without framing ended cleanly though it was cut")
		}

		client, backend = r.open(chunkedPOST + "2\nhi\n")
		backend.expect("2\nhi\n")
		client.Close()
		backend.expectEnd()
	})
}

func TestClientThatLeavesFreesItsBackend(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", "")
		for range 6 { // more than the breaker's streak
			client, backend := r.open(plainGET)
			client.Close()
			backend.expectEnd()
		}
		client, backend := r.open(plainGET)
		backend.send(chunkedOK + "2\nok\n")
		client.expect(chunkedOK + "2\nok\n")
		client.Close()
		backend.expectEnd()

		// One that has only finished sending is still answered.
		client = r.dial().send(plainGET)
		client.closeWrite()
		backend = r.accept()
		backend.head()
		client.expect("HT") // how lb tells the two apart
		backend.send(plainOK)
		client.expect(plainOK[2:])
		r.Await("the gauges to return to zero", func() bool {
			listener := r.Status().Listeners[0]
			return listener.Active == 0 && listener.Connections == 0 && listener.Responses[0] == 6
		})
	})
}

func TestUpgradeKeepsEarlyBytesAndHalfClose(t *testing.T) {
	const (
		request  = "GET / HTTP/1.1\nHost: a\nUpgrade: custom\nConnection: Upgrade\n\n"
		switched = "HTTP/1.1 101 Switching Protocols\nUpgrade: custom\nConnection: Upgrade\n\n"
	)
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", "")
		client := r.dial().send(request + "early")
		backend := r.accept()
		backend.expectRequest(request)
		backend.send(switched + "hello")
		client.expect(switched + "hello")
		client.closeWrite()
		backend.expect("early")
		backend.expectEnd()
		backend.send("bye").Close()
		client.expect("bye")
		client.expectEnd()
	})
}

func TestTimeoutsMeasureStallsOnly(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, `timeout = { head = "2s", idle = "2s" }`, `timeout = { response = "2s", stall = "2s" }`)
		silent, slowHead := r.dial(), r.dial().send("GET / HTTP/1.1\n")
		unanswered, _ := r.open("POST / HTTP/1.1\nHost: a\n\n")
		stalledUpload, _ := r.open(chunkedPOST)
		stalledDownload, stalling := r.open(plainGET)
		stalling.send(chunkedOK)
		const events = "HTTP/1.1 200 OK\nContent-Type: text/event-stream\nTransfer-Encoding: chunked\n\n"
		listener, source := r.open(plainGET)
		source.send(events)
		listener.expect(events)

		uploader, receiver := r.open(chunkedPOST)
		downloader, sender := r.open(plainGET)
		sender.send(chunkedOK)
		downloader.expect(chunkedOK)
		for range 30 {
			time.Sleep(100 * time.Millisecond)
			uploader.send("1\nu\n")
			receiver.expect("1\nu\n")
			sender.send("1\nd\n")
			downloader.expect("1\nd\n")
		}

		silent.expectEnd()
		slowHead.expectHead("HTTP/1.1 408")
		unanswered.expectHead("HTTP/1.1 504", "error=http_response_timeout")
		stalledUpload.expectHead("HTTP/1.1 408")
		if rest, _ := stalledDownload.rest(); strings.HasSuffix(rest, "0\r\n\r\n") {
			t.Error("a stalled response looks whole")
		}
		source.send("1\ne\n")
		listener.expect("1\ne\n")
	})
}

func TestIdleBackendConnectionsAreWatchedAndRetired(t *testing.T) {
	const post = "POST / HTTP/1.1\nHost: a\nContent-Length: 0\n\n"
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", `timeout.idle = "5m"`)
		answer := func(request, response string) (client, backend *wire) {
			client, backend = r.open(request)
			backend.send(response)
			client.head()
			return client, backend
		}
		_, backend := answer(plainGET, "HTTP/1.1 204 \nKeep-Alive: timeout=1, max=9\n\n")
		backend.expectEnd()

		_, backend = answer(post, plainOK)
		backend.send("HTTP/1.1 408 Timeout\nContent-Length: 0\n\n")
		backend.expectEnd()

		_, backend = answer(post, plainOK+"surplus")
		backend.expectEnd()

		_, backend = answer("GET / HTTP/1.1\nHost: a\nAuthorization: NTLM x\n\n", plainOK)
		backend.expectEnd()

		// A read that meets a close on a used connection gets a fresh one; a write is never repeated.
		client, backend := answer(plainGET, "HTTP/1.1 204 \n\n")
		client.send(plainGET)
		backend.head()
		backend.Close()
		backend = r.accept()
		backend.head()
		backend.send("HTTP/1.1 204 \nKeep-Alive: timeout=60\n\n")
		client.expectHead("HTTP/1.1 204")
		client.send(post)
		backend.head()
		backend.Close()
		client.expectHead("HTTP/1.1 502", "error=connection_terminated")
	})
}

// noise is size bytes that depend only on size.
func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func checksum(t *testing.T, r io.Reader) uint32 {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, r); err != nil {
		t.Error(err)
	}
	return sum.Sum32()
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	if r.ContentLength > 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
	}
	w.Header().Set("X-Protocol", r.Proto)
	io.Copy(w, r.Body)
}

// checkEcho sends bodies that are larger than every buffer on the way, sized and chunked.
func checkEcho(t *testing.T, client *http.Client, url string) {
	t.Helper()
	for _, size := range []int64{1, 70_000, 12 << 20} {
		for _, declared := range []int64{size, -1} {
			request, _ := http.NewRequest(http.MethodPost, url, noise(size))
			request.ContentLength = declared
			response, err := client.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			if got := checksum(t, response.Body); got != checksum(t, noise(size)) {
				t.Errorf("%d bytes, declared as %d, came back changed with status %d", size, declared, response.StatusCode)
			}
			response.Body.Close()
		}
	}
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		frontBackend(lb, lbtest.Serve(t, echoBody).Addr, "", "")
		checkEcho(t, &http.Client{Transport: &http.Transport{}, Timeout: 2 * lbtest.Patience}, lb.URL("/"))
	})
}

func TestRetriedRequestKeepsItsBody(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		r := newRig(t, lb, "", `timeout.idle = "5m"`)
		client, backend := r.open(plainGET)
		backend.send(plainOK)
		client.expect(plainOK)

		client.send("GET / HTTP/1.1\nHost: a\nTransfer-Encoding: chunked\n\n1\na\n")
		backend.head()
		backend.expect("1\na\n")
		client.send("1\nb\n")
		backend.expect("1\nb\n")
		backend.Close()
		backend = r.accept()
		backend.head()
		client.send("1\nc\n0\n\n")
		backend.expect("1\na\n1\nb\n1\nc\n0\n\n")
		backend.send(plainOK)
		client.expect(plainOK)

		// Past the limit the body is not kept, so the request cannot go again.
		body := strings.Repeat("x", 65<<10)
		client.send("GET / HTTP/1.1\nHost: a\nContent-Length: " + strconv.Itoa(len(body)) + "\n\n" + body)
		backend.head()
		backend.expect(body)
		backend.Close()
		client.expectHead("HTTP/1.1 502")
	})
}
