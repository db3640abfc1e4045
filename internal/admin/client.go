package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"lb/internal/fleet"
)

const (
	findTimeout    = 2 * time.Second
	requestTimeout = time.Minute
)

// ErrNotRunning means that this user has started no lb that is still running.
var ErrNotRunning = errors.New("found no running lb for this user; start one with lb run, or name one with --admin ADDRESS")

// The token goes to the instance alone: through no proxy and after no redirect.
var direct = &http.Client{
	Transport:     &http.Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Find returns the instance at address or, without one, the only one that is
// running. LB_ADMIN_TOKEN supplies the token of an instance that has no file here.
func Find(ctx context.Context, address string) (Instance, error) {
	if address != "" {
		return named(address)
	}
	var running []Instance
	for path, saved := range savedInstances() {
		if saved.isRunning(ctx) {
			running = append(running, saved)
		} else if ctx.Err() == nil {
			_ = os.Remove(path)
		}
	}
	switch len(running) {
	case 0:
		return Instance{}, ErrNotRunning
	case 1:
		return running[0], nil
	}
	slices.SortFunc(running, func(a, b Instance) int { return cmp.Compare(a.Address, b.Address) })
	var list strings.Builder
	for _, i := range running {
		fmt.Fprintf(&list, "\n  --admin %-21s  pid %-7d %s", i.Address, i.PID, i.About)
	}
	return Instance{}, fmt.Errorf("%d instances of lb are running; choose one:%s", len(running), &list)
}

func named(address string) (Instance, error) {
	address = strings.TrimPrefix(strings.ToLower(address), "http://")
	address, _, _ = strings.Cut(address, "/")
	if !strings.Contains(address, ":") && strings.Trim(address, "0123456789") == "" {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return Instance{}, fmt.Errorf("--admin: %w", err)
	}
	if ip, _ := netip.ParseAddr(host); host == "" || host == "localhost" || ip.IsUnspecified() {
		address = "127.0.0.1:" + port
	}
	found := Instance{Address: address}
	for _, saved := range savedInstances() {
		if saved.Address == address {
			found = saved
		}
	}
	found.Token = cmp.Or(os.Getenv("LB_ADMIN_TOKEN"), found.Token)
	return found, nil
}

// isRunning is false only on evidence: a closed port, or another program on it.
// An lb that is frozen or busy still counts, or a command might change the wrong one.
func (i Instance) isRunning(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	var live Instance
	err := i.Get(ctx, "instance", fleet.Target{}, &live)
	var dial *net.OpError
	var refused *RefusedError
	switch {
	case err == nil:
		return live.PID == i.PID
	case errors.As(err, &dial) && dial.Op == "dial":
		return dial.Timeout()
	}
	return !errors.Is(err, errNotLB) && !errors.As(err, &refused)
}

// RefusedError is lb's answer to a request that it did not carry out.
type RefusedError struct {
	Status int
	Cause  string
}

func (e *RefusedError) Error() string {
	if e.Status == http.StatusUnauthorized {
		return "lb did not accept the token; run this as the user who runs lb, or set LB_ADMIN_TOKEN"
	}
	return e.Cause
}

var errNotLB = errors.New("the answer is not from lb's admin API")

// Get decodes the answer of /api/endpoint into result.
func (i Instance) Get(ctx context.Context, endpoint string, about fleet.Target, result any) error {
	query := url.Values{"pool": {about.Pool}, "backend": {about.Backend}}
	return i.call(ctx, http.MethodGet, endpoint+"?"+query.Encode(), nil, result)
}

// Post asks /api/endpoint for a change.
func (i Instance) Post(ctx context.Context, endpoint string, order Order) (reply Reply, err error) {
	body, err := json.Marshal(order)
	if err != nil {
		return reply, err
	}
	err = i.call(ctx, http.MethodPost, endpoint, body, &reply)
	return reply, err
}

func (i Instance) call(ctx context.Context, method, endpoint string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+i.Address+"/api/"+endpoint, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if i.Token != "" {
		request.Header.Set("Authorization", "Bearer "+i.Token)
	}
	response, err := direct.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach lb at %s: %w", i.Address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	var reply Reply
	switch {
	case response.StatusCode == http.StatusOK && decoder.Decode(result) == nil:
		return nil
	case response.StatusCode != http.StatusOK && decoder.Decode(&reply) == nil && reply.Error != "":
		return &RefusedError{response.StatusCode, reply.Error}
	}
	return fmt.Errorf("%s: %w", i.Address, cmp.Or(ctx.Err(), errNotLB))
}
