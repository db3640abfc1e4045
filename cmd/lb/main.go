// Command lb is a health-checking layer-7 load balancer.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lb/config"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake on the command line that a command finds by itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

func main() {
	root := rootCommand()
	if namedHAProxy(os.Args[0]) {
		root = haproxyCommand()
	}
	os.Exit(execute(root, os.Args[1:]))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lb",
		Short:         "A health-checking layer-7 load balancer",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		demoCommand(),
		runCommand(),
		checkCommand(),
		convertCommand(),
		statusCommand(), whyCommand(), reloadCommand(), probeCommand(), rolloutCommand(),
		drainCommand(), enableCommand(), weightCommand(), addCommand(), removeCommand(),
		benchCommand(),
		explainCommand(),
		versionCommand(),
	)
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics covers two mistakes that cobra answers with its help and exit code 0.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh, fish or powershell") }
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				return cmp.Or(err, cobra.NoArgs(topic, rest))
			}
		}
	}
}

// execute runs the command line and returns the exit code.
func execute(root *cobra.Command, args []string) int {
	// An error that comes before a command's own code starts is cobra refusing the command line.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	_, misused := errors.AsType[usageError](err)
	_, refused := errors.AsType[config.Problems](err)
	switch {
	case err == nil:
		return 0
	case misused || !started:
		root.PrintErrln("lb:", err)
		if !started && !cmd.HasSubCommands() {
			root.PrintErrln("Usage:", cmd.UseLine())
		}
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	case refused:
		root.PrintErrln(err) // lines that start with file:line are links in editors
	case !errors.Is(err, errReported):
		root.PrintErrln("lb:", err)
	}
	return exitFailed
}
