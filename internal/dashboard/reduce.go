package dashboard

import (
	"strconv"

	"lb/config"
	"lb/internal/status"
)

// Reduce keeps what HAProxy's stats page shows to anyone who can reach it:
// names, states and counters. Addresses, file names, events and whatever may
// quote a backend are left out. Only pools and listeners whose name passes
// inScope remain.
func Reduce(all status.Status, inScope func(name string) bool) status.Status {
	reduced := status.Status{Started: all.Started, Now: all.Now, LatencyBounds: all.LatencyBounds}
	for _, listener := range all.Listeners {
		if inScope(listener.Name) {
			listener.Address = ""
			reduced.Listeners = append(reduced.Listeners, listener)
		}
	}
	for _, pool := range all.Pools {
		if ownPage := len(pool.Backends) > 0 && config.IsBuiltin(pool.Backends[0].Address); inScope(pool.Name) && !ownPage {
			pool.Backends, pool.Unresolved, pool.Rollout = reduceBackends(pool.Backends), nil, nil
			reduced.Pools = append(reduced.Pools, pool)
		}
	}
	return reduced
}

func reduceBackends(all []status.Backend) []status.Backend {
	reduced := make([]status.Backend, len(all))
	seen := map[string]int{}
	for i, backend := range all {
		// The page tells backends apart by address, so each needs a unique stand-in.
		if seen[backend.Name]++; seen[backend.Name] > 1 {
			backend.Name += " #" + strconv.Itoa(seen[backend.Name])
		}
		backend.Address, backend.Reason, backend.LastProbe = backend.Name, "", nil
		reduced[i] = backend
	}
	return reduced
}
