package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"lb/config"
	"lb/internal/fleet"
	"lb/internal/logging"
	"lb/internal/status"
)

const (
	shownEvents = 5
	shownMarks  = 10
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [POOL]",
		Short: "Show the listeners, pools and backends of the running lb",
		Args:  cobra.MaximumNArgs(1),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		var now status.Status
		if err := r.Get(ctx, "status", fleet.Target{}, &now); err != nil {
			return err
		}
		if len(args) == 1 {
			if err := keepPool(&now, args[0]); err != nil {
				return err
			}
		}
		onTerminal, buffered := logging.IsTerminal(r.out), bufio.NewWriter(r.out)
		r.out = buffered
		err := r.show(now, func() {
			r.overview(&now)
			if onTerminal {
				r.say("\nDashboard: %s", r.DashboardURL())
			}
		})
		return cmp.Or(err, buffered.Flush())
	})
}

func keepPool(now *status.Status, name string) error {
	var names []string
	for _, p := range now.Pools {
		names = append(names, p.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return fleet.NotFoundError(config.Unknown("pool", name, names))
	}
	now.Pools = now.Pools[i : i+1]
	now.Monitors = slices.DeleteFunc(now.Monitors, func(m status.Monitor) bool { return m.Pool != name })
	now.Events = slices.DeleteFunc(now.Events, func(e status.Event) bool { return e.Pool != name })
	return nil
}

func (r *remote) overview(now *status.Status) {
	readiness := "ready"
	if now.Unready != "" {
		readiness = "not ready: " + now.Unready
	}
	r.say("lb %s, pid %d, up %s, %s", now.Version, now.PID, status.Brief(now.Now.Sub(now.Started)), readiness)
	if c := now.Config; c.File != "" {
		r.say("config %s, loaded %s ago", c.File, status.Brief(now.Now.Sub(c.Loaded)))
	}
	if now.Config.Error != "" {
		r.say("\nThe latest reload was refused:\n%s", now.Config.Error)
	}
	table(r, "\nLISTENER\tMODE\tCONNECTIONS\tACTIVE\tREQUESTS\t4XX\t5XX\tSHED", now.Listeners, func(l *status.Listener) []any {
		return []any{named(l.Name, l.Address), l.Mode, l.Connections, l.Active, l.Responses.Total(), l.Responses[4], l.Responses[5], l.Shed}
	})
	table(r, "\nROUTE\tACTIVE\tSHED\tRATE-LIMITED", now.Routes, func(route *status.Route) []any {
		return []any{route.Name, route.Active, route.Shed, route.Limited}
	})
	for i := range now.Pools {
		r.poolOverview(now, &now.Pools[i])
	}
	table(r, "\nMONITOR\tKIND\tTARGET\tSTATE\tFOR\tHEALS\tREASON", now.Monitors, func(m *status.Monitor) []any {
		return []any{m.Name, m.Kind, cmp.Or(m.Backend, m.Pool, "-"), m.State, status.Brief(now.Now.Sub(m.Since)), m.Heals, m.Reason}
	})
	if c := now.Cache; c != nil {
		r.say("\ncache: %d entries in %.1f of %.1f MiB; %d hits, %d misses, %d stale copies served",
			c.Entries, float64(c.Bytes)/(1<<20), float64(c.MaxBytes)/(1<<20), c.Hits, c.Misses, c.Stale)
	}
	r.events("Lately:", now.Events[max(0, len(now.Events)-shownEvents):])
}

func (r *remote) poolOverview(now *status.Status, p *status.Pool) {
	r.say("\npool %s (%s): %d of %d eligible, %d active, %d queued; %d retried, %d shed, %d unserved",
		p.Name, p.Balance, p.Eligible, len(p.Backends), p.Active, p.Queued, p.Retries, p.Shed, p.Unserved)
	if p.RetriesDenied > 0 {
		r.say("  retries that the budget did not allow: %d", p.RetriesDenied)
	}
	if p.Rollout != nil {
		r.say("  rollout %s", p.Rollout)
	}
	for _, name := range p.Unresolved {
		r.say("  %s does not resolve: %s", name.Name, name.Error)
	}
	table(r, "  BACKEND\tSTATE\tFOR\tWEIGHT\tACTIVE\tREQUESTS\tFAILED\tMEAN\tPROBES\tREASON", p.Backends, func(b *status.Backend) []any {
		name, mean := "  "+named(b.Name, b.Address), "-"
		if b.Backup {
			name += " [backup]"
		}
		if b.Canary {
			name += " [new]"
		}
		if b.Latency.Count() > 0 {
			mean = status.Brief(b.Latency.Mean())
		}
		marks := b.Strip[max(0, len(b.Strip)-shownMarks):]
		return []any{name, b.State, status.Brief(now.Now.Sub(b.Since)), b.Weight, b.Active, b.Requests, b.Failures, mean, marks, b.Reason}
	})
}

func named(name, address string) string {
	if name == address {
		return name
	}
	return name + " (" + address + ")"
}

// table prints a row for each item, or nothing at all for none.
func table[T any](r *remote, header string, items []T, row func(*T) []any) {
	if len(items) == 0 {
		return
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, header)
	for i := range items {
		var cells []string
		for _, cell := range row(&items[i]) {
			cells = append(cells, logging.Printable(fmt.Sprint(cell)))
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(r.out, strings.TrimRight(line, " \n"))
	}
}
