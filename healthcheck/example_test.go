package healthcheck_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"lb/config"
	"lb/healthcheck"
)

func Example() {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "ready")
	}))
	defer backend.Close()

	check := config.Defaults[config.Check]()
	check.Path, check.ExpectBody = "/health", "ready"

	prober := healthcheck.New()
	defer prober.Close()
	changes := make(chan healthcheck.Event, 1)
	prober.Watch(healthcheck.Spec{
		Address: backend.Listener.Addr().String(),
		Check:   &check,
		Notify: func(e healthcheck.Event) {
			if e.From != e.To {
				changes <- e
			}
		},
	})

	e := <-changes
	fmt.Printf("%s -> %s: %s\n", e.From, e.To, e.Result.Detail)
	// Output: starting -> up: HTTP 200
}
