// Package daemon is the life of an lb process: start, reloads and a graceful stop.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"lb/balancer"
	"lb/config"
	"lb/internal/admin"
	"lb/internal/dashboard"
	"lb/internal/fleet"
	"lb/internal/latency"
	"lb/internal/logging"
	"lb/internal/stats"
	"lb/internal/status"
)

// Options say what to run.
type Options struct {
	// Load reads the config, at the start and for each reload.
	Load func() (*config.Loaded, error)
	// Paths are the files and directories that Load starts from, if any.
	Paths []string
	// Watch reloads when they change.
	Watch bool
	// Log follows the config's level. The caller closes it.
	Log     *logging.Log
	Version string
	// Demo, if set, carries out the dashboard's demo buttons.
	Demo func(action, backend string) (message string, err error)
	// Signals default to DefaultSignals.
	Signals map[os.Signal]Action
	// Successor says that this process replaces others, which may still hold the admin address.
	Successor bool
	// Started is called once every address is bound. An error from it stops lb.
	Started func(*Daemon) error
}

// Daemon is a running lb.
type Daemon struct {
	Fleet    *fleet.Fleet
	Balancer *balancer.Balancer

	options   Options
	admin     *admin.Server
	stats     *stats.Server
	readiness readiness
	started   time.Time
	current   atomic.Pointer[generation]

	changing sync.Mutex // held by one reload at a time, and to begin the stop
	stopping atomic.Bool
	replaced atomic.Bool // a successor may be waiting for the admin address
}

// generation is the running config and the record of reloads.
type generation struct {
	*config.Loaded
	record status.Config
}

func start(options Options) (*Daemon, error) {
	log := options.Log.Logger
	loaded, err := options.Load()
	if err != nil {
		return nil, err
	}
	d := &Daemon{options: options, started: time.Now(), Fleet: fleet.New(log)}
	d.stats = stats.New(d, d.Fleet)
	d.current.Store(&generation{Loaded: loaded}) // a stats page may be asked for as soon as its listener is bound
	if d.Balancer, err = balancer.New(balancer.Options{Log: log, Fleet: d.Fleet, Builtins: d.stats.Builtins()}); err != nil {
		d.Fleet.Close()
		return nil, err
	}
	file := strings.Join(options.Paths, ", ")
	d.admin = admin.New(admin.Options{
		Log: log, Process: d, Fleet: d.Fleet, Dashboard: dashboard.Serve, Demo: options.Demo,
		About: strings.Join(os.Args[1:], " "), Successor: options.Successor,
	})
	d.followLogSettings(loaded.Config)
	d.changing.Lock() // the API can ask for a reload as soon as it is served
	defer d.changing.Unlock()
	if err := d.apply(loaded, status.Config{File: file}); err != nil {
		d.close(expired())
		return nil, err
	}
	return d, nil
}

// apply makes loaded the running config, or changes nothing.
func (d *Daemon) apply(loaded *config.Loaded, record status.Config) error {
	adminChange, err := d.admin.Prepare(loaded.Config)
	if err != nil {
		return err
	}
	statsChange, err := d.stats.Prepare(loaded.Config)
	if err != nil {
		adminChange.Abort()
		return err
	}
	if err := d.Balancer.Apply(loaded.Config); err != nil {
		adminChange.Abort()
		statsChange.Abort()
		return err
	}
	record.Loaded, record.Error = time.Now(), ""
	d.current.Store(&generation{loaded, record})
	d.followLogSettings(loaded.Config)
	if err := statsChange.Commit(); err != nil {
		d.options.Log.Logger.Error().Err(err).Msg("a stats socket cannot be reached")
	}
	adminChange.Commit() // last, since its health says that all is served
	for _, note := range loaded.Notes {
		if note.Kind == config.Differs {
			d.options.Log.Logger.Warn().Msg(note.String())
		}
	}
	return nil
}

func (d *Daemon) followLogSettings(cfg *config.Config) {
	d.options.Log.SetLevel(cfg.Log.Level)
	d.options.Log.SetSyslog(cfg.Log.Syslog)
}

// Reload reads the config again and applies all of it or none.
func (d *Daemon) Reload() error {
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.stopping.Load() {
		return errors.New("lb is stopping")
	}
	before := *d.current.Load()
	loaded, err := d.load()
	if err == nil {
		record := before.record
		record.Reloads++
		err = d.apply(loaded, record)
	}
	if err != nil {
		before.record.FailedReloads++
		before.record.Error = err.Error()
		d.current.Store(&before)
		d.Fleet.Record(status.Event{Level: status.Error, Message: "reload refused; the running config stays: " + err.Error()})
		return err
	}
	d.Fleet.Record(status.Event{Level: status.Info, Message: "config reloaded"})
	return nil
}

// load keeps even a file that trips a parser from ending the running process.
func (d *Daemon) load() (loaded *config.Loaded, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in lb while reading the config: %v", cause)
		}
	}()
	return d.options.Load()
}

// Config returns the running config.
func (d *Daemon) Config() *config.Config { return d.current.Load().Config }

// DashboardURL is a link that carries the admin token. It is for a terminal, never for the log.
func (d *Daemon) DashboardURL() string { return d.admin.Instance().DashboardURL() }

// Status describes lb at this moment.
func (d *Daemon) Status() status.Status {
	now := d.Fleet.Status()
	now.Version, now.PID, now.Started, now.Now = d.options.Version, os.Getpid(), d.started, time.Now()
	now.Unready, now.Demo, now.Config = d.Unready(), d.options.Demo != nil, d.current.Load().record
	now.Traffic = d.Balancer.Traffic()
	now.LatencyBounds, now.DroppedLogLines = latency.Bounds[:], d.options.Log.Dropped()+now.DroppedAccessLines
	return now
}

// close releases everything once the requests have ended or ctx has, and returns how many were cut.
// Probes and the admin server go last: draining requests may still be retried, and watched.
func (d *Daemon) close(ctx context.Context) (cut int) {
	d.stats.Close()
	cut = d.Balancer.Shutdown(ctx)
	d.admin.Close()
	d.Fleet.Close()
	return cut
}

func expired() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
