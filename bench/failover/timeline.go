package failover

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// timeline is the page's section on one scenario.
func (r *Report) timeline(index int) markup {
	row := r.Rows[index]
	var bands, trials, steps markup
	var labels []string
	for _, step := range row.Steps {
		bands.add(`<span class="band" style="left: %v%%; width: %v%%"></span>`, r.percent(step.At), r.percent(step.For))
		labels = append(labels, fmt.Sprintf("%s, backend %d", step.Fault, step.Backend))
	}
	if row.Name == "chaos" {
		steps.add("<p>%v</p>", strings.Join(labels, " → "))
	}
	for i, cell := range row.Cells {
		setup, result := r.Setups[i], cell.Median()
		trials.add(`<tr%v><th scope="row">%v</th>`, setup.class(), setup.Title)
		trials.add(`<td class="time"><div class="track">%v%v</div></td>`, bands, result.strip())
		trials.add(`<td title="POSTs inside a dying backend: %v">%v</td>`, result.DoomedPosts, number(result.Failed))
		for _, figure := range []string{
			number(result.Late), number(result.RepeatedPosts), times(result.Load), duration(result.P99), result.Eject.String(), result.Recover.String(),
		} {
			trials.add("<td>%v</td>", figure)
		}
		trials.add("</tr>")
	}
	return fill("timeline.html", slots{"index": index, "name": row.Name, "about": row.About, "ticks": r.ticks(), "trials": trials, "steps": steps})
}

// strip draws a trial in a box that is one unit wide for each slice and 100 high.
func (r Result) strip() (svg markup) {
	// A single harmed request among hundreds must still show.
	height := func(n, of int) int { return min(n, 1) * max(9, 100*n/of) }
	var failed, late, share strings.Builder
	for x, s := range r.Timeline {
		low, high := height(s.Failed, s.Sent), height(s.Late, s.Sent)
		if low > 0 {
			fmt.Fprintf(&failed, "M%d 100v-%dh.85v%[2]dz", x, low)
		}
		if high > 0 {
			fmt.Fprintf(&late, "M%d %dv-%dh.85v%[3]dz", x, 100-low, high)
		}
		fmt.Fprintf(&share, "V%dh1", 100-100*s.First/s.Sent)
	}
	svg.add(`<svg viewBox="0 0 %v 100" preserveAspectRatio="none" role="img" aria-label="%v failed, %v late">`, len(r.Timeline), r.Failed, r.Late)
	svg.add(`<path class="share" d="M0 100%vV100z"/><path class="late" d="%v"/><path class="failed" d="%v"/></svg>`, &share, &late, &failed)
	return svg
}

// percent is a place on the time axis.
func (r *Report) percent(d time.Duration) float64 {
	return math.Round(1e4*float64(d)/float64(r.Settings.Duration)) / 100
}

func (r *Report) ticks() (ticks markup) {
	step := time.Duration(math.Pow(10, math.Floor(math.Log10(float64(r.Settings.Duration)/2))))
	if r.Settings.Duration/step > 10 {
		step *= 2
	}
	for at, label := time.Duration(0), "0"; at < r.Settings.Duration; at, label = at+step, duration(at+step) {
		ticks.add(`<span class="tick" style="left: %v%%">%v</span>`, r.percent(at), label)
	}
	return ticks
}
