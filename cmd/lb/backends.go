package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"lb/internal/admin"
	"lb/internal/fleet"
	"lb/internal/status"
)

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain BACKEND",
		Short: "Stop sending new clients to a backend, and wait until it is idle",
		Long:  "Drain exits 0 once the backend is idle. Requests that outlast the pool's drain timeout are cut.\nThe drain survives reloads; lb enable ends it.",
		Args:  cobra.ExactArgs(1),
	}
	noWait := cmd.Flags().Bool("no-wait", false, "return at once")
	timeout := cmd.Flags().Duration("timeout", 0, "exit 1 if it is not idle by then; the drain goes on")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		order := admin.Order{Target: r.target(args[0])}
		if *noWait {
			return r.change(ctx, "drain", order)
		}
		reply, err := r.Post(ctx, "drain", order)
		if err != nil {
			return err
		}
		r.say("%s", reply.Message)
		if err := r.awaitIdle(ctx, order.Target, *timeout); err != nil {
			return err
		}
		return r.show(admin.Reply{Message: args[0] + " is idle"}, func() {})
	})
}

func (r *remote) awaitIdle(ctx context.Context, target fleet.Target, timeout time.Duration) error {
	return r.poll(timeout, func() (progress string, done bool, err error) {
		var stories []status.Story
		err = r.Get(ctx, "why", target, &stories)
		if isNotFound(err) {
			return target.Backend + " has left the pool", true, nil
		}
		active, idle := 0, target.Backend+" is idle"
		for _, story := range stories {
			if story.Backend.Eligible {
				return "", false, fmt.Errorf("%s was put back in rotation", story.Backend.Address)
			}
			active += story.Backend.Active
			for _, event := range slices.Backward(story.Events) {
				if event.State == status.Draining {
					break // what came before belongs to an earlier drain
				} else if event.Cut {
					idle = event.Message + "\n" + idle
				}
			}
		}
		if active > 0 {
			return "waiting for " + counted(active, "request"), false, err
		}
		return idle, true, err
	})
}

// orderCommand makes a command whose one argument is a backend.
func orderCommand(endpoint, short string) *cobra.Command {
	cmd := &cobra.Command{Use: endpoint + " BACKEND", Short: short, Args: cobra.ExactArgs(1)}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return r.change(ctx, endpoint, admin.Order{Target: r.target(args[0])})
	})
}

func enableCommand() *cobra.Command {
	return orderCommand("enable", "Put a drained or disabled backend back in rotation")
}

func removeCommand() *cobra.Command {
	return orderCommand("remove", "Take a backend out of its pool, once its requests have finished")
}

func addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [POOL] BACKEND",
		Short: "Add a backend to a pool, until lb stops",
		Args:  cobra.RangeArgs(1, 2),
	}
	weight := cmd.Flags().Int("weight", 1, "its share of the traffic")
	backup := cmd.Flags().Bool("backup", false, "use it only when no other backend is eligible")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		order := admin.Order{Target: r.target(args[len(args)-1]), Backup: *backup}
		if len(args) == 2 {
			order.Pool = args[0]
		}
		if cmd.Flags().Changed("weight") {
			order.Weight = weight
		}
		return r.change(ctx, "add", order)
	})
}

func weightCommand() *cobra.Command {
	var weight int
	cmd := &cobra.Command{
		Use:   "weight BACKEND WEIGHT",
		Short: "Change a backend's share of the traffic",
		Args: cobra.MatchAll(cobra.ExactArgs(2), func(_ *cobra.Command, args []string) (err error) {
			if weight, err = strconv.Atoi(args[1]); err != nil {
				return usagef("the weight must be a whole number, not %q", args[1])
			}
			return nil
		}),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return r.change(ctx, "weight", admin.Order{Target: r.target(args[0]), Weight: &weight})
	})
}
