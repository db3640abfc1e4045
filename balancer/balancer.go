package balancer

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"lb/internal/accesslog"
	"lb/internal/fleet"
	"lb/internal/netio"
	"lb/internal/rlimit"
)

// certificateCheck is how often certificate files are looked at for a renewal.
const certificateCheck = time.Second

// Options are what a Balancer works with.
type Options struct {
	Log   zerolog.Logger
	Fleet *fleet.Fleet
	// Builtins serve the backends whose address is "builtin:" and their name. Each call gets one HTTP/1 connection.
	Builtins map[string]func(net.Conn)
}

// Balancer serves the listeners of a config. It is safe for concurrent use.
type Balancer struct {
	log        zerolog.Logger
	fleet      *fleet.Fleet
	builtins   map[string]func(net.Conn)
	accessLogs accesslog.Outputs
	engine     *netio.Engine
	workers    []*worker // by loop
	room       room

	applying sync.Mutex
	current  atomic.Pointer[snapshot]

	stopped    context.Context // ends every drain
	stop       context.CancelFunc
	background sync.WaitGroup
	drains     sync.WaitGroup
	cut        atomic.Int64
}

// New starts the event loops. LB_IO=net in the environment chooses the portable I/O on Linux too,
// and LB_IO=batched the way in which a busy loop works.
func New(o Options) (*Balancer, error) {
	b := &Balancer{log: o.Log, fleet: o.Fleet, builtins: o.Builtins}
	var err error
	b.engine, err = netio.Start(netio.Options{
		Portable:    os.Getenv("LB_IO") == "net",
		AlwaysBatch: os.Getenv("LB_IO") == "batched",
		OnPanic: func(cause any, stack []byte) {
			b.log.Error().Str("panic", fmt.Sprint(cause)).Bytes("stack", stack).Msg("a connection was dropped after a panic")
		},
	})
	if err != nil {
		return nil, err
	}
	for _, loop := range b.engine.Loops() {
		b.workers = append(b.workers, newWorker(loop))
	}
	b.room.capacity, b.room.watched = clientCapacity(rlimit.Descriptors(), len(b.workers)), map[net.Conn]stallTest{}
	b.current.Store(&snapshot{})
	b.stopped, b.stop = context.WithCancel(context.Background())
	b.background.Go(b.followCertificates)
	return b, nil
}

func (b *Balancer) followCertificates() {
	for ticks := time.Tick(certificateCheck); ; {
		select {
		case <-b.stopped.Done():
			return
		case <-ticks:
		}
		for _, front := range b.current.Load().fronts {
			if front.certs == nil {
				continue
			}
			if changed, err := front.certs.Refresh(); err != nil {
				b.log.Error().Str("listener", front.Name).Err(err).Msg("the old certificate stays in use")
			} else if changed {
				b.log.Info().Str("listener", front.Name).Msg("certificate renewed")
			}
		}
	}
}

// Shutdown stops accepting and lets requests finish, until their pool's drain
// timeout or the end of ctx. It returns how many it had to cut.
func (b *Balancer) Shutdown(ctx context.Context) (cut int) {
	b.applying.Lock()
	defer b.applying.Unlock()
	if b.stopped.Err() != nil {
		return 0
	}
	defer context.AfterFunc(ctx, b.stop)()
	before, last := b.cut.Load(), b.current.Load()
	b.drain(last.ports)
	b.drains.Wait()
	b.stop()
	b.background.Wait()
	for _, w := range b.workers {
		w.loop.Call(func() {
			for _, s := range w.idle {
				s.Abort()
			}
		})
	}
	last.retire(&snapshot{})
	b.engine.Close()
	b.accessLogs.Close()
	return int(b.cut.Load() - before)
}
