package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lb/internal/fleet"
	"lb/internal/logging"
	"lb/internal/status"
)

const (
	proseWidth  = 80
	shownProbes = 5
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why BACKEND",
		Short: "Explain a backend's state, and what it takes for it to return",
		Long:  "Why explains a backend's state, and what it takes for it to return.\nIt also takes the name of a watch or a synthetic.",
		Args:  cobra.ExactArgs(1),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		var stories []status.Story
		if err := r.Get(ctx, "why", r.target(args[0]), &stories); isNotFound(err) {
			return r.tellMonitors(ctx, args[0], err)
		} else if err != nil {
			return err
		}
		return r.show(stories, func() {
			for i := range stories {
				if i > 0 {
					r.say("\n%s\n", strings.Repeat("-", proseWidth))
				}
				r.tell(&stories[i])
			}
		})
	})
}

func (r *remote) tell(story *status.Story) {
	r.say("%s", wrap(story.Summary))
	r.paragraph(story.Checks)
	for _, probe := range story.Probes[max(0, len(story.Probes)-shownProbes):] {
		verdict := "fail"
		if probe.OK {
			verdict = "pass"
		}
		r.say("  %s  %s  %7s  %s", clockTime(probe.Time), verdict, status.Brief(probe.Took), logging.Printable(probe.Detail))
	}
	for _, m := range story.Monitors {
		name := strings.TrimSuffix(m.Kind+" "+m.Name, " "+m.Kind)
		r.paragraph(strings.TrimSuffix("Its "+name+" monitor is "+string(m.State)+": "+m.Reason, ": ") + ".")
	}
	r.paragraph(story.Evidence)
	r.paragraph(story.Outlook)
	r.events("Lately:", story.Events)
}

// tellMonitors explains the watch or synthetic of that name, or returns notFound.
func (r *remote) tellMonitors(ctx context.Context, name string, notFound error) error {
	var now status.Status
	if err := r.Get(ctx, "status", fleet.Target{}, &now); err != nil {
		return err
	}
	monitors := slices.DeleteFunc(now.Monitors, func(m status.Monitor) bool { return m.Name != name })
	if len(monitors) == 0 {
		return notFound
	}
	return r.show(monitors, func() {
		for _, m := range monitors {
			text := fmt.Sprintf("%s %s %s has been %s for %s, since %s: %s",
				m.Kind, m.Name, m.Backend, m.State, status.Brief(now.Now.Sub(m.Since)), clockTime(m.Since), m.Reason)
			r.say("%s", wrap(strings.TrimSuffix(text, ": ")+"."))
		}
		r.events("Lately:", slices.DeleteFunc(now.Events, func(e status.Event) bool { return e.Monitor != name }))
	})
}

func (r *remote) paragraph(text string) {
	if text != "" {
		r.say("\n%s", wrap(text))
	}
}

func (r *remote) events(title string, events []status.Event) {
	if len(events) > 0 {
		r.say("\n%s", title)
	}
	for _, event := range events {
		message, _, _ := strings.Cut(event.Message, "\n")
		r.say("  %s  %s", clockTime(event.Time), message)
	}
}

func clockTime(t time.Time) string {
	if time.Since(t) > 12*time.Hour {
		return t.Local().Format(time.Stamp)
	}
	return t.Local().Format(time.TimeOnly)
}

// wrap breaks prose into lines, but never inside a `command`.
func wrap(text string) string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(line)+1+len(word) > proseWidth && strings.Count(line, "`")%2 == 0 {
			lines, line = append(lines, line), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return strings.Join(append(lines, line), "\n")
}
