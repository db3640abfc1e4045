package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"lb/internal/admin"
)

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Make the running lb read its config again",
		Long:  "Reload applies all of the file or none of it. If it is refused, the errors are printed and the exit code is 1.",
		Args:  cobra.NoArgs,
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		err := r.change(ctx, "reload", admin.Order{})
		if refused, ok := errors.AsType[*admin.RefusedError](err); ok && refused.Status == http.StatusBadRequest {
			return fmt.Errorf("the reload was refused, and the running config stays:\n%w", err)
		}
		return err
	})
}
