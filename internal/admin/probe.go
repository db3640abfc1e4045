package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"lb/config"
	"lb/internal/fleet"
)

// FindHealth returns the health URL of the instance that Find finds, or else of the one at
// fallback: in a read-only container, lb cannot leave word of itself.
func FindHealth(ctx context.Context, address, fallback string) (string, error) {
	instance, err := Find(ctx, address)
	if errors.Is(err, ErrNotRunning) {
		instance, err = named(fallback)
	}
	if err != nil {
		return "", err
	}
	if instance.PID == 0 && instance.Get(ctx, "instance", fleet.Target{}, &instance) != nil {
		return "http://" + instance.Address + config.Defaults[config.Health]().Path, nil // without a token, the default has to do
	}
	if instance.Health == "" {
		return "", errors.New("lb's own health is turned off under [health]")
	}
	return instance.Health, nil
}

// Probe asks a health URL, and returns an error unless the answer is 2xx or 3xx.
func Probe(ctx context.Context, address string) (answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := direct.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	return response.Status, nil
}
