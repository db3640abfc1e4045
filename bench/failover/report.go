package failover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// Report holds every result of a Job.
type Report struct {
	Date     time.Time `json:"date"`
	Machine  string    `json:"machine"`
	Settings Settings  `json:"settings"`
	// OwnServer and OwnPool say that the user gave a command, and settings for lb.
	OwnServer bool    `json:"own_server"`
	OwnPool   bool    `json:"own_pool"`
	Runs      int     `json:"runs"`
	Parallel  int     `json:"parallel"`
	Setups    []Setup `json:"setups"`
	Rows      []Row   `json:"scenarios"`
}

// Row is one scenario, with a cell for each setup.
type Row struct {
	Scenario
	Cells []Cell `json:"results"`
}

// Cell is the runs of one setup in one scenario.
type Cell struct {
	Setup string   `json:"setup"`
	Runs  []Result `json:"runs"`
}

// Median is the run with the median harm, or the worse of the middle two. All
// that is shown of a cell comes from it, so the figures belong together.
func (c Cell) Median() Result {
	byHarm := func(a, b Result) int { return cmp.Compare(a.Harmed, b.Harmed) }
	return slices.SortedFunc(slices.Values(c.Runs), byHarm)[len(c.Runs)/2]
}

// Total sums one setup over the scenarios.
type Total struct {
	Setup  Setup `json:"-"`
	Harmed int   `json:"harmed"`
	Failed int   `json:"failed"`
	Late   int   `json:"late"`
	Doomed int   `json:"doomed_posts"`
	// Repeated counts every run, since one repeated write is too many.
	Repeated int     `json:"repeated_posts"`
	Load     float64 `json:"highest_load"`
}

func (j *Job) emptyReport() *Report {
	r := &Report{
		Date: time.Now(), Machine: fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU()),
		Settings: j.Settings, OwnServer: len(j.Settings.Command) > 0, OwnPool: len(j.Settings.written) > 0,
		Runs: j.Runs, Parallel: j.parallel(), Setups: j.Setups,
	}
	for _, scenario := range j.Scenarios {
		row := Row{Scenario: scenario}
		for _, setup := range j.Setups {
			row.Cells = append(row.Cells, Cell{setup.Name, make([]Result, j.Runs)})
		}
		r.Rows = append(r.Rows, row)
	}
	return r
}

// Totals has one entry for each setup.
func (r *Report) Totals() []Total {
	totals := make([]Total, len(r.Setups))
	for _, row := range r.Rows {
		for i, cell := range row.Cells {
			total, median := &totals[i], cell.Median()
			total.Setup = r.Setups[i]
			total.Harmed += median.Harmed
			total.Failed += median.Failed
			total.Late += median.Late
			total.Doomed += median.DoomedPosts
			total.Load = max(total.Load, median.Load)
			for _, run := range cell.Runs {
				total.Repeated += run.RepeatedPosts
			}
		}
	}
	return totals
}

// LB is lb's total, or nil if lb was left out.
func (r *Report) LB() *Total { return r.best(true) }

// BestPeer is the total of the peer that harmed least, or nil if there was none.
func (r *Report) BestPeer() *Total { return r.best(false) }

func (r *Report) best(lb bool) *Total {
	totals := slices.DeleteFunc(r.Totals(), func(t Total) bool { return t.Setup.IsLB() != lb })
	if len(totals) == 0 {
		return nil
	}
	return new(slices.MinFunc(totals, func(a, b Total) int { return cmp.Compare(a.Harmed, b.Harmed) }))
}

// Shape describes the traffic in a sentence.
func (r *Report) Shape() string {
	s := r.Settings
	backends := fmt.Sprintf("%d %s backends that take %s", s.Backends, map[Server]string{Builtin: "built-in", Node: "Node"}[s.Server], duration(s.ServiceTime))
	if r.OwnServer {
		backends = fmt.Sprintf("%d backends of your own", s.Backends)
	} else if s.HeavyTail {
		backends += " on average, with a heavy tail"
	}
	return fmt.Sprintf("%s; %s requests a second for %s, %d%% of them POST.", backends, number(s.Rate), duration(s.Duration), s.PostPercent)
}

// Warning is empty unless the machine was too busy for the figures to be trusted.
func (r *Report) Warning() string {
	var lag time.Duration
	for _, row := range r.Rows {
		for _, cell := range row.Cells {
			lag = max(lag, cell.Median().Lag)
		}
	}
	if lag < r.Settings.Late/2 {
		return ""
	}
	return fmt.Sprintf("The machine was overloaded: requests left up to %s late, which counts against the proxies. Lower --parallel or --rate.", duration(lag))
}

// WriteJSON writes every run of every trial, and the totals by setup.
func (r *Report) WriteJSON(w io.Writer) error {
	totals := map[string]Total{}
	for _, total := range r.Totals() {
		totals[total.Setup.Name] = total
	}
	return json.NewEncoder(w).Encode(struct {
		*Report
		Totals map[string]Total `json:"totals"`
	}{r, totals})
}
