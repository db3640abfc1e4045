package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lb/balancer"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [-f FILE]",
		Short: "Say whether a config would run",
		Long:  "Check exits 0 if the config would run, and otherwise lists all its mistakes.\nIt never binds, dials or resolves.",
	}
	source := sourceFlags(cmd)
	cmd.Flags().BoolVar(&source.SyntaxOnly, "syntax-only", false, "need no named file, user or variable to exist")
	cmd.Args = fileAsArgument(source)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := source.Load()
		if err != nil {
			return err
		}
		if !source.SyntaxOnly {
			if err := balancer.Check(loaded.Config); err != nil {
				return err
			}
		}
		out := cmd.OutOrStdout()
		for _, note := range loaded.Notes {
			fmt.Fprintln(out, note)
		}
		backends := 0
		for _, pool := range loaded.Config.Pools {
			backends += len(pool.Backends)
		}
		fmt.Fprintf(out, "%s is valid: %s, %s, %s, %s\n", strings.Join(source.Paths, ", "),
			counted(len(loaded.Config.Listeners), "listener"), counted(len(loaded.Config.Routes), "route"),
			counted(len(loaded.Config.Pools), "pool"), counted(backends, "backend"))
		return nil
	}
	return cmd
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
