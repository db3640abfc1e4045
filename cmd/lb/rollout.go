package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"lb/internal/admin"
	"lb/internal/fleet"
	"lb/internal/status"
)

func rolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout wait|promote|abort POOL",
		Short: "Follow or overrule a pool's rollout",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("say wait, promote or abort") },
	}
	cmd.AddCommand(
		rolloutWaitCommand(),
		verdictCommand("promote", "Give the new backends all the traffic now"),
		verdictCommand("abort", "Give the old backends all the traffic again"),
	)
	return cmd
}

// poolArgument may be empty: lb knows the pool when it has only one.
func poolArgument(args []string) fleet.Target { return fleet.Target{Pool: strings.Join(args, "")} }

func verdictCommand(verdict, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verdict + " POOL", Short: short, Args: cobra.MaximumNArgs(1)}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		return r.change(ctx, "rollout/"+verdict, admin.Order{Target: poolArgument(args)})
	})
}

func rolloutWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait POOL",
		Short: "Show a rollout's progress; exit 0 if it is promoted, 1 if it is rolled back",
		Args:  cobra.MaximumNArgs(1),
	}
	timeout := cmd.Flags().Duration("timeout", 0, "exit 1 if there is no verdict by then; the rollout goes on")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		var rollout status.Rollout
		err := r.poll(*timeout, func() (progress string, done bool, err error) {
			rollout = status.Rollout{}
			err = r.Get(ctx, "rollout", poolArgument(args), &rollout)
			return rollout.String(), rollout.Phase == status.Promoted || rollout.Phase == status.RolledBack, err
		})
		if err == nil {
			err = r.show(rollout, func() {})
		}
		if err == nil && rollout.Phase == status.RolledBack {
			return errReported
		}
		return err
	})
}
