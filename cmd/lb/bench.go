package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lb/bench/failover"
)

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure lb beside other proxies",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("name a benchmark: failover") },
	}
	cmd.AddCommand(failoverCommand(), benchBackendCommand())
	return cmd
}

// failoverFlags are the flags that a scenario file has no key for.
type failoverFlags struct {
	file, json, html, svg string
	faults, setups        []string
	maxHarmed             int
}

func failoverCommand() *cobra.Command {
	job := failover.Job{Settings: failover.Defaults()}
	var f failoverFlags
	shape := shapeFlags(&job.Settings)
	cmd := &cobra.Command{
		Use:   "failover [flags] [-- SERVER COMMAND...]",
		Short: "Count the requests that users lose while backends fail",
		Long: `Starts backends, sends requests on schedule, injects faults, and counts the
requests that fail or come late behind lb and behind whichever of HAProxy, nginx
and Caddy are installed. A command after -- is your own server: it gets its port
in $PORT and in place of {port}.`,
		Example: `  lb bench failover --faults crash,freeze
  lb bench failover --setups lb --max-harmed 25
  lb bench failover --path /api/items -- node server.js`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return usagef("unexpected %q; your server's command goes after --", args[0])
			}
			if err := f.loadUnder(shape, &job.Settings); err != nil {
				return err
			}
			if len(args) > 0 {
				job.Settings.Command = args
			}
			if err := f.complete(&job); err != nil {
				return usageError{err}
			}
			return f.run(cmd, &job)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.file, "file", "f", "", "a scenario file in TOML; flags override it")
	flags.StringSliceVar(&f.faults, "faults", nil, "none, crash, freeze, errors, flaky, slow, bad-url, rolling, restart-all (default); flapping, chaos, outage; all")
	flags.StringSliceVar(&f.setups, "setups", nil, "lb, {haproxy,nginx,caddy}-{plain,tuned}, nginx-eager (default: all that are installed)")
	flags.IntVar(&job.Runs, "runs", 1, "runs of each trial; the median is shown")
	flags.IntVar(&job.Parallel, "parallel", 0, "trials at a time, each with its own backends (default: what the cores carry with ease)")
	flags.AddFlagSet(shape)
	flags.IntVar(&f.maxHarmed, "max-harmed", -1, "exit 1 if lb harms more requests than this in all, or repeats a POST")
	flags.StringVar(&f.json, "json", "failover.json", `where the results go; "" for nowhere`)
	flags.StringVar(&f.html, "html", "failover.html", `where the page goes; "" for nowhere`)
	flags.StringVar(&f.svg, "svg", "", "where a chart of the totals goes")
	return cmd
}

func shapeFlags(s *failover.Settings) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar((*string)(&s.Server), "server", string(s.Server), "the kind of backend: builtin or node")
	flags.IntVar(&s.Backends, "backends", s.Backends, "backends in the pool")
	flags.IntVar(&s.Rate, "rate", s.Rate, "requests a second")
	flags.IntVar(&s.PostPercent, "post-percent", s.PostPercent, "the share of requests that are POSTs")
	flags.DurationVar(&s.ServiceTime, "service-time", s.ServiceTime, "what a request takes in a backend")
	flags.BoolVar(&s.HeavyTail, "heavy-tail", s.HeavyTail, "draw service times from a log-normal distribution with that mean")
	flags.DurationVar(&s.Late, "late", s.Late, "the time past which an answer counts as harm")
	flags.DurationVar(&s.Duration, "duration", s.Duration, "the length of a trial")
	flags.DurationVar(&s.FaultAt, "fault-at", s.FaultAt, "when a built-in fault starts")
	flags.DurationVar(&s.FaultFor, "fault-for", s.FaultFor, "how long it lasts")
	flags.Uint64Var(&s.Seed, "seed", s.Seed, "decides the traffic and the chaos")
	flags.StringVar(&s.Path, "path", s.Path, "the path of the requests")
	flags.StringVar(&s.CheckPath, "check-path", s.CheckPath, "the path of the probes")
	return flags
}

// loadUnder reads the scenario file, and then puts back what the flags said.
func (f *failoverFlags) loadUnder(shape *pflag.FlagSet, settings *failover.Settings) error {
	if f.file == "" {
		return nil
	}
	given := map[string]string{}
	shape.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			given[flag.Name] = flag.Value.String()
		}
	})
	return settings.Load(f.file, func() {
		for name, value := range given {
			_ = shape.Set(name, value) // it was parsed once already
		}
	})
}

func (f *failoverFlags) complete(job *failover.Job) (err error) {
	if job.Runs < 1 || job.Runs > 100 || job.Parallel < 0 {
		return errors.New("--runs must be from 1 to 100, and --parallel must not be negative")
	}
	if err := job.Settings.Check(); err != nil {
		return err
	}
	if job.Scenarios, err = job.Settings.Choose(f.faults); err != nil {
		return err
	}
	if job.LB, err = os.Executable(); err != nil {
		return err
	}
	if job.Setups, err = failover.Setups(job.LB, f.setups); err != nil {
		return err
	}
	if f.maxHarmed >= 0 && !slices.ContainsFunc(job.Setups, failover.Setup.IsLB) {
		return errors.New("--max-harmed judges lb, so --setups must include it")
	}
	for _, file := range []string{f.json, f.html, f.svg} {
		if _, err := os.Stat(filepath.Dir(file)); err != nil {
			return fmt.Errorf("cannot write %s: %w", file, err)
		}
	}
	return nil
}

func (f *failoverFlags) run(cmd *cobra.Command, job *failover.Job) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	job.Progress = cmd.ErrOrStderr()
	report, err := job.Run(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(report.WriteTable(cmd.OutOrStdout()),
		save(cmd, f.json, report.WriteJSON), save(cmd, f.html, report.WritePage), save(cmd, f.svg, report.WriteChart))
	if lb := report.LB(); f.maxHarmed >= 0 && (lb.Harmed > f.maxHarmed || lb.Repeated > 0) {
		return errors.Join(err, fmt.Errorf("harmed requests: %d, of %d allowed; repeated POSTs: %d", lb.Harmed, f.maxHarmed, lb.Repeated))
	}
	return err
}

func save(cmd *cobra.Command, file string, write func(io.Writer) error) error {
	if file == "" {
		return nil
	}
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	if err := os.WriteFile(file, text.Bytes(), 0o644); err != nil {
		return err
	}
	cmd.PrintErrln("Wrote", file)
	return nil
}

// benchBackendCommand is what the failover benchmark runs as a backend or a relay.
func benchBackendCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "backend ADDRESS CHECK_PATH [UPSTREAM]",
		Hidden: true,
		Args:   cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
			defer stop()
			args = append(args, "")
			return failover.Serve(ctx, args[0], args[1], args[2], os.Stdin, os.Stdout)
		},
	}
}
