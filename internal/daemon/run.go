package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"lb/config"
	"lb/internal/status"
)

// Action is what a signal asks for.
type Action uint8

// The actions of a signal.
const (
	Reload Action = iota
	Drain         // stop gracefully; a second one exits at once
	Finish        // stop gracefully, however often it comes, and leave the admin address to a successor
	Exit          // stop at once
)

// DefaultSignals are lb's own. HAProxy's differ.
var DefaultSignals = map[os.Signal]Action{syscall.SIGHUP: Reload, syscall.SIGTERM: Drain, os.Interrupt: Drain}

// ErrInterrupted means that a second signal cut the graceful stop short.
var ErrInterrupted = errors.New("stopped at once by a second signal")

// Run serves until a signal or the end of ctx, and then stops gracefully.
func Run(ctx context.Context, options Options) error {
	if options.Signals == nil {
		options.Signals = DefaultSignals
	}
	// Signals are caught first, so that none that comes during the start kills the process.
	signals := make(chan os.Signal, 8)
	for each := range options.Signals {
		signal.Notify(signals, each)
	}
	defer signal.Stop(signals)

	files := newWatcher(options.Paths)
	d, err := start(options)
	if err != nil {
		return err
	}
	if options.Started != nil {
		err = options.Started(d)
	}
	if err == nil {
		err = dropPrivileges(&d.Config().Process, options.Log.Logger)
	}
	if err != nil {
		d.endReloads()
		d.close(expired())
		return err
	}

	ctx, beginStop := context.WithCancel(ctx)
	defer beginStop()
	patience, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	reloads, stopped := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		var sampler sync.WaitGroup
		sampler.Go(func() { d.sampleReadiness(ctx) })
		d.reloadUntil(ctx, reloads, files)
		sampler.Wait()
		d.stop(patience)
	}()
	for {
		select {
		case <-stopped:
			return nil
		case received := <-signals:
			switch action := options.Signals[received]; {
			case action == Reload:
				select {
				case reloads <- struct{}{}:
				default: // the one that is pending will read the same file
				}
			case action == Drain && ctx.Err() == nil, action == Finish:
				d.replaced.Store(action == Finish)
				beginStop()
			default:
				beginStop()
				giveUp()
				return awaitCut(stopped, action)
			}
		}
	}
}

// awaitCut leaves a moment to report what was cut, but nothing that is stuck can hold the process.
func awaitCut(stopped <-chan struct{}, action Action) error {
	select {
	case <-stopped:
	case <-time.After(500 * time.Millisecond):
	}
	if action == Exit {
		return nil
	}
	return ErrInterrupted
}

func (d *Daemon) reloadUntil(ctx context.Context, asked <-chan struct{}, files *watcher) {
	var poll <-chan time.Time
	if d.options.Watch {
		poll = time.Tick(watchInterval)
	}
	var faulty []string // mending a refused reload may take an edit to a file that is new to lb
	for {
		files.follow(slices.Concat(d.options.Paths, d.current.Load().Files, faulty))
		select {
		case <-ctx.Done():
			return
		case <-asked:
		case <-poll:
			if !files.changed() {
				continue
			}
		}
		problems, _ := errors.AsType[config.Problems](d.Reload()) // it has reported them
		faulty = nil
		for _, problem := range problems {
			faulty = append(faulty, problem.At.File)
		}
	}
}

// endReloads lets a reload in progress finish, refuses later ones, and returns the last config.
func (d *Daemon) endReloads() *config.Config {
	d.stopping.Store(true)
	d.changing.Lock()
	defer d.changing.Unlock()
	return d.Config()
}

// stop turns readiness down, stops accepting, waits for the requests and cuts
// those that outlast the drain timeout or the caller's patience.
func (d *Daemon) stop(patience context.Context) {
	cfg := d.endReloads()
	message := "stopping: waiting for the requests in progress"
	timeout := drainTimeout(cfg)
	if timeout > 0 {
		message = fmt.Sprintf("stopping: the requests in progress have %v to finish", timeout)
	}
	d.Fleet.Record(status.Event{Level: status.Info, Message: message})
	select {
	case <-time.After(cfg.Health.Readiness.StopDelay):
	case <-patience.Done():
	}
	if d.replaced.Load() {
		d.admin.Close()
	}
	if timeout > 0 {
		// The balancer cuts each request at its own pool's timeout, with an error page. This is the backstop.
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(patience, timeout+time.Second)
		defer cancel()
	}
	log := d.options.Log.Logger
	if cut := d.close(patience); cut > 0 {
		log.Warn().Int("cut", cut).Msgf("stopped; requests and tunnels that were cut: %d", cut)
	} else {
		log.Info().Msg("stopped; nothing was cut")
	}
}

// drainTimeout is the longest of the pools'. Zero is no limit.
func drainTimeout(cfg *config.Config) (longest time.Duration) {
	if len(cfg.Pools) == 0 {
		return config.Defaults[config.PoolTimeouts]().Drain
	}
	for _, pool := range cfg.Pools {
		if pool.Timeout.Drain == 0 {
			return 0
		}
		longest = max(longest, pool.Timeout.Drain)
	}
	return longest
}
