package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"lb/internal/lbtest"
)

const acceptGzip = "Accept-Encoding: gzip"

func prose(size int) string {
	var text strings.Builder
	for line := 0; text.Len() < size; line++ {
		fmt.Fprintf(&text, "This is line %d of a page that says little.\n", line)
	}
	return text.String()[:size]
}

// serveProse answers /SIZE with a Content-Length, and /SIZE?chunked with a chunk for each line.
func serveProse(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", "max-age=3600")
	if r.URL.RawQuery != "chunked" {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		io.WriteString(w, prose(size))
		return
	}
	conn, out, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	out.WriteString("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")
	for line := range strings.Lines(prose(size)) {
		fmt.Fprintf(out, "%x\r\n%s\r\n", len(line), line)
	}
	out.WriteString("0\r\n\r\n")
	out.Flush()
}

func expectGzipped(t *testing.T, reply lbtest.Reply, size int, headers ...string) {
	t.Helper()
	expectHeaders(t, reply.Header, append(headers, "Content-Encoding: gzip", "Vary: Accept-Encoding")...)
	reader, err := gzip.NewReader(strings.NewReader(reply.Body))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(reader); string(got) != prose(size) || err != nil || len(reply.Body) > size/4 {
		t.Errorf("%d bytes gave %d of %d, %v", len(reply.Body), len(got), size, err)
	}
}

func TestCompression(t *testing.T) {
	onBothIO(t, func(t *testing.T, lb *lbtest.LB) {
		frontBackend(lb, lbtest.Serve(t, serveProse).Addr, "compress = true", "")
		for _, size := range []int{1024, 20_000, 700_000} {
			expectGzipped(t, lb.Get(fmt.Sprint("/", size), acceptGzip), size)
			expectGzipped(t, lb.Get(fmt.Sprint("/", size, "?chunked"), acceptGzip), size)
		}
		expectReply(t, lb.Get("/2000"), 200, prose(2000), "Vary: Accept-Encoding", "Content-Length: 2000")
		expectReply(t, lb.Get("/1023", acceptGzip), 200, prose(1023), "Vary: ")
		expectReply(t, lbtest.Do(t, "HEAD", lb.URL("/2000"), "", acceptGzip), 200, "", "Content-Length: 2000", "Content-Encoding: ")
	})
}

func TestCompressionOfStoredRepliesAndForCurl(t *testing.T) {
	t.Parallel()
	web := lbtest.Serve(t, serveProse)
	lb := ruled(t, web, web, `
compress = { encodings = "deflate" }
[[route]]
path = "/3"
cache = true
compress = { level = 9 }
request = [{ remove_header = "Accept-Encoding" }]`)
	expectGzipped(t, lb.Get("/300000", acceptGzip), 300_000, cacheMiss)
	for range 2 { // the first hit compresses, and the second reuses that
		expectGzipped(t, lb.Get("/300000", acceptGzip), 300_000, cacheHit)
	}
	expectReply(t, lb.Get("/300000"), 200, prose(300_000), cacheHit)

	for _, version := range []string{"--http1.0", "--http1.1"} {
		for size, encoding := range map[int]string{200_000: "deflate", 300_000: "gzip"} {
			out, err := exec.Command(lbtest.Need(t, "curl"), "-si", "--noproxy", "*", "--compressed", version, lb.URL(fmt.Sprint("/", size))).Output()
			if head, body, _ := strings.Cut(string(out), "\r\n\r\n"); err != nil || body != prose(size) || !strings.Contains(head, "Content-Encoding: "+encoding) {
				t.Errorf("curl %s: %v, %d bytes after\n%s", version, err, len(body), head)
			}
		}
	}
}

// The backend sends each line only when the client has read the one before, so any holding back is a deadlock.
func TestCompressionAndTheCacheHoldBackNoStream(t *testing.T) {
	t.Parallel()
	lines := make(chan string)
	web := lbtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.URL.Path[1:])
		w.Header().Set("Cache-Control", "max-age=3600")
		for w.(http.Flusher).Flush(); ; w.(http.Flusher).Flush() {
			line := <-lines
			if line == "" {
				panic(http.ErrAbortHandler)
			}
			io.WriteString(w, line)
		}
	})
	lb := ruled(t, web, web, "[[route]]\ncache = true\ncompress = true")
	client := http.Client{Timeout: lbtest.Patience} // it asks for gzip and decodes it
	for mediaType, compressed := range map[string]bool{"text/event-stream": false, "text/plain": true} {
		response, err := client.Get(lb.URL("/" + mediaType))
		if err != nil || response.Uncompressed != compressed {
			t.Fatalf("%s: %+v, %v", mediaType, response, err)
		}
		for _, line := range []string{"data: 1\n\n", prose(100_000), "data: 3\n\n"} {
			lines <- line
			got := make([]byte, len(line))
			if _, err := io.ReadFull(response.Body, got); err != nil || string(got) != line {
				t.Fatalf("%s: got %.20q, %v", mediaType, got, err)
			}
		}
		lines <- ""
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%s: a body that was cut short looks whole", mediaType)
		}
		response.Body.Close()
	}
}
