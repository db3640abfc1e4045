package pool

import (
	"math"
	"time"

	"lb/config"
)

// shape is a kind of site and its traffic.
type shape struct {
	name     string
	backends int
	rate     int
	service  time.Duration // the median
	heavy    bool          // service times have a heavy tail
	writes   float64
	ids      bool // every path is new
	random   bool // requests arrive at random times
	balance  config.Balance
}

// The first is the shape of the published benchmark; the others each change something.
func shapes() []shape {
	base := shape{backends: 3, rate: 400, service: 5 * ms, writes: 0.1, balance: config.LeastConn}
	vary := func(name string, edit func(*shape)) shape {
		s := base
		s.name = name
		edit(&s)
		return s
	}
	return []shape{
		vary("standard", func(*shape) {}),
		vary("2 backends", func(s *shape) { s.backends = 2 }),
		vary("10 backends", func(s *shape) { s.backends = 10 }),
		vary("20 a second", func(s *shape) { s.rate = 20 }),
		vary("2000 a second", func(s *shape) { s.rate = 2000 }),
		vary("100 ms", func(s *shape) { s.service = 100 * ms }),
		vary("heavy tail", func(s *shape) { s.heavy = true }),
		vary("half writes", func(s *shape) { s.writes = 0.5 }),
		vary("ids in paths", func(s *shape) { s.ids, s.random = true, true }),
		vary("round-robin", func(s *shape) { s.balance = config.RoundRobin }),
		vary("quiet and slow", func(s *shape) { s.backends, s.rate, s.service = 2, 20, 100*ms }),
		vary("quiet and heavy", func(s *shape) { s.backends, s.rate, s.heavy, s.random = 2, 20, true, true }),
	}
}

func (s shape) world(seed uint64, edits ...func(*config.Pool)) *world {
	cfg := defaults(edits...)
	cfg.Balance = s.balance
	return newWorld(cfg, members(s.backends), seed)
}

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

// jobs returns the shape's traffic. A fifth of it goes through other, if that is given.
func (s shape) jobs(w *world, other func(*job)) func() job {
	takes := func() time.Duration {
		spread := 0.05
		if s.heavy {
			spread = 1.2
		}
		return time.Duration(float64(s.service) * math.Exp(spread*w.rand.NormFloat64()))
	}
	return func() job {
		j := job{write: w.rand.Float64() < s.writes, takes: takes}
		if other != nil && w.rand.IntN(5) == 0 {
			j.path, j.unscored = 1, true
			other(&j)
		}
		if s.ids {
			j.path = w.rand.Uint64()
		}
		return j
	}
}

// fault is one row of the failover benchmark. It begins 2 s into the traffic and ends 5 s later.
type fault struct {
	name       string
	other      func(*job)
	begin      func(*world)
	errorsOnly bool
}

func nineFaults() []fault {
	return []fault{
		{name: "none", other: func(j *job) { j.takes = fixed(1500 * ms) }},
		{name: "crash", begin: func(w *world) { w.servers[0].kill() }},
		{name: "freeze", begin: func(w *world) { w.servers[0].frozen = true }},
		{name: "errors", begin: func(w *world) { w.servers[0].failEvery = 1 }},
		{name: "flaky", begin: func(w *world) { w.servers[0].failEvery = 3 }},
		{name: "slow", begin: func(w *world) { w.servers[0].delay = 500 * ms }},
		{name: "bad URL", other: func(j *job) { j.broken = true }},
		{name: "rolling", begin: func(w *world) {
			turn := 5 * time.Second / time.Duration(len(w.servers))
			for i, s := range w.servers {
				w.after(turn*time.Duration(i), s.kill)
				w.after(turn*time.Duration(i)+turn/2, s.mend)
			}
		}},
		{name: "restart all", errorsOnly: true, begin: func(w *world) {
			for _, s := range w.servers {
				s.kill()
				w.after(time.Second, s.mend)
			}
		}},
	}
}

// suffer runs a fault and returns the world afterwards.
func (s shape) suffer(f fault, seed uint64, edits ...func(*config.Pool)) *world {
	w := s.world(seed, edits...)
	w.offer(s.rate, !s.random, 9*time.Second, s.jobs(w, f.other))
	if f.begin != nil {
		w.after(2*time.Second+time.Duration(w.rand.Int64N(int64(50*ms))), func() { f.begin(w) })
	}
	w.after(7*time.Second, w.mendAll)
	w.run(20 * time.Second)
	return w
}

