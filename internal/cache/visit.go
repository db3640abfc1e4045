package cache

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"time"

	"lb/internal/clock"
	"lb/internal/http1"
)

const (
	// maxWait bounds the wait for another request's fetch, and maxWaits the
	// number of fetches waited for: the first may bring another variant, or be abandoned.
	maxWait  = 5 * time.Second
	maxWaits = 2
	// soloTime is how long requests for a URL go their own ways after a wait in vain.
	soloTime = time.Minute
)

// The values of Cache-Status (RFC 9211).
var statusHit, statusMiss, statusStale = []byte("lb; hit"), []byte("lb; fwd=miss"), []byte("lb; fwd=stale; detail=stale-if-error")

// Waker resumes a waiting request. It is called from any goroutine, and must not block.
type Waker interface{ Wake() }

// Query is a request as the cache sees it.
type Query struct {
	URL URL
	// Request is as the backend would get it. It must stay as it is until End.
	Request *http1.Request
	// Route and Pool keep apart the replies that different rules or backends shape.
	Route, Pool string
	// Identified says that the client showed who it is, by cookie, password or certificate.
	Identified bool
	// StaleIfError is the route's default.
	StaleIfError time.Duration
	Waker        Waker
}

// Verdict is what a request does next.
type Verdict uint8

// The verdicts of Lookup.
const (
	Fetch Verdict = iota // ask a backend, and show the visit the response
	Hit                  // call Answer
	Wait                 // call Lookup again when woken, or at Until
)

// Visit is one request's dealings with the cache. Its memory is reused after End.
type Visit struct {
	// Until is the end of a Wait.
	Until clock.Instant

	cache *Cache // nil if the request passes the cache by
	query Query
	hash  urlHash
	// key is the client's URL, the route, the pool, and the host and target that rules made of the URL.
	key       []byte
	scratch   []byte
	maxAge    time.Duration // the client's own limit
	found     *reply
	collected *compressed

	waits   int
	waiting *flight
	fetch
}

// Begin starts a visit.
func (v *Visit) Begin(c *Cache, q Query) {
	asked := readDirectives(&q.Request.Fields)
	if asked.noStore || passesBy(q.Request) {
		return
	}
	v.cache, v.query, v.maxAge = c, q, asked.maxAge
	if asked.noCache {
		v.maxAge = 0
	}
	v.key = q.URL.appendTo(v.key[:0])
	v.hash = urlHash(maphash.Bytes(seed, v.key))
	v.key = append(append(append(append(v.key, 0), q.Route...), 0), q.Pool...)
	v.key = append(append(append(append(v.key, 0), q.Request.Host...), 0), q.Request.Target...)
}

// Lookup says what the request does next. It may be called early while the request waits.
func (v *Visit) Lookup(now clock.Instant) Verdict {
	c := v.cache
	if c == nil {
		return Fetch
	}
	if v.waiting == nil && v.findFresh(now) {
		return Hit
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if v.waiting != nil && v.waiting.waiters[v] != nil && now < v.Until {
		return Wait
	}
	v.stopWaiting()
	if v.findFresh(now) { // a fetch may have ended since the first look
		return Hit
	}
	f := c.flights[v.hash]
	if f != nil && v.mayWait(now) {
		if v.waits++; v.waits == 1 {
			v.Until = now.Add(maxWait)
		}
		if f.waiters == nil {
			f.waiters = map[*Visit]Waker{}
		}
		f.waiters[v], v.waiting = v.query.Waker, f
		return Wait
	}
	c.misses.Add(1)
	if !v.query.Request.IsHead() {
		v.startFetch(f, now)
	}
	return Fetch
}

func (v *Visit) mayWait(now clock.Instant) bool {
	known, _ := v.cache.store.GetIfPresent(v.hash)
	if v.waits > 0 && now >= v.Until { // a long poll, perhaps: spare the next request this wait
		v.cache.replace(v.hash, nothing, nil, now.Add(soloTime))
		return false
	}
	return v.waits < maxWaits && v.maxAge != 0 && now >= known.soloUntil
}

func nothing(*reply) bool { return false }

func (v *Visit) stopWaiting() {
	if v.waiting != nil {
		delete(v.waiting.waiters, v)
		v.waiting = nil
	}
}

// find looks for the reply that this request may be given, fresh or not.
func (v *Visit) find() bool {
	known, _ := v.cache.store.GetIfPresent(v.hash)
	v.found = nil
	if i := slices.IndexFunc(known.replies, v.selects); i >= 0 {
		v.found = known.replies[i]
	}
	return v.found != nil
}

func (v *Visit) selects(r *reply) bool {
	// The page that strangers get is the wrong one for a client that has logged in.
	if r.key != string(v.key) || v.query.Identified && !r.public {
		return false
	}
	for _, f := range r.varies {
		if v.scratch = appendValues(v.scratch[:0], v.query.Request, f.name); !bytes.Equal(v.scratch, f.value) {
			return false
		}
	}
	return true
}

func (v *Visit) findFresh(now clock.Instant) bool {
	if !v.find() {
		return false
	}
	age := now.Sub(v.found.created)
	if age >= v.found.lifetime || v.maxAge != unstated && age >= v.maxAge {
		return false
	}
	v.cache.hits.Add(1)
	return true
}

// FindStale reports whether a copy may stand in for failing backends. If so, Answer gives it.
func (v *Visit) FindStale(now clock.Instant) bool {
	if v.cache == nil || !v.find() {
		return false
	}
	grace := v.found.staleIfError
	if grace == unstated {
		grace = v.query.StaleIfError
	}
	if now.Sub(v.found.created)-v.found.lifetime >= grace {
		return false
	}
	v.cache.stale.Add(1)
	v.endFetch(nothing, nil, true, now)
	v.failed = true
	return true
}

// Answer makes response the head of the reply that was found, and returns its body, which must not be changed.
func (v *Visit) Answer(response *http1.Response, now clock.Instant) []byte {
	status, body := v.found.status, v.found.body
	if status == 200 && v.found.alreadyHeldBy(v.query.Request) {
		status, body = 304, nil
	}
	v.found.restore(response, status)
	v.scratch = strconv.AppendInt(v.scratch[:0], int64(now.Sub(v.found.created)/time.Second), 10)
	response.Add("Age", v.scratch)
	if v.failed {
		response.Add("Cache-Status", statusStale)
	} else {
		response.Add("Cache-Status", statusHit)
	}
	return body
}

// End closes the visit, on every exit. A body that was not whole by now is dropped.
func (v *Visit) End() {
	if v.cache == nil {
		return
	}
	if v.waiting != nil {
		v.cache.mu.Lock()
		v.stopWaiting()
		v.cache.mu.Unlock()
	}
	v.endFetch(nothing, nil, false, 0)
	v.abandonCollection()
	*v = Visit{key: v.key, scratch: v.scratch}
}
