package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"lb/internal/lbtest"
)

// witness is a backend that notes what it gets.
type witness struct {
	*lbtest.Backend
	name string

	mu                           sync.Mutex
	seen, lastProbe, probeAnswer string
}

func newWitness(t *testing.T, name string) *witness {
	w := &witness{name: name, probeAnswer: "200 fine"}
	w.Backend = lbtest.Serve(t, w.serve)
	return w
}

func (w *witness) locked(work func(*witness)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work(w)
}

func (w *witness) serve(reply http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status, text := http.StatusOK, w.name
	describe := func(ignored ...string) string {
		return fmt.Sprintf("%s got %s %s %s\nHost: %s\n%s%s\n", w.name, r.Method, r.RequestURI, r.Proto, r.Host, describeHeader(r.Header, ignored...), body)
	}
	if strings.HasPrefix(r.RequestURI, "/probe") {
		w.locked(func(w *witness) {
			w.lastProbe = describe("User-Agent")
			_, _ = fmt.Sscan(w.probeAnswer, &status, &text)
		})
	} else {
		w.locked(func(w *witness) { w.seen += describe() })
	}
	reply.Header().Set("Source", w.name)
	if only := r.Header.Get("Only"); only == "" || only == w.name {
		size := 0
		_, _ = fmt.Sscan(r.Header.Get("Reply-Status"), &status)
		_, _ = fmt.Sscan(r.Header.Get("Reply-Size"), &size)
		text += strings.Repeat(".", size)
		for _, field := range r.Header.Values("Reply-Header") {
			name, value, _ := strings.Cut(field, ": ")
			reply.Header().Add(name, value)
		}
		switch r.Header.Get("Reply-Fault") {
		case "hang":
			select {
			case <-r.Context().Done():
			case <-time.After(lbtest.Patience):
			}
			fallthrough
		case "close":
			panic(http.ErrAbortHandler)
		}
	}
	reply.WriteHeader(status)
	_, _ = io.WriteString(reply, text)
}
