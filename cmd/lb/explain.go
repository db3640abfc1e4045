package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/internal/explain"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain URL",
		Short:   "Show which route, rules and pool a request would take",
		Long:    "Explain runs an imagined request through the config file. It sends nothing and needs no running lb.",
		Example: `  lb explain https://example.com/api/users -H "Cookie: beta=1" --client 10.1.2.3`,
		Args:    cobra.ExactArgs(1),
	}
	var request explain.Request
	source, flags := sourceFlags(cmd), cmd.Flags()
	flags.StringVarP(&request.Method, "method", "X", http.MethodGet, "the request's method")
	flags.StringArrayVarP(&request.Headers, "header", "H", nil, `a header, as "Name: value"`)
	flags.TextVar(&request.Client, "client", netip.MustParseAddr("127.0.0.1"), "the client's IP `address`")
	flags.StringVar(&request.Listener, "listener", "", "the listener's `name` (default: by the URL's port and scheme)")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		loaded, err := source.Load()
		if err != nil {
			return err
		}
		request.URL = args[0]
		story, err := explain.Tell(loaded.Config, request)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(story)
		}
		printStory(cmd.OutOrStdout(), loaded, story)
		return nil
	}
	return cmd
}

func printStory(out io.Writer, loaded *config.Loaded, story *explain.Story) {
	row := func(label string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(out, "%-10s%s\n", label, strings.Join(lines, "\n          "))
		}
	}
	row("Listener", story.Listener)
	if story.Route == "" {
		row("Route", "none")
	} else {
		row("Route", fmt.Sprintf("%s (%s)", story.Route, loaded.Position("route", story.RouteIndex)))
	}
	row("Rules", story.Rules...)
	if story.Cause != "" {
		row("Refused", story.Cause)
	}
	if story.Pool == "" {
		row("Answer", story.Head...)
		return
	}
	const shown = 5
	var addresses []string
	backends := loaded.Config.Pools[story.Pool].Backends
	for _, backend := range backends[:min(len(backends), shown)] {
		addresses = append(addresses, backend.Address)
	}
	if len(backends) > shown {
		addresses = append(addresses, fmt.Sprint(len(backends)-shown, " more"))
	}
	row("Pool", fmt.Sprintf("%s (%s)", story.Pool, strings.Join(addresses, ", ")))
	row("Sends", story.Head...)
}
