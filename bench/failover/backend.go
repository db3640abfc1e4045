package failover

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"lb/bench/internal/proc"
	"lb/internal/faulty"
)

// stopGrace is how long a backend has after SIGTERM.
const stopGrace = 5 * time.Second

// backend is one member of the pool, across its restarts.
type backend struct {
	number   int
	address  string
	upstream string // where the user's own server listens
	job      *Job

	lives   []*life
	started int           // how many of the lives have begun
	server  *proc.Process // the user's own
	mended  time.Time     // when its last fault ended
}

// load starts a process for each life that the steps call for. They wait with
// their ports closed, so that a restart is punctual and slows no other trial.
func (b *backend) load(ctx context.Context, steps []Step) error {
	settings := &b.job.Settings
	args := []string{b.job.LB, "bench", "backend", b.address, settings.CheckPath}
	if len(settings.Command) > 0 {
		args = append(args, b.upstream)
	} else if settings.Server == Node {
		args = []string{"node", "--eval", asset("backend.js"), b.address, settings.CheckPath}
	}
	lives := 1
	for _, step := range steps {
		lives += count(step.strikes(b.number) && step.Fault.ends())
	}
	for range lives {
		life, err := newLife(args)
		if err != nil {
			return err
		}
		b.lives = append(b.lives, life)
		if err := life.process.Await(ctx, "load", life.loaded.Load); err != nil {
			return err
		}
	}
	return b.start(ctx)
}

func (b *backend) current() *life { return b.lives[b.started-1] }

func (b *backend) start(ctx context.Context) error {
	if len(b.job.Settings.Command) > 0 {
		if err := b.startOwnServer(ctx); err != nil {
			return err
		}
	}
	b.started++
	life := b.current()
	life.tell(faulty.None)
	return life.process.Await(ctx, "open "+b.address, life.listening.Load)
}

func (b *backend) startOwnServer(ctx context.Context) error {
	_, port, _ := net.SplitHostPort(b.upstream)
	args := slices.Clone(b.job.Settings.Command)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "{port}", port)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "PORT="+port)
	process, err := proc.Start(cmd)
	if err != nil {
		return err
	}
	b.server = process
	return process.AwaitPort(ctx, b.upstream)
}

// processes has the relay first, so that it takes no request for a server that a signal has ended.
func (b *backend) processes() []*proc.Process {
	if b.server == nil {
		return []*proc.Process{b.current().process}
	}
	return []*proc.Process{b.current().process, b.server}
}

func (b *backend) signal(sig syscall.Signal) {
	for _, process := range b.processes() {
		process.Signal(sig)
	}
}

// close ends every process, whether its turn has come or not.
func (b *backend) close() {
	for _, life := range b.lives {
		life.process.Kill()
	}
	if b.server != nil {
		b.server.Kill()
	}
}

// suffer goes through those of the steps that strike this backend.
func (b *backend) suffer(ctx context.Context, start time.Time, steps []Step) error {
	for _, step := range slices.SortedFunc(slices.Values(steps), func(a, b Step) int { return cmp.Compare(a.At, b.At) }) {
		if !step.strikes(b.number) {
			continue
		}
		if err := proc.Sleep(ctx, time.Until(start.Add(step.At))); err != nil {
			return err
		}
		mend := b.inflict(step.Fault)
		if err := proc.Sleep(ctx, time.Until(start.Add(step.end()))); err != nil {
			return err
		}
		if err := mend(ctx); err != nil {
			return err
		}
		b.mended = time.Now()
	}
	return nil
}

func (b *backend) inflict(fault Fault) (mend func(context.Context) error) {
	switch fault {
	case Crash, Stop:
		b.current().struck = true
		if fault == Stop {
			b.stop()
		}
		for _, process := range b.processes() {
			process.Kill()
		}
		return b.start
	case Freeze:
		b.signal(proc.Freeze)
		return func(context.Context) error { b.signal(proc.Thaw); return nil }
	default:
		b.current().tell(faulty.Fault(fault))
		return func(context.Context) error { b.current().tell(faulty.None); return nil }
	}
}

// stop sends SIGTERM and waits, within the grace period.
func (b *backend) stop() {
	b.signal(proc.Terminate)
	deadline := time.Now().Add(stopGrace)
	for _, process := range b.processes() {
		select {
		case <-process.Done():
		case <-time.After(time.Until(deadline)):
		}
	}
}
