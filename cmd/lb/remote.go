package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lb/internal/admin"
	"lb/internal/fleet"
	"lb/internal/logging"
)

const pollInterval = 100 * time.Millisecond

// remote is one command's dealings with a running lb.
type remote struct {
	admin.Instance
	out  io.Writer
	json bool
	pool string
}

// remoteCommand gives cmd the flags that find a running lb, and runs it against that one.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	var r remote
	address := cmd.Flags().String("admin", "", "admin `ADDR` of the lb to talk to (default: the one that is running)")
	cmd.Flags().BoolVar(&r.json, "json", false, "print JSON")
	if strings.Contains(cmd.Use, "BACKEND") {
		cmd.Flags().StringVar(&r.pool, "pool", "", "look only in this `POOL`")
	}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		r.out = cmd.OutOrStdout()
		if r.Instance, err = admin.Find(cmd.Context(), *address); err == nil {
			err = run(cmd.Context(), &r, args)
		}
		return r.fail(err)
	}
	return cmd
}

// fail also gives an error to a reader of --json, who may never see standard error.
func (r *remote) fail(err error) error {
	if err != nil && r.json && !errors.Is(err, errReported) {
		_ = r.show(admin.Reply{Error: err.Error()}, nil) // the error itself is returned
	}
	return err
}

func isNotFound(err error) bool {
	refused, ok := errors.AsType[*admin.RefusedError](err)
	return ok && refused.Status == http.StatusNotFound
}

func (r *remote) target(backend string) fleet.Target {
	return fleet.Target{Pool: r.pool, Backend: backend}
}

// show prints value under --json, and otherwise calls text.
func (r *remote) show(value any, text func()) error {
	if !r.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(r.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// say prints text for people. It may quote a backend, which must not steer the terminal.
func (r *remote) say(format string, args ...any) {
	if !r.json {
		for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
			fmt.Fprintln(r.out, logging.Printable(line))
		}
	}
}

// change asks for a change and prints the reply.
func (r *remote) change(ctx context.Context, endpoint string, order admin.Order) error {
	reply, err := r.Post(ctx, endpoint, order)
	if err != nil {
		return err
	}
	return r.show(reply, func() { r.say("%s", reply.Message) })
}

// poll calls look until it is done, and prints its progress whenever that changes. Zero is no timeout.
func (r *remote) poll(timeout time.Duration, look func() (progress string, done bool, err error)) error {
	began, shown := time.Now(), ""
	for {
		progress, done, err := look()
		if err != nil {
			return err
		}
		if progress != shown {
			shown = progress
			r.say("%s", progress)
		}
		switch {
		case done:
			return nil
		case timeout > 0 && time.Since(began) >= timeout:
			return fmt.Errorf("gave up waiting after %v: %s", timeout, logging.Printable(progress))
		}
		// A long wait needs no quick answer, nor ten lines a second.
		time.Sleep(min(pollInterval+time.Since(began)/10, time.Second))
	}
}
