package rules

import "lb/internal/clock"

// UseFallbackPool turns to the route's fallback pool, if it has one that has not
// been tried. Decide then runs that pool's rules.
func (e *Env) UseFallbackPool() bool {
	if e.Route == nil || e.Route.fallbackPool == nil || e.Route.fallbackPool == e.Pool {
		return false
	}
	e.Pool, e.stage = e.Route.fallbackPool, poolRules
	e.look()
	return true
}

// UseFallbackReply makes the route's fallback reply the answer, if it has one.
func (e *Env) UseFallbackReply() bool {
	return e.Route != nil && e.Route.fallbackReply != nil && e.Route.fallbackReply(e) == Answer
}

// scopes returns those of the route, the pool and the listener. The first two may be nil.
func (e *Env) scopes() [3]*scope {
	all := [3]*scope{2: &e.router.scope}
	if e.Route != nil {
		all[0] = &e.Route.scope
	}
	if e.Pool != nil {
		all[1] = &e.Pool.scope
	}
	return all
}

// Respond applies error pages and response rules to every final response. The
// caller first sets Response and FromBackend, and Body if the response is lb's own.
func (e *Env) Respond(now clock.Instant) Verdict {
	e.now, e.Status, e.step, e.Until, e.checking = now, e.Response.Status, 0, 0, false
	e.showErrorPage()
	all := e.scopes()
	for _, s := range [...]*scope{all[1], all[0], all[2]} {
		if s == nil || s.response == nil {
			continue
		}
		if verdict := e.run(s.response); verdict == Drop {
			return Drop
		} else if verdict == Answer {
			e.showErrorPage()
		}
	}
	e.sent = e.keepFields(e.sent[:0], e.Response.List(), e.router.table.responseHeaders)
	if e.FromBackend {
		return Forward
	}
	return Answer
}

// End writes the access logs and gives back what the request holds.
func (e *Env) End(now clock.Instant) {
	e.now, e.logged = now, true
	logs := e.router.logs
	if e.Route != nil && e.Route.Config.AccessLogs != nil {
		logs = e.Route.logs
	}
	for _, log := range logs {
		log.write(e)
	}
	if e.Status/100 == 4 {
		e.countError()
	}
	release(e.counts)
	if e.slot != nil {
		e.slot.active.Add(-1)
	}
	e.reset()
}
