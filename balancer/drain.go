package balancer

import (
	"slices"
	"time"

	"lb/internal/clock"
)

const (
	// closeNotice is how long a connection must have been idle for a drain to
	// close it. A busy client is told in its next response, and loses nothing.
	closeNotice = time.Second
	drainCheck  = 20 * time.Millisecond
	// cutGrace is the time that a request which is cut has to send its error.
	cutGrace = time.Second
	// lastFrames is the time that HTTP/2 clients have to read the ends of their last responses.
	lastFrames = 30 * time.Second
)

// drain stops the ports from accepting, and sees their clients off in the background.
func (b *Balancer) drain(ports []*port) {
	if len(ports) == 0 {
		return
	}
	for _, p := range ports {
		p.stopAccepting()
		p.drainAt.Store(int64(clock.Now()))
		p.http2.GoAway()
		time.AfterFunc(closeNotice, p.endGreetings)
	}
	b.drains.Go(func() {
		for busy := clock.Now(); ; time.Sleep(drainCheck) {
			forced, left := b.stopped.Err() != nil, 0
			for _, w := range b.workers {
				w.loop.Call(func() { left += w.sweep(ports, forced) })
			}
			if left > 0 {
				busy = clock.Now()
			}
			// What is open without a client is a handshake, or HTTP/2 that has been told to go.
			var open int64
			for _, p := range ports {
				open += p.open.Load()
			}
			if forced || left == 0 && open == 0 {
				break
			}
			if clock.Now().Sub(busy) > lastFrames {
				b.cut.Add(open)
				break
			}
		}
		for _, p := range ports {
			p.endGreetings()
			p.http2.Close()
		}
	})
}

// sweep closes the ports' clients whose time is up, and counts the rest.
func (w *worker) sweep(ports []*port, forced bool) (left int) {
	now := w.loop.Now()
	for _, c := range slices.Backward(w.clients) {
		if !c.port.draining() || !slices.Contains(ports, c.port) {
			continue
		}
		x, deadline := c.exchange, clock.Never
		if x != nil && x.pool != nil {
			deadline = clock.Instant(c.port.drainAt.Load()).Deadline(x.pool.Timeout.Drain)
		}
		if x != nil && !x.cut && (forced || now >= deadline) {
			x.cut = true
			c.port.balancer.cut.Add(1)
			c.task.Again()
		}
		switch {
		case forced, now >= deadline.Add(cutGrace):
			c.Abort()
		case x == nil && c.seen == 0 && now.Sub(c.since) >= closeNotice && !c.hasNewRequest():
			c.close(false)
		default:
			left++
		}
	}
	return left
}
