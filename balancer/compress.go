package balancer

import (
	"bytes"
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"

	"lb/config"
	"lb/internal/compress"
	"lb/internal/http1"
	"lb/internal/netio"
)

// loopWork is the most that a loop compresses itself, as bytes times level: about a tenth of a millisecond.
const loopWork = 64 << 10

// compressing admits one helper a core, so that a loop never queues behind a crowd of them.
var compressing = make(chan struct{}, runtime.GOMAXPROCS(0))

func compresses(cfg *config.Config) bool {
	for _, pool := range cfg.Pools {
		if pool.Compress != nil {
			return true
		}
	}
	return slices.ContainsFunc(cfg.Listeners, func(l config.Listener) bool { return l.Compress != nil }) ||
		slices.ContainsFunc(cfg.Routes, func(r config.Route) bool { return r.Compress != nil })
}

// startCompression reports whether the body is to be compressed, and if so puts a compressor in its way.
func (x *exchange) startCompression(r *http1.Response) bool {
	cfg := x.front.Compress
	if x.pool != nil {
		cfg = cmp.Or(x.pool.Compress, cfg)
	}
	if x.ruling != nil && x.ruling.Route != nil {
		cfg = cmp.Or(x.ruling.Route.Config.Compress, cfg)
	}
	if cfg == nil {
		return false
	}
	stream, ok := compress.Begin(cfg, x.accepts, r)
	if ok {
		c := x.worker.compressors.Get()
		c.x, c.stream, c.loopLimit, x.down.filter = x, stream, loopWork/cfg.Level, c
	}
	return ok
}

// compressor is the filter that compresses a response. One whose exchange is cut
// short is left to the collector, since a helper may still be using it.
type compressor struct {
	x         *exchange
	stream    compress.Stream
	loopLimit int
	in, out   bytes.Buffer
	handed    bool        // to a helper,
	working   atomic.Bool // which has not yet finished
}

func (c *compressor) transform(piece http1.Piece, last bool) (out []byte, busy bool) {
	if !c.handed {
		c.in.Write(piece.Data)
		if !last && (c.in.Len() == 0 || c.in.Len() < bodyRead && c.x.moreHasArrived(piece)) {
			return nil, false
		}
		if c.in.Len() > c.loopLimit {
			c.handOver(last)
			return nil, true
		}
		c.work(last)
	} else if c.working.Load() {
		return nil, true
	}
	if c.handed = false; last {
		c.x.worker.compressors.Put(c) // nobody can take it before the caller has copied the output
	}
	return c.out.Bytes(), false
}

func (c *compressor) work(last bool) {
	c.out.Reset()
	c.stream.Append(&c.out, c.in.Bytes(), last)
	c.in.Reset()
}

func (c *compressor) handOver(last bool) {
	client := c.x.client
	c.handed = true
	c.working.Store(true)
	client.port.balancer.engine.Help(func() {
		compressing <- struct{}{}
		runtime.Gosched() // or helpers would hand the core to each other, past a loop that is waiting for it
		c.work(last)
		<-compressing
		c.working.Store(false)
		client.task.Wake()
	})
}

// moreHasArrived reports whether more data, or the end, is sure to follow a
// piece at once. Small chunks compress far better together.
func (x *exchange) moreHasArrived(piece http1.Piece) bool {
	if x.answer == nil {
		return false
	}
	body, rest := x.down.body, x.answer.conn.Input()[piece.Used:]
	for {
		next, _ := body.Next(rest)
		if next.Used == 0 || len(next.Data) > 0 || body.Done() {
			return next.Used > 0
		}
		rest = rest[next.Used:]
	}
}

// sendFiltered sends lb's own answer through the filter, a piece at a time.
func (x *exchange) sendFiltered() error {
	f, conn := &x.down, &x.client.conn
	for !f.ended {
		var piece http1.Piece
		if !f.busy {
			if f.bytes > 0 {
				if err := conn.Flush(); err != nil {
					return err
				}
			}
			piece.Data = x.takeReply()
		}
		last := len(x.rare.reply) == 0
		if piece.Data, f.busy = f.filter.transform(piece, last); f.busy {
			return netio.ErrWouldBlock
		}
		out := conn.Output(len(piece.Data) + chunkOverhead)
		out.B, f.ended = f.encode(out.B, piece, last), last
	}
	return nil
}
