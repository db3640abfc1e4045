package failover

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// WritePage writes one HTML page that needs no other file and no script.
func (r *Report) WritePage(w io.Writer) error {
	var warning, titles, timelines markup
	if text := r.Warning(); text != "" {
		warning.add(`<p class="warning">%v</p>`, text)
	}
	for _, setup := range r.Setups {
		titles.add(`<th scope="col"%v>%v</th>`, setup.class(), setup.Title)
	}
	for i := range r.Rows {
		timelines += r.timeline(i)
	}
	runs := "One run."
	if r.Runs > 1 {
		runs = fmt.Sprintf("Each figure is from the run with the median harm, of %d.", r.Runs)
	}
	headline, bestPeer := r.headline()
	_, err := fmt.Fprint(w, fill("page.html", slots{
		"style": markup(asset("page.css")), "headline": headline, "best_peer": bestPeer, "warning": warning, "chart": r.chart(),
		"titles": titles, "harm": r.harmRows(), "sums": r.sumRows(), "timelines": timelines,
		"shape": r.Shape(), "seed": r.Settings.Seed, "late": duration(r.Settings.Late), "runs": runs, "parallel": r.Parallel,
		"proxies": r.proxies(), "machine": r.Machine, "date": r.Date.Format("2 January 2006"),
	}))
	return err
}

// WriteChart writes the totals as an SVG bar chart.
func (r *Report) WriteChart(w io.Writer) error {
	_, err := fmt.Fprint(w, r.chart())
	return err
}

// class makes lb stand out.
func (s Setup) class() markup {
	if s.IsLB() {
		return ` class="lb"`
	}
	return ""
}

func (r *Report) headline() (headline markup, bestPeer string) {
	switch lb, peer := r.LB(), r.BestPeer(); {
	case lb == nil:
		headline = "What users notice when backends fail"
	case peer == nil:
		headline.add("Requests harmed: <b>%v behind lb</b>", number(lb.Harmed))
	default:
		headline.add("Requests harmed: <b>%v behind lb</b>, %v behind the best peer", number(lb.Harmed), number(peer.Harmed))
		bestPeer = " The best peer was " + peer.Setup.Title + "."
	}
	return headline, bestPeer
}

func (r *Report) chart() markup {
	const top, pitch, left, longest = 64, 28, 130, 520
	totals := r.Totals()
	slices.SortStableFunc(totals, func(a, b Total) int { return cmp.Compare(a.Harmed, b.Harmed) })
	most := max(1, totals[len(totals)-1].Harmed)
	var bars markup
	for i, total := range totals {
		width := max(2, total.Harmed*longest/most)
		bars.add(`  <g transform="translate(0 %v)"%v>`, top+pitch*i, total.Setup.class())
		bars.add(`    <text x="%v" y="14" text-anchor="end">%v</text>`, left-10, total.Setup.Title)
		bars.add(`    <rect class="bar" x="%v" width="%v" height="18" rx="2"/>`, left, width)
		bars.add(`    <text x="%v" y="14">%v</text>`, left+width+8, number(total.Harmed))
		bars.add(`  </g>`)
	}
	title := "Requests that failed or took over " + duration(r.Settings.Late)
	if len(r.Rows) > 1 {
		title += fmt.Sprintf(", summed over %d scenarios", len(r.Rows))
	}
	return fill("chart.svg", slots{"height": top + pitch*len(totals) + 8, "title": title, "shape": r.Shape(), "bars": bars})
}

func (r *Report) harmRows() (rows markup) {
	for i, row := range r.Rows {
		rows.add(`<tr><th scope="row"><a href="#fault-%v">%v</a></th>`, i, row.Name)
		for _, cell := range row.Cells {
			rows.add(`<td class="heat%v">%v</td>`, heat(cell.Median().Harmed), row.Figure(cell))
		}
		rows.add("</tr>")
	}
	return rows
}

// heat grades harm by its number of digits.
func heat(harmed int) int { return min(int(math.Ceil(math.Log10(float64(harmed+1)))), 4) }

func (r *Report) sumRows() (rows markup) {
	for _, line := range r.Summary() {
		rows.add(`<tr><th scope="row">%v</th>`, line[0])
		for _, figure := range line[1:] {
			rows.add("<td>%v</td>", figure)
		}
		rows.add("</tr>")
	}
	return rows
}

func (r *Report) proxies() string {
	var names []string
	for _, setup := range r.Setups {
		names = append(names, strings.TrimSuffix(setup.Title+" ("+setup.Version+")", " ()"))
	}
	switch list := strings.Join(names, ", ") + "."; {
	case r.LB() == nil:
		return list
	case r.OwnPool:
		return list + " lb has the scenario file's settings."
	default:
		return list + " lb has only a backend list and a check path."
	}
}
