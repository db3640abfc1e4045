// Package cache is the failover cache: it keeps replies that are nobody's
// private reply, and serves them while they are fresh or the backends fail.
//
// Nothing here blocks. A hit takes no lock; a miss takes one short mutex, under
// which every change to the store is made.
package cache

import (
	"hash/maphash"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"lb/config"
	"lb/internal/clock"
	"lb/internal/http1"
	"lb/internal/status"
)

// maxVariants bounds the replies stored for one URL. The oldest makes way.
const maxVariants = 16

// Cache is shared by all routes and loops, and outlives reloads.
type Cache struct {
	store             *otter.Cache[urlHash, resource]
	maxSize, maxReply atomic.Int64
	collecting        atomic.Int64 // bytes of the bodies that are still arriving

	hits, misses, stale atomic.Uint64

	mu      sync.Mutex
	flights map[urlHash]*flight
}

// urlHash groups the replies that one write makes obsolete. Each reply has its
// full key, so a collision costs a miss at worst.
type urlHash uint64

// resource is what is known of one URL.
type resource struct {
	replies []*reply // newest first
	// soloUntil stops requests from waiting for each other, since that lately proved in vain.
	soloUntil clock.Instant
}

func (r resource) weight() int {
	n := replyOverhead
	for _, stored := range r.replies {
		n += stored.weight()
	}
	return n
}

// flight is the fetches of one URL that are under way, and the requests that wait for them.
type flight struct {
	fetches int
	waiters map[*Visit]Waker
	writes  int // counts invalidations; a fetch that began before one may have read the old state
}

// New returns an empty cache.
func New(cfg config.Cache) *Cache {
	c := &Cache{flights: map[urlHash]*flight{}}
	c.store = otter.Must(&otter.Options[urlHash, resource]{
		MaximumWeight: uint64(cfg.MaxSize),
		Weigher:       func(_ urlHash, r resource) uint32 { return uint32(r.weight()) },
		Executor:      func(upkeep func()) { upkeep() }, // it is brief, and waking a goroutine would cost more
	})
	c.Configure(cfg)
	return c
}

// Configure applies new limits, and keeps what still fits.
func (c *Cache) Configure(cfg config.Cache) {
	c.maxSize.Store(int64(cfg.MaxSize))
	c.maxReply.Store(int64(min(cfg.MaxReply, cfg.MaxSize/4)))
	c.store.SetMaximum(uint64(cfg.MaxSize))
}

// Status reports the cache's use. A nil Cache has none.
func (c *Cache) Status() *status.Cache {
	if c == nil {
		return nil
	}
	return &status.Cache{
		Entries: c.store.EstimatedSize(), Bytes: c.store.WeightedSize(), MaxBytes: uint64(c.maxSize.Load()),
		Hits: c.hits.Load(), Misses: c.misses.Load(), Stale: c.stale.Load(),
	}
}

// URL is what a client asked for, before any rule changed it.
type URL struct {
	TLS          bool
	Host, Target []byte
}

var seed = maphash.MakeSeed()

func (u URL) appendTo(dst []byte) []byte {
	if dst = append(dst, "http"...); u.TLS {
		dst = append(dst, 's')
	}
	dst = append(dst, "://"...)
	for _, c := range u.Host {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return append(dst, u.Target...)
}

// Invalidate forgets what a write has made obsolete: its own URL, and those of
// the same origin that its response names (RFC 9111 section 4.4).
func (c *Cache) Invalidate(u URL, response *http1.Response) {
	if response.Status >= 400 {
		return
	}
	written := u.appendTo(make([]byte, 0, 256))
	c.forget(urlHash(maphash.Bytes(seed, written)))
	for _, name := range []string{"Location", "Content-Location"} {
		if location := response.Get(name); location != nil {
			base, err := url.Parse(string(written))
			if err != nil {
				return
			}
			if other, err := base.Parse(string(location)); err == nil && other.Scheme == base.Scheme && strings.EqualFold(other.Host, base.Host) {
				c.forget(urlHash(maphash.Bytes(seed, URL{u.TLS, u.Host, []byte(other.RequestURI())}.appendTo(nil))))
			}
		}
	}
}

func (c *Cache) forget(hash urlHash) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.Invalidate(hash)
	if f := c.flights[hash]; f != nil {
		f.writes++
	}
}

// replace swaps the replies that are obsolete for a new one, if there is one. The caller holds the mutex.
func (c *Cache) replace(hash urlHash, obsolete func(*reply) bool, with *reply, soloUntil clock.Instant) {
	old, _ := c.store.GetIfPresent(hash)
	next := resource{slices.DeleteFunc(slices.Clone(old.replies), obsolete), soloUntil}
	if with != nil {
		next.replies = slices.Insert(next.replies, 0, with)
	}
	for len(next.replies) > maxVariants || len(next.replies) > 1 && int64(next.weight()) > c.maxSize.Load()/2 {
		next.replies = slices.Delete(next.replies, len(next.replies)-1, len(next.replies))
	}
	if len(next.replies) == 0 && soloUntil == 0 {
		c.store.Invalidate(hash)
	} else {
		c.store.Set(hash, next)
	}
}
