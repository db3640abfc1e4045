package main

import (
	"github.com/spf13/cobra"

	"lb/config/load"
)

// sourceFlags gives a command the flags that name a config.
func sourceFlags(cmd *cobra.Command) *load.Source {
	source := &load.Source{}
	cmd.Flags().StringArrayVarP(&source.Paths, "file", "f", []string{"lb.toml"},
		"config `FILE`; *.cfg is HAProxy's syntax, *.conf is nginx's")
	cmd.Flags().Var(&source.Format, "format", "the file's syntax, whatever its name")
	// Both fail only on a flag that does not exist.
	_ = cmd.MarkFlagFilename("file", "toml", "cfg", "conf")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(load.Formats(), cobra.ShellCompDirectiveNoFileComp))
	return source
}

// fileAsArgument lets `lb check FILE` stand for `lb check -f FILE`.
func fileAsArgument(source *load.Source) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
		case cmd.Flags().Changed("file"):
			return usagef("unexpected %q; give each file its own -f", args[0])
		default:
			source.Paths = args
		}
		return nil
	}
}
