package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"lb/balancer"
	"lb/config"
	"lb/config/load"
	"lb/internal/daemon"
	"lb/internal/logging"
	"lb/internal/stats"
)

func namedHAProxy(program string) bool {
	return strings.TrimSuffix(filepath.Base(program), ".exe") == "haproxy"
}

const haproxyUsage = `Usage: haproxy -f FILE|DIR [-f ...] [options]      (this is lb under HAProxy's name)
  -c            check the config and exit
  -D, -db       go to the background, or stay in the foreground whatever the file says
  -W, -Ws       accepted, as lb reloads in place on SIGUSR2; -Ws also notifies systemd
  -p FILE       write the process id
  -sf, -st PID...   once serving, stop these processes gracefully, or at once
  -C DIR        change directory first
  -q            say less
  -v            print the version
  --admin ADDR  the address of lb's dashboard, API and metrics
`

// haproxyFlags are HAProxy's, which no flag library reads: -db is one flag, and -sf takes a list.
type haproxyFlags struct {
	runFlags
	daemon.Handover
	dir                                            string
	checks, quiet, background, foreground, version bool
	// unheeded are flags that have no bearing on lb.
	unheeded []string
}

func haproxyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "haproxy", DisableFlagParsing: true, SilenceErrors: true, SilenceUsage: true}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f := haproxyFlags{runFlags: runFlags{source: &load.Source{Format: load.HAProxy}}}
		switch err := f.parse(args); {
		case err != nil:
			cmd.PrintErrf("haproxy: %v\n%s", err, haproxyUsage)
			return errReported
		case f.version:
			fmt.Fprintf(cmd.OutOrStdout(), "HAProxy version %s - this is lb under HAProxy's name\n", stats.Version(version()))
			return nil
		}
		return f.run(cmd)
	}
	return cmd
}

func (f *haproxyFlags) parse(args []string) error {
	var path, unused string
	values := map[string]*string{
		"-f": &path, "-p": &f.PIDFile, "-C": &f.dir, "--admin": &f.admin,
		"-x": &unused, "-S": &unused, "-L": &unused, "-m": &unused, "-n": &unused, "-N": &unused,
	}
	switches := map[string]*bool{
		"-c": &f.checks, "-q": &f.quiet, "-D": &f.background, "-db": &f.foreground, "-d": &f.foreground,
		"-v": &f.version, "-vv": &f.version, "-Ws": &f.Notify, "-W": new(bool), "-V": new(bool),
	}
	var pids *[]int
	for i := 0; i < len(args); i++ {
		arg := args[i]
		pid, notPID := strconv.Atoi(arg)
		switch {
		case notPID == nil && pid > 0 && pids != nil:
			*pids = append(*pids, pid)
		case arg == "" && pids != nil: // from an empty pid file
		case arg == "-sf":
			pids = &f.Finish
		case arg == "-st":
			pids = &f.Terminate
		case arg == "--":
			f.source.Paths, i = append(f.source.Paths, args[i+1:]...), len(args)
		case switches[arg] != nil:
			*switches[arg] = true
		case values[arg] != nil && i+1 < len(args):
			i++
			if *values[arg] = args[i]; arg == "-f" {
				f.source.Paths = append(f.source.Paths, path)
			} else if values[arg] == &unused {
				f.unheeded = append(f.unheeded, arg)
			}
		case strings.HasPrefix(arg, "-d"):
			f.unheeded = append(f.unheeded, arg)
		default:
			return fmt.Errorf("%q is unknown or lacks its value", arg)
		}
	}
	if len(f.source.Paths) == 0 && !f.version {
		return errors.New("no config is named")
	}
	return f.checkOverrides()
}

func (f *haproxyFlags) run(cmd *cobra.Command) error {
	started, _ := os.Getwd() // without one, the background process inherits ours
	if f.dir != "" {
		if err := os.Chdir(f.dir); err != nil {
			return err
		}
	}
	read := func() (*config.Loaded, error) { return f.override(f.source.Load()) }
	loaded, err := read()
	switch {
	case err != nil:
		return err
	case f.checks:
		if err := balancer.Check(loaded.Config); err != nil || f.quiet {
			return err
		}
		for _, note := range loaded.Notes {
			cmd.PrintErrln(note)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Configuration file is valid")
		return nil
	case (f.background || loaded.Config.Process.Daemon) && !f.foreground && !f.Notify && !daemon.Detached():
		for _, note := range loaded.Notes {
			if note.Kind == config.Differs {
				cmd.PrintErrln(note)
			}
		}
		if serving, err := daemon.Detach(started); err != nil || serving {
			return err
		}
		return errReported
	}
	var out io.Writer = os.Stderr
	if daemon.Detached() {
		out = io.Discard // as with HAProxy, a daemon logs to syslog alone
	}
	log := logging.New(out, config.LogInfo)
	defer log.Close()
	if len(f.unheeded) > 0 {
		log.Logger.Warn().Msgf("these flags have no effect on lb: %s", strings.Join(f.unheeded, " "))
	}
	return daemon.Run(cmd.Context(), daemon.Options{
		Load: read, Paths: f.source.Paths, Log: log, Version: version(), Signals: daemon.HAProxySignals,
		Successor: len(f.Finish)+len(f.Terminate) > 0, Started: f.Complete,
	})
}
