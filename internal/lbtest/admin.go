package lbtest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"lb/internal/status"
)

// Status asks the admin API.
func (lb *LB) Status() (now status.Status) {
	lb.t.Helper()
	if err := json.Unmarshal([]byte(Get(lb.t, lb.AdminURL("/api/status")).Body), &now); err != nil {
		lb.t.Fatal(err)
	}
	return now
}

// Backend is the status of the first backend with the address, or zero if there is none.
func (lb *LB) Backend(address string) status.Backend {
	lb.t.Helper()
	for _, pool := range lb.Status().Pools {
		for _, backend := range pool.Backends {
			if backend.Address == address {
				return backend
			}
		}
	}
	return status.Backend{}
}

// AwaitState waits until each of the backends is in the state.
func (lb *LB) AwaitState(state status.State, addresses ...string) {
	lb.t.Helper()
	for _, address := range addresses {
		lb.Await(fmt.Sprint(address, " to be ", state), func() bool { return lb.Backend(address).State == state })
	}
}

// Metric adds up the samples of a metric that have all the labels, each given as name="value".
func (lb *LB) Metric(name string, labels ...string) (sum float64) {
	lb.t.Helper()
	for line := range strings.Lines(Get(lb.t, lb.AdminURL("/metrics")).Body) {
		wanted := strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
		for _, label := range labels {
			wanted = wanted && strings.Contains(line, label)
		}
		if wanted {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sum += value
		}
	}
	return sum
}
