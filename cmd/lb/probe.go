package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/internal/admin"
)

func probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe [URL]",
		Short: "Exit 0 if lb, or the URL, is healthy",
		Long:  "Probe is Docker's HEALTHCHECK without curl. With no URL it asks the running lb for its own health.",
		Args:  cobra.MaximumNArgs(1),
	}
	var r remote
	address := cmd.Flags().String("admin", "", "admin `ADDR` of the lb to ask (default: the one that is running)")
	ready := cmd.Flags().Bool("ready", false, "ask lb whether it is ready, not only alive")
	timeout := cmd.Flags().Duration("timeout", 5*time.Second, "how long to wait for the answer")
	cmd.Flags().BoolVar(&r.json, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		r.out = cmd.OutOrStdout()
		url := strings.Join(args, "")
		if url == "" {
			if url, err = admin.FindHealth(ctx, *address, config.DefaultAdminAddress); err != nil {
				return r.fail(err)
			}
			if *ready {
				url += "?ready"
			}
		} else if !strings.Contains(url, "://") {
			url = "http://" + url
		}
		answer, err := admin.Probe(ctx, url)
		if err != nil {
			return r.fail(err)
		}
		return r.show(admin.Reply{Message: answer}, func() { r.say("%s", answer) })
	}
	return cmd
}
