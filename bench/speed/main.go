// Command speed compares the CPU time, throughput, latency and memory of lb and
// its peers. docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lb/bench/internal/proxy"
)

type options struct {
	rows   []row
	builds []proxy.Binary // of lb
	peers  []proxy.Program
	rounds int
	window time.Duration
}

func main() {
	if len(os.Args) > 3 && os.Args[1] == string(floor) {
		log.Fatal(relay(os.Args[2], os.Args[3:]))
	}
	opts, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (options, error) {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	flags := flag.NewFlagSet("speed", flag.ExitOnError)
	patterns := flags.String("rows", "get-128,get-2000", "`names`, patterns such as 'post-*', or all: "+strings.Join(names, ", "))
	builds := flags.String("lb", "bin/lb", "lb `binaries`, comma-separated; ratios are to the first")
	peers := flags.String("peers", "haproxy,nginx,caddy,floor", "the peers to run in the rows that have them, or none")
	rounds := flags.Int("rounds", 5, "rounds per row")
	seconds := flags.Float64("seconds", 2, "measured seconds per proxy and round")
	_ = flags.Parse(args) // it exits on an error

	opts := options{rounds: *rounds, window: time.Duration(*seconds * float64(time.Second))}
	if opts.rounds < 1 || opts.window <= 0 || flags.NArg() > 0 {
		return opts, errors.New("-rounds and -seconds must be positive, and there are no arguments besides flags")
	}
	for _, pattern := range split(*patterns) {
		before := len(opts.rows)
		for _, r := range rows {
			if matched, _ := path.Match(pattern, r.name); matched || pattern == "all" {
				opts.rows = append(opts.rows, r)
			}
		}
		if len(opts.rows) == before {
			return opts, fmt.Errorf("no row %q; the rows are %s", pattern, strings.Join(names, ", "))
		}
	}
	for _, build := range split(*builds) {
		absolute, err := filepath.Abs(build)
		if err != nil {
			return opts, err
		}
		opts.builds = append(opts.builds, proxy.Binary{Program: proxy.LB, Path: absolute})
	}
	if *peers == "none" {
		return opts, nil
	}
	for _, name := range split(*peers) {
		if !slices.Contains(allPeers, proxy.Program(name)) {
			return opts, fmt.Errorf("no peer %q; the peers are %v", name, allPeers)
		}
		opts.peers = append(opts.peers, proxy.Program(name))
	}
	return opts, nil
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// run prints each row as it ends. A row that fails does not stop the others.
func run(ctx context.Context, opts options) error {
	cores, err := claimCores()
	if err != nil {
		return err
	}
	printHeading(os.Stdout, opts)
	var failures []error
	for _, r := range opts.rows {
		contenders, err := measureRow(ctx, r, opts, cores)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
			fmt.Printf("| %s | failed | | | | |\n", r.title)
			continue
		}
		printRow(os.Stdout, r.title, contenders)
	}
	return errors.Join(failures...)
}
