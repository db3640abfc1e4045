package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"lb/config"
)

func convertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert [-f FILE]",
		Short: "Print a haproxy.cfg or nginx.conf as TOML",
		Long: "Convert prints the same setup as TOML, without the defaults. Differences head it as comments.\n" +
			"The files, users and variables that the config names need not exist here.",
		Example: "  lb convert -f haproxy.cfg > lb.toml",
	}
	source := sourceFlags(cmd)
	source.SyntaxOnly = true
	cmd.Args = fileAsArgument(source)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		loaded, err := source.Load()
		if err != nil {
			return err
		}
		var comments strings.Builder
		for _, note := range loaded.Notes {
			if note.Kind == config.Differs {
				fmt.Fprintln(&comments, "#", note)
			}
		}
		if comments.Len() > 0 {
			comments.WriteString("\n")
		}
		text := comments.String() + loaded.Config.TOML()
		if !utf8.ValidString(text) {
			return errors.New("the config holds text that is not UTF-8, which TOML cannot; save it as UTF-8")
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}
