package stats

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"lb/config"
)

// reply is a refusal in the words that HAProxy's users have scripts for.
type reply string

func (r reply) Error() string { return string(r) }

// session is one client of a socket.
type session struct {
	*Server
	level  config.StatsLevel
	out    io.Writer
	prompt bool
	done   bool
}

func (c *session) may(level config.StatsLevel) bool {
	return slices.Index(level.Values(), c.level) >= slices.Index(level.Values(), level)
}

type command struct {
	level config.StatsLevel
	run   func(c *session, args []string) error
}

func lowerTo(level config.StatsLevel) command {
	return command{level, func(c *session, _ []string) error { c.level = level; return nil }}
}

var commands = map[string]command{
	"show stat":          {config.StatsUser, (*session).showStat},
	"show info":          {config.StatsUser, (*session).showInfo},
	"show version":       {config.StatsUser, (*session).showVersion},
	"show backend":       {config.StatsUser, (*session).showBackend},
	"show servers state": {config.StatsUser, (*session).showServersState},
	"show sess":          {config.StatsOperator, (*session).showSessions},
	"show errors":        {config.StatsOperator, (*session).showErrors},
	"show cli level":     {config.StatsUser, func(c *session, _ []string) error { return reply(c.level) }},
	"clear counters":     {config.StatsOperator, func(c *session, _ []string) error { c.clear(false); return nil }},
	"clear counters all": {config.StatsAdmin, func(c *session, _ []string) error { c.clear(true); return nil }},
	"operator":           lowerTo(config.StatsOperator),
	"user":               lowerTo(config.StatsUser),
	"prompt":             {config.StatsUser, func(c *session, _ []string) error { c.prompt = !c.prompt; return nil }},
	"quit":               {config.StatsUser, func(c *session, _ []string) error { c.done = true; return nil }},
	"experimental-mode":  {config.StatsAdmin, func(*session, []string) error { return nil }},

	"get weight":               {config.StatsUser, onServer(getWeight)},
	"set weight":               {config.StatsAdmin, onServer(setWeight)},
	"set server":               {config.StatsAdmin, onServer(setServer)},
	"set maxconn server":       {config.StatsAdmin, onServer(setMaxconn)},
	"enable server":            {config.StatsAdmin, onServer(setServer, "state", "ready")},
	"disable server":           {config.StatsAdmin, onServer(setServer, "state", "maint")},
	"enable health":            {config.StatsAdmin, onServer(switchHealth, "enable")},
	"disable health":           {config.StatsAdmin, onServer(switchHealth, "disable")},
	"enable agent":             {config.StatsAdmin, onServer(switchAgent, "enable")},
	"disable agent":            {config.StatsAdmin, onServer(switchAgent, "disable")},
	"shutdown sessions server": {config.StatsAdmin, onServer(shutdownSessions)},
	"del server":               {config.StatsAdmin, onServer(deleteServer)},
	"add server":               {config.StatsAdmin, (*session).addServer},
	"wait":                     {config.StatsAdmin, (*session).wait},
}

// first is a command's first argument, which may be missing.
func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// runLine runs the commands of one line, and ends each one's answer with an empty line.
func (c *session) runLine(line string) {
	for text := range strings.SplitSeq(line, ";") {
		if words := strings.Fields(text); len(words) > 0 && !c.done {
			if err := c.run(words); err != nil {
				fmt.Fprintln(c.out, err)
			}
			fmt.Fprintln(c.out)
		}
	}
}

func (c *session) run(words []string) error {
	const mostWords = 3
	for n := min(mostWords, len(words)); n > 0; n-- {
		switch command, known := commands[strings.Join(words[:n], " ")]; {
		case !known:
		case !c.may(command.level):
			return reply("Permission denied")
		default:
			return command.run(c, words[n:])
		}
	}
	heading := "Unknown command. The following commands are valid:"
	if words[0] == "help" {
		heading = "The following commands are valid:"
	}
	return reply(strings.Join(append([]string{heading}, slices.Sorted(maps.Keys(commands))...), "\n  "))
}