func (w *world) mendAll() {
	for _, s := range w.servers {
		s.mend()
	}
}

// harmed counts the requests that failed or that took 250 ms longer than their work,
// leaving out the writes that were inside a backend when it died.
func (w *world) harmed(f fault) (n int) {
	for _, c := range w.calls {
		if !c.unscored && !c.doomed && (c.status != 200 || !f.errorsOnly && c.took > c.work+250*ms) {
			n++
		}
	}
	return n
}

// repeats counts the requests, and the writes among them, that backends received more than once.
func (w *world) repeats() (all, writes int) {
	for _, c := range w.calls {
		if c.runs > 1 {
			if all++; c.write {
				writes++
			}
		}
	}
	return all, writes
}

// load is what the backends received, over what the clients sent.
func (w *world) load() float64 {
	runs := 0
	for _, c := range w.calls {
		runs += c.runs
	}
	return float64(runs) / float64(len(w.calls))
}

// likeTunedPeer is least-conn with probes and generous retries, and no inference.
func likeTunedPeer(cfg *config.Pool) {
	cfg.Breaker.Streak, cfg.Breaker.Outliers, cfg.Retry.Budget = 0, false, 100
	cfg.Retry.On = []config.RetryCause{config.RetryConnect, config.RetryClosed, config.RetryTimeout}
}

// calm is something that happens to a pool in which no backend is at fault.
type calm struct {
	name    string
	other   func(*world, *job)
	setUp   func(*world, shape)
	retries bool // requests fail, so they may be repeated
}

func calms() []calm {
	longPoll := func(w *world, j *job) { j.takes = fixed(time.Duration(w.rand.Int64N(int64(25 * time.Second)))) }
	often := func(w *world, do func()) { w.every(3700*ms, do) }
	pause := func(w *world) time.Duration { return time.Duration(w.rand.Int64N(int64(800 * ms))) }
	databaseLags := func(w *world, _ shape) {
		often(w, func() {
			for _, s := range w.servers {
				s.delay = 400 * ms
			}
			w.after(pause(w), w.mendAll)
		})
	}
	return []calm{
		{name: "plain"},
		{name: "slow route", other: func(_ *world, j *job) { j.takes = fixed(1500 * ms) }},
		{name: "long polls", other: longPoll},
		{name: "long polls on the main path", other: func(w *world, j *job) { longPoll(w, j); j.path = 0 }},
		{name: "bursts of long polls", setUp: func(w *world, _ shape) {
			often(w, func() {
				for range 12 {
					w.call(job{path: w.rand.Uint64(), takes: fixed(2 * time.Second)})
				}
			})
		}},
		{name: "streams", other: func(_ *world, j *job) { j.body = 20 * time.Second }},
		{name: "clients leave", other: func(_ *world, j *job) { j.takes, j.leaves = fixed(time.Minute), 300*ms }},
		{name: "lb stalls", setUp: func(w *world, _ shape) { often(w, func() { w.thawAt = w.now.Add(pause(w)) }) }},
		{name: "the machine stalls", setUp: func(w *world, _ shape) {
			often(w, func() {
				w.thawAt = w.now.Add(pause(w))
				for _, s := range w.servers {
					s.frozen = true
					w.at(w.thawAt.Add(time.Duration(w.rand.Int64N(int64(20*ms)))), s.mend)
				}
			})
		}},
		{name: "a shared database lags", setUp: databaseLags},
		{name: "a shared database lags for most requests", other: func(_ *world, j *job) { j.cached = true }, setUp: databaseLags},
		{name: "bad URL", retries: true, other: func(_ *world, j *job) { j.broken = true }},
		{name: "bad POST", other: func(_ *world, j *job) { j.broken, j.write = true, true }},
		{name: "bursts of a bad POST", setUp: func(w *world, _ shape) {
			often(w, func() {
				path := w.rand.Uint64()
				for range 30 {
					w.call(job{path: path, write: true, broken: true, takes: fixed(ms)})
				}
			})
		}},
		{name: "1% fail everywhere", retries: true, setUp: func(w *world, _ shape) {
			for _, s := range w.servers {
				s.failChance = 0.01
			}
		}},
	}
}

func (s shape) endure(c calm, seed uint64, d time.Duration) *world {
	w := s.world(seed)
	var other func(*job)
	if c.other != nil {
		other = func(j *job) { c.other(w, j) }
	}
	if c.setUp != nil {
		c.setUp(w, s)
	}
	w.offer(s.rate, !s.random, d, s.jobs(w, other))
	w.run(d)
	return w
}
