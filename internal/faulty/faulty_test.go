package faulty

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"lb/internal/lbtest"
)

func TestFaults(t *testing.T) {
	arrived := make(chan struct{}, 100)
	server, err := Start(Options{
		Address:   lbtest.FreeAddr(t),
		ProbePath: "/health",
		Handler:   http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		Observe:   func(*http.Request) func() { arrived <- struct{}{}; return func() {} },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	get := func(path string) int {
		response, err := http.Get("http://" + server.Address() + path)
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	set := func(fault Fault) {
		if err := server.Set(fault); err != nil {
			t.Fatal(err)
		}
	}

	set(Freeze)
	thawed := make(chan int)
	go func() { thawed <- get("/") }()
	<-arrived
	select {
	case status := <-thawed:
		t.Fatalf("a frozen server answered %d", status)
	case <-time.After(50 * time.Millisecond):
	}
	set(None)
	if status := <-thawed; status != 200 {
		t.Errorf("after the thaw: %d", status)
	}

	for _, step := range []struct {
		fault Fault
		want  []int
	}{
		{Errors, []int{500, 200, 500, 500}},
		{Flaky, []int{200, 200, 200, 500}},
		{Crash, []int{0, 0, 0, 0}},
		{None, []int{200, 200, 200, 200}},
	} {
		set(step.fault)
		if got := []int{get("/"), get("/health"), get("/"), get("/")}; !slices.Equal(got, step.want) {
			t.Errorf("%s: got %v, want %v", step.fault, got, step.want)
		}
	}

	set(Slow)
	if start := time.Now(); get("/") != 200 || time.Since(start) < SlowDelay {
		t.Error("a slow server must answer, and late")
	}
}
