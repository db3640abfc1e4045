package failover

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// WriteTable prints the harm of each fault behind each setup. It lines up on a terminal and is also Markdown.
func (r *Report) WriteTable(w io.Writer) error {
	lines := [][]string{{"Fault"}}
	for _, setup := range r.Setups {
		lines[0] = append(lines[0], setup.Title)
	}
	for _, row := range r.Rows {
		line := []string{row.Name}
		for _, cell := range row.Cells {
			line = append(line, row.Figure(cell))
		}
		lines = append(lines, line)
	}
	lines = append(lines, r.Summary()...)

	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	text := fmt.Sprintf("\nRequests that failed or took over %s:\n\n", duration(r.Settings.Late))
	for n, line := range lines {
		rule := "|" + strings.Repeat("-", widths[0]+2) + "|"
		text += fmt.Sprintf("| %-*s |", widths[0], line[0])
		for i, cell := range line[1:] {
			text += fmt.Sprintf(" %*s |", widths[i+1], cell)
			rule += strings.Repeat("-", widths[i+1]+1) + ":|"
		}
		if text += "\n"; n == 0 {
			text += rule + "\n"
		}
	}
	if warning := r.Warning(); warning != "" {
		text += "\n" + warning + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// Figure is the cell's entry in the table: its harm, or its load where nothing is scored.
func (r Row) Figure(c Cell) string {
	if r.Score == ScoreNothing {
		return times(c.Median().Load) + " load"
	}
	return number(c.Median().Harmed)
}

// Summary is the lines under the faults, each a label and a figure for each setup.
func (r *Report) Summary() [][]string {
	lines := [][]string{{"Sum"}, {"of which failed"}, {"of which late"}, {"POSTs in a dying backend"}, {"Repeated POSTs"}, {"Highest backend load"}}
	for _, t := range r.Totals() {
		for i, figure := range []string{number(t.Harmed), number(t.Failed), number(t.Late), number(t.Doomed), number(t.Repeated), times(t.Load)} {
			lines[i] = append(lines[i], figure)
		}
	}
	return lines
}

func (r Result) summary() string {
	text := fmt.Sprintf("%5s failed %5s late  load %s  p99 %7s", number(r.Failed), number(r.Late), times(r.Load), duration(r.P99))
	if r.Eject != nil {
		text += fmt.Sprintf("  out in %s, back in %s", r.Eject, r.Recover)
	}
	if r.DoomedPosts > 0 {
		text += fmt.Sprintf("  POSTs in a dying backend: %d", r.DoomedPosts)
	}
	if r.RepeatedPosts > 0 {
		text += fmt.Sprintf("  REPEATED POSTS: %d", r.RepeatedPosts)
	}
	return text
}

func (d *Delay) String() string {
	switch {
	case d == nil:
		return "–"
	case d.Seen:
		return duration(d.Time)
	}
	return "> " + duration(d.Time)
}

func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Round(time.Millisecond).Milliseconds(), " ms")
	}
	return fmt.Sprint(float64(d.Round(100*time.Millisecond).Milliseconds())/1000, " s")
}
