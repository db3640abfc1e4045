// Command soak checks that lb stays right and leaks nothing under a long run of
// mishaps, and that it serves good clients among bad ones. docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

type options struct {
	lb       string
	duration time.Duration
	requests int64
	seed     uint64
	clients  string
	calm     time.Duration

	abusers, descriptors, memoryMB int
	phase                          time.Duration
}

func main() {
	var opts options
	flag.StringVar(&opts.lb, "lb", "bin/lb", "the lb binary")
	only := flag.String("only", "", "run just the soak or just the abuse")
	flag.DurationVar(&opts.duration, "duration", 20*time.Minute, "soak: the least time")
	flag.Int64Var(&opts.requests, "requests", 20_000_000, "soak: the least number of requests")
	flag.Uint64Var(&opts.seed, "seed", 1, "soak: decides the mishaps and the requests")
	flag.StringVar(&opts.clients, "clients", "", "only these kinds of client: comma-separated for the soak, a word of the name for the abuse")
	flag.IntVar(&opts.abusers, "abusers", 3000, "abuse: bad clients at a time")
	flag.IntVar(&opts.descriptors, "descriptors", 1024, "abuse: lb's descriptor limit")
	flag.IntVar(&opts.memoryMB, "memory", 256, "abuse: the cap on lb's resident memory, in MB")
	flag.DurationVar(&opts.phase, "phase", 15*time.Second, "abuse: the time for each kind")
	backend := flag.String("backend", "", "serve as a backend at this address (the soak starts these itself)")
	flag.DurationVar(&opts.calm, "calm", 90*time.Second, "how long lb has to return to rest; it keeps idle HTTP/2 connections for a minute")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *backend != "" {
		err = serveBackend(ctx, *backend)
	} else {
		err = run(ctx, opts, *only)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options, only string) (err error) {
	if opts.lb, err = filepath.Abs(opts.lb); err != nil {
		return err
	}
	switch only {
	case "soak":
		return soak(ctx, opts)
	case "abuse":
		return abuse(ctx, opts)
	case "":
		return errors.Join(abuse(ctx, opts), soak(ctx, opts))
	}
	return fmt.Errorf("-only takes soak or abuse, not %q", only)
}
