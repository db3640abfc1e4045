package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/internal/admin"
	"lb/internal/fleet"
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
			if url, err = ownHealthURL(ctx, *address, *ready); err != nil {
				return r.fail(err)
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

func ownHealthURL(ctx context.Context, address string, ready bool) (string, error) {
	instance, err := admin.Find(ctx, address)
	if errors.Is(err, admin.ErrNotRunning) { // in a read-only container, lb cannot leave word of itself
		instance, err = admin.Find(ctx, config.DefaultAdminAddress)
	}
	if err != nil {
		return "", err
	}
	if instance.PID == 0 {
		instance.Health = "http://" + instance.Address + config.Defaults[config.Health]().Path
		_ = instance.Get(ctx, "instance", fleet.Target{}, &instance) // without a token, the default has to do
	}
	switch {
	case instance.Health == "":
		return "", errors.New("lb's own health is turned off under [health]")
	case ready:
		return instance.Health + "?ready", nil
	}
	return instance.Health + "?live", nil
}
