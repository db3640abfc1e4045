package rules

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"lb/config"
	"lb/internal/expr"
	"lb/internal/limit"
)

// meter counts what the limits of a route, listener or pool have done.
type meter struct {
	active        atomic.Int64
	shed, limited atomic.Uint64
}

// count is a key under which a request or connection has been counted.
type count struct {
	counter limit.Counter
	key     limit.Key
	errors  bool // it is added to only if the answer is a 4xx
}

func release(counts []count) {
	for _, c := range counts {
		if open, ok := c.counter.(*limit.Open); ok {
			open.Leave(c.key)
		}
	}
}

// state returns what is known by an identity, which outlives reloads that keep the identity.
func state[T any](c *compiler, identity string, fresh func() T) T {
	held, ok := c.table.state[identity]
	if !ok {
		held, ok = c.previous.state[identity]
	}
	if !ok {
		held = fresh()
	}
	c.table.state[identity] = held
	return held.(T) // an identity names its type
}

// identity names a limit by its given name, or else by where it is and what it is like.
func (c *compiler) identity(kind, name string, by config.Key) string {
	if name != "" {
		return fmt.Sprintf("%s named %q", kind, name)
	}
	identity := fmt.Sprintf("%s by %q in %s", kind, by, c.scope.name)
	c.alike[identity]++
	return fmt.Sprint(identity, " number ", c.alike[identity])
}

func (c *compiler) meter() *meter {
	c.scope.meter = state(c, "meter of "+c.scope.name, func() *meter { return new(meter) })
	return c.scope.meter
}

func (c *compiler) key(key config.Key) getter {
	parsed, err := expr.ParseKey(string(key))
	if c.failed(err) {
		return nil
	}
	return c.join(parsed, c.value)
}

// limitKey compiles a key for a limit. An IPv6 client has a whole /64 to pick addresses from.
func (c *compiler) limitKey(by config.Key) func(*Env) limit.Key {
	if by == "client" {
		return func(e *Env) limit.Key {
			network := masked(e.Client, 32, 64).As16()
			return limit.KeyOf(network[:])
		}
	}
	get := c.key(by)
	return func(e *Env) limit.Key { return limit.KeyOf(get(e)) }
}

func (c *compiler) rateLimit(l *config.RateLimit) action {
	rate := limit.Rate{Interval: l.Interval(), Burst: l.Capacity(), Queue: l.Queue}
	identity := c.identity("one in "+rate.Interval.String(), l.Name, l.By)
	buckets := state(c, identity, func() *limit.Buckets { return new(limit.Buckets) })
	key, meter := c.limitKey(l.By), c.meter()
	return func(e *Env) Verdict {
		wait, ok := buckets.Take(key(e), rate, e.now)
		if ok {
			e.Until = e.now.Add(wait)
			return next
		}
		meter.limited.Add(1)
		return e.retryAfter(e.refuse(l.Status, "over the rate limit"), wait)
	}
}

func (e *Env) retryAfter(verdict Verdict, wait time.Duration) Verdict {
	if verdict == Answer {
		e.Response.Set("Retry-After", e.number(int64((wait+time.Second-1)/time.Second)))
	}
	return verdict
}

func (c *compiler) concurrencyLimit(l *config.ConcurrencyLimit) action {
	open := state(c, c.identity("open", l.Name, l.By), func() *limit.Open { return new(limit.Open) })
	keyOf, meter := c.limitKey(l.By), c.meter()
	return func(e *Env) Verdict {
		if _, entered := find(e.counts, open); entered { // before a reroute
			return next
		}
		key := keyOf(e)
		if !open.Enter(key, l.Max) {
			meter.limited.Add(1)
			return e.refuse(l.Status, "over the concurrency limit")
		}
		e.counts = append(e.counts, count{counter: open, key: key})
		return next
	}
}

// admit takes one of a route's slots. With no limit it only counts.
func admit(m *meter, most int64) action {
	return func(e *Env) Verdict {
		for {
			active := m.active.Load()
			if most > 0 && active >= most {
				m.shed.Add(1)
				e.Shed = true
				return e.retryAfter(e.refuse(http.StatusServiceUnavailable, "the route is at max_concurrent"), time.Second)
			}
			if m.active.CompareAndSwap(active, active+1) {
				e.slot = m
				return next
			}
		}
	}
}

func (c *compiler) counter(name string) limit.Counter {
	cfg := c.config.Counters[name]
	return state(c, fmt.Sprintf("counter %q of %s in %s", name, cfg.Counts, cfg.Period), func() limit.Counter {
		switch cfg.Counts {
		case config.CountOpen:
			return new(limit.Open)
		case config.CountTotal:
			return &limit.Total{Rest: cfg.Period}
		default:
			return &limit.Window{Period: cfg.Period}
		}
	})
}

func (c *compiler) count(cfg *config.Count) action {
	counter, get := c.counter(cfg.Counter), c.key(cfg.By)
	errors := c.config.Counters[cfg.Counter].Counts == config.CountErrors
	return with(get, func(e *Env, text []byte) {
		if len(text) == 0 {
			return
		}
		key := limit.KeyOf(text)
		e.counts = append(e.counts, count{counter, key, errors})
		if !errors {
			counter.Add(key, e.now)
		}
	})
}

func (e *Env) countError() {
	lists := [2][]count{e.counts}
	if e.Memo != nil {
		lists[1] = e.Memo.counts
	}
	for _, list := range lists {
		for _, c := range list {
			if c.errors {
				c.counter.Add(c.key, e.now)
			}
		}
	}
}

func (c *compiler) counted(name string) getter {
	counter := c.counter(name)
	return func(e *Env) []byte {
		key, ok := find(e.counts, counter)
		if !ok && e.Memo != nil {
			key, ok = find(e.Memo.counts, counter)
		}
		if !ok {
			return nil
		}
		return e.number(int64(counter.Read(key, e.now)))
	}
}

func find(counts []count, counter limit.Counter) (limit.Key, bool) {
	for _, c := range counts {
		if c.counter == counter {
			return c.key, true
		}
	}
	return 0, false
}
