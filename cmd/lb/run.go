package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/config/load"
	"lb/internal/daemon"
	"lb/internal/logging"
)

// runFlags are what the command line says beside, or in place of, a file.
type runFlags struct {
	source                         *load.Source
	listen, check, admin, logLevel string
	watch                          bool
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [-f FILE] | [--listen ADDR] [--check PATH] BACKEND...",
		Short: "Run the load balancer",
		Long:  "Run serves a config file, or with no file the backends that are named.\nSIGHUP reloads. SIGTERM and SIGINT drain and exit; a second one exits at once.",
		Example: `  lb run --check /health localhost:3001 localhost:3002
  lb run -f lb.toml --watch`,
	}
	f := runFlags{source: sourceFlags(cmd)}
	cmd.Flags().StringVar(&f.listen, "listen", config.DefaultListen, "`ADDR` to listen on, with no file")
	cmd.Flags().StringVar(&f.check, "check", "", "`PATH` to probe, with no file (default: a TCP connect)")
	cmd.Flags().StringVar(&f.admin, "admin", "", "`ADDR` of the dashboard, API and metrics, whatever the file says")
	cmd.Flags().StringVar(&f.logLevel, "log-level", "", "`LEVEL`: trace, debug, info, warn or error, whatever the file says")
	cmd.Flags().BoolVar(&f.watch, "watch", false, "reload when the file changes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.options(cmd, args)
		if err != nil {
			return err
		}
		options.Log = logging.New(os.Stderr, config.LogInfo)
		defer options.Log.Close()
		return daemon.Run(cmd.Context(), options)
	}
	return cmd
}

func (f *runFlags) options(cmd *cobra.Command, args []string) (options daemon.Options, err error) {
	if err := f.checkOverrides(); err != nil {
		return options, err
	}
	given := func(names ...string) bool { return slices.ContainsFunc(names, cmd.Flags().Changed) }
	if len(args) == 1 && !given("file") && looksLikeConfigFile(args[0]) {
		f.source.Paths, args = args, nil
	}
	read := f.source.Load
	switch {
	case len(args) > 0 && given("file", "format", "watch"):
		return options, usagef("give either backends or a file: -f, --format and --watch are for a file")
	case len(args) > 0:
		if f.check != "" && !strings.HasPrefix(f.check, "/") && !strings.Contains(f.check, "://") {
			f.check = "/" + f.check
		}
		read = func() (*config.Loaded, error) { return config.Quick(f.listen, f.check, args) }
		if _, err := read(); err != nil {
			return options, usagef("%v", withoutKeys(err))
		}
	case given("listen", "check"):
		return options, usagef("--listen and --check need backends, as in: lb run --listen 127.0.0.1:8080 localhost:3001")
	default:
		if _, err := os.Stat(f.source.Paths[0]); !given("file") && errors.Is(err, fs.ErrNotExist) {
			return options, fmt.Errorf("there is no %s here; name a file with -f, name backends (lb run localhost:3001), or try lb demo", f.source.Paths[0])
		}
		options.Paths = f.source.Paths
	}
	options.Load = func() (*config.Loaded, error) { return f.override(read()) }
	options.Watch, options.Version, options.Started = f.watch, version(), showDashboardLink
	return options, nil
}

// withoutKeys drops the TOML keys from the problems of a config that nobody wrote as TOML.
func withoutKeys(err error) error {
	problems, _ := errors.AsType[config.Problems](err)
	for i := range problems {
		_, problems[i].Message, _ = strings.Cut(problems[i].Message, ": ")
	}
	return err
}

// looksLikeConfigFile lets `lb run FILE` stand for `lb run -f FILE`. No address ends like this.
func looksLikeConfigFile(arg string) bool {
	return slices.Contains([]string{".toml", ".cfg", ".conf"}, strings.ToLower(filepath.Ext(arg)))
}

func (f *runFlags) checkOverrides() (err error) {
	f.logLevel = strings.ToLower(f.logLevel)
	if levels := config.LogInfo.Values(); f.logLevel != "" && !slices.Contains(levels, config.LogLevel(f.logLevel)) {
		return usagef("--log-level %q is none of %v", f.logLevel, levels)
	}
	if f.admin != "" {
		if f.admin, err = config.ListenAddress(f.admin); err != nil {
			return usagef("--admin: %v", err)
		}
	}
	return nil
}

func (f *runFlags) override(loaded *config.Loaded, err error) (*config.Loaded, error) {
	if err == nil && f.admin != "" {
		loaded.Config.Admin.Address = f.admin
	}
	if err == nil && f.logLevel != "" {
		loaded.Config.Log.Level = config.LogLevel(f.logLevel)
	}
	return loaded, err
}

// showDashboardLink bypasses the log, since the link carries the token.
func showDashboardLink(d *daemon.Daemon) error {
	if logging.IsTerminal(os.Stderr) {
		fmt.Fprintln(os.Stderr, "Dashboard:", d.DashboardURL())
	}
	return nil
}
