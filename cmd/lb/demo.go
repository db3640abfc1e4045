package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/internal/demo"
)

func demoCommand() *cobra.Command {
	options := demo.Options{Version: version()}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch lb hide failing backends from their users",
		Long: "Runs lb over three built-in backends, sends it traffic, and makes backends fail and recover.\n" +
			"It needs no config, and talks to nothing but this machine.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.For < 0 {
				return usagef("--for must not be negative")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends the process at once
			options.Out = cmd.OutOrStdout()
			return demo.Run(ctx, options)
		},
	}
	cmd.Flags().DurationVar(&options.For, "for", 0, "end after this long (default: at Ctrl-C)")
	cmd.Flags().StringVar(&options.Listen, "listen", config.DefaultListen, "the app's address; if it is taken, a free port is used")
	cmd.Flags().StringVar(&options.Admin, "admin", config.DefaultAdminAddress, "the dashboard's address; if it is taken, a free port is used")
	return cmd
}
