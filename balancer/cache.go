package balancer

import (
	"lb/config"
	"lb/internal/cache"
	"lb/internal/http1"
	"lb/pool"
)

// useCache gives a snapshot that has a caching route its predecessor's cache, or a new one.
func (s *snapshot) useCache(cfg *config.Config, old *snapshot) {
	switch {
	case !cfg.Caches():
	case old.cache == nil:
		s.cache = cache.New(cfg.Cache)
	default:
		s.cache = old.cache
		s.cache.Configure(cfg.Cache)
	}
}

// caching is an exchange's dealings with the cache. It is the filter that copies a body, plain or compressed, into it.
type caching struct {
	cache.Visit
	url        cache.URL
	identified bool
	writes     bool
	x          *exchange
	next       filter
}

// noteRequest keeps what the cache must know of a request before rules change it.
func (c *caching) noteRequest(x *exchange) {
	r := x.request
	c.x, c.url = x, cache.URL{TLS: x.https(), Host: r.Host, Target: r.Target}
	c.identified = cache.Identifies(&r.Fields) || x.client.secure() && len(x.client.origin.tls.PeerCertificates) > 0
	c.writes = cache.Writes(r)
	x.keepRequest = x.keepRequest || c.writes
}

// visitCache follows the choice of a pool, and so comes again for a fallback pool.
func (x *exchange) visitCache() stage {
	e := x.ruling
	if e.Route == nil || e.Route.Config.Cache == nil || x.tcp {
		return x.dispatch()
	}
	x.keepRequest = true
	e.caching.End()
	e.caching.Begin(x.front.snapshot.cache, cache.Query{
		URL: e.caching.url, Request: x.request, Route: e.Route.Name, Pool: x.pool.name,
		Identified:   e.caching.identified || cache.Identifies(&x.request.Fields),
		StaleIfError: e.Route.Config.Cache.StaleIfError, Waker: &x.client.task,
	})
	return lookingUp
}

// lookUp answers from the cache, waits for another request's fetch, or goes on to the pool.
func (x *exchange) lookUp() stage {
	c := &x.ruling.caching
	switch verdict := c.Lookup(x.now()); {
	case verdict == cache.Hit:
		return x.answerFromCache()
	case verdict == cache.Fetch:
		return x.dispatch()
	case x.cut:
		return x.refuse(causeProblems[pool.Cut])
	case x.clientLeft():
		return x.abort(pool.ClientGone)
	}
	return x.waitUntil(c.Until)
}

// answerFromCache sends a stored reply. To the rules it is a backend's, as it was when it was stored.
func (x *exchange) answerFromCache() stage {
	e := x.ruling
	next := x.replyAs(true, &e.own, e.caching.Answer(&e.own, x.now()))
	if c, compressing := x.down.filter.(*compressor); compressing && e.FromBackend { // else a rule has replaced the body
		e.caching.next, x.down.filter = c, &e.caching
		if ready := e.caching.Compressed(c.stream.Encoding()); ready != nil {
			e.caching.next, x.rare.reply = nil, ready
			x.worker.compressors.Put(c)
		}
	}
	return next
}

// serveStale answers with a stale copy, if there is one, in place of the kept answer or else of p.
func (x *exchange) serveStale(p *problem) (next stage, ok bool) {
	e := x.ruling
	if e == nil || x.kept != nil && !cache.IsFailure(x.kept.response.Status) || !e.caching.FindStale(x.now()) {
		return waiting, false
	}
	cause := p.text
	if x.kept != nil {
		e.BackendStatus, cause = x.kept.response.Status, "the backend answered with an error"
	}
	next = x.answerFromCache()
	e.Error = "served stale: " + cause
	return next, true
}

// noteAnswer shows the cache a backend's final head.
func (c *caching) noteAnswer(r *http1.Response) {
	if c.writes {
		c.x.front.snapshot.cache.Invalidate(c.url, r)
	}
	c.Head(r, c.x.now())
}

// watchBody goes ahead of any other filter, if the cache wants the body.
func (c *caching) watchBody(f *flow) {
	if c.WantsBody() {
		c.next, f.filter = f.filter, c
	}
}

func (c *caching) transform(piece http1.Piece, last bool) (out []byte, busy bool) {
	c.Body(piece.Data, c.x.now())
	if hasTrailers := len(c.x.down.trailers) > len("\r\n"); last && !hasTrailers {
		c.Complete(c.x.now())
	}
	if c.next == nil {
		return piece.Data, false
	}
	out, busy = c.next.transform(piece, last)
	c.Collect(out, last && !busy)
	return out, busy
}

// end runs on every exit.
func (c *caching) end() {
	c.End()
	c.x, c.next, c.url = nil, nil, cache.URL{}
}
