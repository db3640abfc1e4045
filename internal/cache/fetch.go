package cache

import (
	"bytes"
	"slices"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
)

// fetch is the part of a visit that brings a backend's response into the cache.
type fetch struct {
	flight   *flight // nil unless the response is still wanted
	writes   int     // the flight's count at the start
	sent     clock.Instant
	arriving *reply
	reserved int64 // this fetch's part of Cache.collecting
	failed   bool
}

// startFetch joins the URL's flight, or makes one. The caller holds the mutex.
func (v *Visit) startFetch(f *flight, now clock.Instant) {
	if f == nil {
		f = new(flight)
		v.cache.flights[v.hash] = f
	}
	f.fetches++
	v.fetch = fetch{flight: f, writes: f.writes, sent: now}
}

// Head shows the visit the backend's final response head, before any rule has changed it.
func (v *Visit) Head(response *http1.Response, now clock.Instant) {
	if v.flight == nil {
		return
	}
	defer response.Add("Cache-Status", statusMiss)
	switch {
	case response.Status == 304 && v.find() && sameTag(response.Get("ETag"), v.found.get("ETag")):
		if v.admit(v.found.renewed(response), now) {
			v.arriving.body = v.found.body
			v.Complete(now)
		}
	case response.Status == 304:
		v.endFetch(nothing, nil, false, now)
	case v.admit(response, now) && response.Body.Framing == http1.Sized:
		v.reserve(response.Body.Remaining, now)
	}
}

func (v *Visit) admit(response *http1.Response, now clock.Instant) bool {
	wall := time.Now()
	terms, ok := admit(response, v.query.Identified, wall)
	if !ok || terms.lifetime == 0 && terms.staleIfError == 0 {
		obsolete := v.selects // a page that has gone, or turned private, must not return as a stale copy
		if v.query.Identified || response.Status >= 500 || response.Status == 429 {
			obsolete = nothing
		}
		v.endFetch(obsolete, nil, true, now)
		return false
	}
	v.arriving = &reply{key: string(v.key), terms: terms, created: now.Add(-initialAge(response, now.Sub(v.sent), wall))}
	v.arriving.copyHead(v.query.Request, response, wall)
	return true
}

// WantsBody reports whether the response is on its way into the cache.
func (v *Visit) WantsBody() bool { return v.arriving != nil }

// Body shows the visit the next piece of the body.
func (v *Visit) Body(piece []byte, now clock.Instant) {
	if v.arriving != nil && v.reserve(int64(len(piece)), now) {
		v.arriving.body = append(v.arriving.body, piece...)
	}
}

// reserve makes room for more of the body, or gives up on storing it. The
// bodies that are arriving are bounded together, as the stored ones are.
func (v *Visit) reserve(more int64, now clock.Instant) bool {
	c, body := v.cache, &v.arriving.body
	if more > c.maxReply.Load()-int64(len(*body)) {
		v.endFetch(v.selects, nil, true, now)
		return false
	}
	*body = slices.Grow(*body, int(more))
	added := int64(cap(*body)) - v.reserved
	if v.reserved += added; c.collecting.Add(added) > c.maxSize.Load() {
		v.endFetch(v.selects, nil, true, now)
		return false
	}
	return true
}

// Complete says that the body arrived whole.
func (v *Visit) Complete(now clock.Instant) {
	if r := v.arriving; r != nil {
		if cap(r.body) > len(r.body)+len(r.body)/4 {
			r.body = bytes.Clone(r.body)
		}
		v.endFetch(v.selects, r, now.Sub(r.created) >= r.lifetime, now)
	}
}

// endFetch records the result and wakes the waiters. inVain says that they have nothing to gain by waiting again.
func (v *Visit) endFetch(obsolete func(*reply) bool, result *reply, inVain bool, now clock.Instant) {
	c, f := v.cache, v.flight
	if f == nil {
		return
	}
	c.collecting.Add(-v.reserved)
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.writes != v.writes {
		result = nil
	}
	known, _ := c.store.GetIfPresent(v.hash)
	solo := known.soloUntil
	if inVain && (len(f.waiters) > 0 || f.fetches > 1) && solo < now.Add(soloTime/2) {
		solo = now.Add(soloTime)
	} else if !inVain && result != nil {
		solo = 0
	}
	if result != nil || solo != known.soloUntil || slices.ContainsFunc(known.replies, obsolete) {
		c.replace(v.hash, obsolete, result, solo)
	}
	// Under the mutex, so that no request is woken after its End.
	for _, waiter := range f.waiters {
		waiter.Wake()
	}
	clear(f.waiters)
	if f.fetches--; f.fetches == 0 {
		delete(c.flights, v.hash)
	}
	v.fetch = fetch{}
}
