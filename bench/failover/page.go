package failover

import (
	"cmp"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// WritePage writes one HTML page that needs no other file and no script.
func (r *Report) WritePage(w io.Writer) error { return r.render(w, "page.html") }

// WriteChart writes the totals as an SVG bar chart.
func (r *Report) WriteChart(w io.Writer) error { return r.render(w, "chart.svg") }

func (r *Report) render(w io.Writer, name string) error {
	templates, err := template.New("").Funcs(template.FuncMap{
		"number": number, "times": times, "duration": duration,
		"heat": heat, "chart": r.chart, "strip": strip, "bands": r.bands, "ticks": r.ticks,
	}).ParseFS(assets, "assets/page.html", "assets/page.css", "assets/chart.svg")
	if err != nil {
		return err
	}
	return templates.ExecuteTemplate(w, name, r)
}

// heat grades harm by its number of digits.
func heat(harmed int) int { return min(int(math.Ceil(math.Log10(float64(harmed+1)))), 4) }

// barChart is the layout of chart.svg.
type barChart struct {
	Bars   []bar
	Height int
}

type bar struct {
	Total
	Y, Width, Label int
}

func (r *Report) chart() barChart {
	const top, pitch, left, longest = 64, 28, 130, 520
	totals := r.Totals()
	slices.SortStableFunc(totals, func(a, b Total) int { return cmp.Compare(a.Harmed, b.Harmed) })
	most := max(1, totals[len(totals)-1].Harmed)
	chart := barChart{Height: top + pitch*len(totals) + 8}
	for i, total := range totals {
		width := max(2, total.Harmed*longest/most)
		chart.Bars = append(chart.Bars, bar{total, top + pitch*i, width, left + width + 8})
	}
	return chart
}

// stripPaths draw a timeline in a box that is one unit wide for each slice and 100 high.
type stripPaths struct{ Failed, Late, Share string }

func strip(timeline []Slice) stripPaths {
	// A single harmed request among hundreds must still show.
	height := func(n, of int) int { return min(n, 1) * max(9, 100*n/of) }
	var failed, late, share strings.Builder
	for x, s := range timeline {
		low, high := height(s.Failed, s.Sent), height(s.Late, s.Sent)
		if low > 0 {
			fmt.Fprintf(&failed, "M%d 100v-%dh.85v%[2]dz", x, low)
		}
		if high > 0 {
			fmt.Fprintf(&late, "M%d %dv-%dh.85v%[3]dz", x, 100-low, high)
		}
		fmt.Fprintf(&share, "V%dh1", 100-100*s.First/s.Sent)
	}
	return stripPaths{failed.String(), late.String(), "M0 100" + share.String() + "V100z"}
}

// span is a stretch of the time axis, in percent.
type span struct {
	Left, Width float64
	Label       string
}

func (r *Report) percent(d time.Duration) float64 {
	return math.Round(1e4*float64(d)/float64(r.Settings.Duration)) / 100
}

func (r *Report) bands(steps []Step) (bands []span) {
	for _, step := range steps {
		label := fmt.Sprintf("%s, backend %d", step.Fault, step.Backend)
		if step.Backend == allBackends {
			label = fmt.Sprintf("%s, all", step.Fault)
		}
		bands = append(bands, span{r.percent(step.At), r.percent(step.For), label})
	}
	return bands
}

func (r *Report) ticks() (ticks []span) {
	step := time.Duration(math.Pow(10, math.Floor(math.Log10(float64(r.Settings.Duration)/2))))
	if r.Settings.Duration/step > 10 {
		step *= 2
	}
	for at := time.Duration(0); at < r.Settings.Duration; at += step {
		ticks = append(ticks, span{Left: r.percent(at), Label: duration(at)})
	}
	ticks[0].Label = "0"
	return ticks
}
