package demo

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-colorable"

	"lb/internal/logging"
	"lb/internal/status"
)

// style is an ANSI graphic rendition.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// barWidth is the length of a bar that stands for half of the traffic.
const barWidth = 8

// columns is the width of the narrowest common terminal.
const columns = 80

// screen prints the show.
type screen struct {
	out              io.Writer
	terminal, colour bool
	dashboard        string
	closed           func() // called when nobody reads any more, as after `lb demo | head`
}

func newScreen(out io.Writer) screen {
	terminal := logging.IsTerminal(out)
	if terminal {
		out = colorable.NewColorable(out.(*os.File)) // a Windows console may not know the escapes
	}
	return screen{out: out, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) paint(with style, format string, args ...any) string {
	if s.colour {
		format = "\x1b[" + string(with) + "m" + format + "\x1b[0m"
	}
	return fmt.Sprintf(format, args...)
}

// print writes over a passing row, if there is one.
func (s *screen) print(format string, args ...any) {
	if s.terminal {
		format = "\r\x1b[K" + format
	}
	if _, err := fmt.Fprintf(s.out, format, args...); err != nil && s.closed != nil {
		s.closed()
	}
}

func (s *screen) welcome(app, dashboard string) {
	if s.dashboard = dashboard; !s.terminal { // a file or a pipe is no place for the token
		s.dashboard, _, _ = strings.Cut(dashboard, "#")
	}
	s.print("\n%s  Three backends behind lb with its default settings, and users who\n", s.paint(bold, "lb demo"))
	s.print("         send %d GET requests a second. Things are about to go wrong.\n\n", requestsPerSecond)
	s.print("  Dashboard  %s\n  App        %s\n\n", s.paint(cyan, "%s", s.dashboard), s.paint(cyan, "%s", app))
	s.heading()
}

func (s *screen) heading() {
	s.print("%s\n", s.paint(bold, "       %-14s%-14s%-14s%s", names[0], names[1], names[2], "users saw             slowest"))
}

// row shows one second. A passing row gives way to the next line, so that a calm demo does not scroll.
func (s *screen) row(elapsed time.Duration, states [len(names)]status.State, t tally, passing bool) {
	line := s.paint(dim, "%4.0fs  ", elapsed.Seconds())
	for i, state := range states {
		switch bar := strings.Repeat("■", min(barWidth, (t.served[i]*barWidth*2+requestsPerSecond/2)/requestsPerSecond)); state {
		case status.Up:
			line += s.paint(green, "%-*s", barWidth, bar) + fmt.Sprintf("%4d  ", t.served[i])
		default:
			line += s.paint(styleOf(state), "%-*s", barWidth, state) + fmt.Sprintf("%4d  ", t.served[i])
		}
	}
	line += fmt.Sprintf("%3d ok  %s  %s", t.ok,
		s.paint(alarm(t.failed, red), "%3d failed", t.failed), s.paint(alarm(t.slow, yellow), "%6d ms", t.slowest.Milliseconds()))
	if !passing {
		s.print("%s\n", line)
	} else if s.terminal {
		s.print("%s", line)
	}
}

func alarm(count int, with style) style {
	if count == 0 {
		return dim
	}
	return with
}

func styleOf(state status.State) style {
	switch state {
	case status.Up:
		return green
	case status.Down, status.Ejected:
		return red
	default:
		return yellow
	}
}

func (s *screen) cause(words string) { s.print("%s\n", s.paint(bold, "    ▶  %s", words)) }

func (s *screen) event(event status.Event, afterCause time.Duration) {
	when := "lb:"
	if afterCause >= 0 && afterCause < buttonFault {
		when = fmt.Sprintf("lb, %d ms later:", afterCause.Milliseconds())
	}
	// The table names the backends, so their addresses would only be noise.
	message := strings.Replace(logging.Printable(event.Message), " ("+event.Backend+")", "", 1)
	line, width := s.paint(dim, "       %s", when), len(when)+7
	for word := range strings.FieldsSeq(message) {
		if width += 1 + len(word); width > columns {
			line, width = line+"\n        ", 9+len(word)
		}
		line += s.paint(styleOf(event.State), " %s", word)
	}
	s.print("%s\n", line)
}

func (s *screen) invite() {
	s.print("\n%s The dashboard has buttons that crash, freeze or slow a backend.\n", s.paint(bold, "Your turn."))
	s.print("Ctrl-C ends the demo.\n\n  %s\n\n", s.paint(cyan, "%s", s.dashboard))
	s.heading()
}

func (s *screen) summary(t tally, faults int, retries uint64) {
	failed := s.paint(green, "0 failed")
	if t.failed > 0 {
		failed = s.paint(red, "%d failed", t.failed)
	}
	s.print("\n%s %d requests: %s, %d took over %v, the slowest %d ms.\n",
		s.paint(bold, "Users sent"), t.ok+t.failed, failed, t.slow, noticeable, t.slowest.Milliseconds())
	s.print("Faults: %d. Requests that lb moved to another backend: %d.\n\n", faults, retries)
	s.print("Now put it in front of your own servers:\n\n  lb run localhost:3001 localhost:3002\n\n")
}
