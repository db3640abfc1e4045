package failover

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"time"

	"lb/bench/internal/proc"
	"lb/internal/faulty"
)

// A request carries its number, which the reply repeats, and its service time in microseconds.
const (
	idHeader   = "X-Bench-Id"
	workHeader = "X-Bench-Work"
)

const slowURLTime = 1500 * time.Millisecond

// Serve is a backend process. Each line of control names a fault, and the first
// opens the port. It stops at once when control ends, and gracefully when ctx does.
// To trace it writes "loaded" and "listening", then "+ID" as a request arrives and
// "-ID" as it ends; a pipe keeps those lines even if the process is killed.
//
// With an upstream it is a relay, which adds the faults to the user's own server.
func Serve(ctx context.Context, address, checkPath, upstream string, control io.Reader, trace io.Writer) error {
	app := http.Handler(http.HandlerFunc(work))
	if upstream != "" {
		app = relay(upstream)
	}
	fmt.Fprintln(trace, "loaded")
	lines := bufio.NewScanner(control)
	if !lines.Scan() {
		return lines.Err()
	}
	probePath, _, _ := strings.Cut(checkPath, "?")
	server, err := faulty.Start(faulty.Options{
		Address: address, ProbePath: probePath, Handler: withSideURLs(app),
		Observe: func(r *http.Request) func() {
			id := r.Header.Get(idHeader)
			fmt.Fprintf(trace, "+%s\n", id)
			return func() { fmt.Fprintf(trace, "-%s\n", id) }
		},
	})
	if err != nil {
		return err
	}
	defer server.Close()
	fmt.Fprintln(trace, "listening")

	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && lines.Scan() {
			err = server.Set(faulty.Fault(lines.Text()))
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

func withSideURLs(app http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(idHeader, r.Header.Get(idHeader))
		switch r.URL.Path {
		case BadURL.path():
			w.WriteHeader(http.StatusInternalServerError)
		case SlowURL.path():
			_ = proc.Sleep(r.Context(), slowURLTime)
		default:
			app.ServeHTTP(w, r)
		}
	})
}

func work(w http.ResponseWriter, r *http.Request) {
	micros, _ := strconv.Atoi(r.Header.Get(workHeader)) // a probe has none
	time.Sleep(time.Duration(micros) * time.Microsecond)
	_, _ = io.WriteString(w, "ok")
}

func relay(upstream string) http.Handler {
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	// Reusing connections would add failures of the relay's own when the server closes them.
	relay.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	// The proxy under test must see a server's failure as a broken connection, as it would with no relay.
	relay.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	return relay
}
