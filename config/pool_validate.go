package config

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func (p *Pool) validate(r report) {
	addresses, names := map[string]bool{}, map[string]bool{}
	check := func(r report, backends []Backend) {
		for i, b := range backends {
			r := r.at("backends", strconv.Itoa(i))
			if addresses[b.Address] && b.Address != "" {
				r.errorf("", "%s is in the pool already; give it a weight instead", b.Address)
			}
			if names[b.Name] && b.Name != "" {
				r.errorf("name", "another backend of the pool is named %q", b.Name)
			}
			if strings.ContainsFunc(b.Cookie, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`",;\`, c) }) {
				r.errorf("cookie", "%q has a character that a cookie cannot hold", b.Cookie)
			}
			addresses[b.Address], names[b.Name] = true, true
		}
	}
	if check(r, p.Backends); p.Rollout != nil {
		check(r.at("rollout"), p.Rollout.Backends)
	}
	if p.Protocol == HTTP2 && p.ProxyProtocol != ProxyOff {
		r.errorf("proxy_protocol", "an HTTP/2 connection is shared by many clients, so it cannot name one")
	}
}

func (c *StickyCookie) fromString(name string) { c.Name = name }

func (c *StickyCookie) validate(r report) {
	if !httpguts.ValidHeaderFieldName(c.Name) {
		r.errorf("name", "%q is not a valid cookie name", c.Name)
	}
	if !httpguts.ValidHeaderFieldValue(c.Attributes) {
		r.errorf("attributes", "has a character that a header cannot hold")
	}
}

func (retry *Retry) validate(r report) {
	for i, status := range retry.Statuses {
		if status < 400 || status > 599 {
			r.at("statuses", strconv.Itoa(i)).errorf("", "%d is not an error status (400 to 599)", status)
		}
	}
}

func (rollout *Rollout) validate(r report) {
	if len(rollout.Backends) == 0 {
		r.errorf("backends", "a rollout needs at least one new backend")
	}
	steps := rollout.Steps
	if len(steps) == 0 || steps[0] < 1 || steps[len(steps)-1] != 100 || !slices.IsSorted(steps) {
		r.errorf("steps", "must be rising percentages that end with 100, such as [5, 25, 100]")
	}
}
