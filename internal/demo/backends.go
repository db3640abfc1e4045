package demo

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"lb/internal/faulty"
	"lb/internal/freeport"
)

// servedBy is the header in which a backend gives its name.
const servedBy = "X-Served-By"

var names = [...]string{"alpha", "bravo", "charlie"}

type backend struct {
	*faulty.Server
	name   string
	mendAt time.Time // zero while it is sound
}

type backends []*backend

func startBackends(ports *freeport.Set) (backends, error) {
	addresses, err := ports.Take(len(names))
	if err != nil {
		return nil, err
	}
	var all backends
	for i, name := range names {
		server, err := faulty.Start(faulty.Options{Address: addresses[i], ProbePath: "/health", Handler: greeter(name)})
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, &backend{Server: server, name: name})
	}
	return all, nil
}

func greeter(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(3*time.Millisecond + rand.N(4*time.Millisecond)) // stands for real work
		w.Header().Set(servedBy, name)
		_, _ = fmt.Fprintf(w, "Hello from %s.\n", name)
	}
}

func (all backends) close() {
	for _, b := range all {
		b.Close()
	}
}

// faultWords tell of a fault's start and of its end.
var faultWords = map[faulty.Fault]struct{ begins, ends string }{
	faulty.Crash:  {"crashes: its port and its connections close", "starts again"},
	faulty.Freeze: {"freezes: it takes requests and answers none", "thaws"},
	faulty.Slow:   {"slows down: each request takes " + faulty.SlowDelay.String() + " longer", "is quick again"},
}
