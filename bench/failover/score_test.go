package failover

import (
	"strings"
	"testing"
	"time"
)

// played is a finished trial in which the backends took turns and backend 1 failed from 2 s to 7 s.
func played(change func(i int, r *request)) *trial {
	job := &Job{Settings: Defaults()}
	t := &trial{job: job, scenario: Scenario{Steps: []Step{{Errors, 1, 2 * time.Second, 5 * time.Second}}}, start: time.Unix(0, 0)}
	t.backends = []*backend{{number: 1, mended: t.start.Add(7 * time.Second)}}
	t.requests = job.Settings.plan(t.scenario, 0)
	for i := range t.requests {
		r := &t.requests[i]
		r.took, r.backends = r.work, []int{1 + i%3}
		change(i, r)
	}
	return t
}

func TestHarmIsCountedOnce(t *testing.T) {
	fates := map[int]request{
		1000: {failed: true, took: time.Second},
		1001: {took: time.Second},
		1002: {failed: true, side: true},
		1003: {failed: true, post: true, died: true},
		1004: {post: true, died: true}, // answered just before the kill
		1005: {post: true, backends: []int{1, 2}},
		1006: {backends: []int{1, 2}},
	}
	trial := played(func(i int, r *request) {
		if fate, ok := fates[i]; ok {
			*r = fate
		}
	})
	got := trial.score()
	if got.Failed != 2 || got.Late != 1 || got.Harmed != 3 || got.DoomedPosts != 1 || got.RepeatedPosts != 1 || got.Scored != 3599 {
		t.Errorf("got %+v", got)
	}
	trial.scenario.Score = ScoreFailed
	if got := trial.score().Harmed; got != 2 {
		t.Errorf("with only failures scored, harmed = %d", got)
	}
}

func TestEjectionAndRecoveryIgnoreLoneTrials(t *testing.T) {
	got := played(func(i int, r *request) {
		const trialInFault, trialAfter = 1800, 2880
		if out := r.due > 2300*time.Millisecond && r.due < 7800*time.Millisecond; out && i != trialInFault && i != trialAfter {
			r.backends = []int{2}
		}
	}).score()
	if got.Eject.String() != "295 ms" || got.Recover.String() != "800 ms" {
		t.Errorf("out in %s, back in %s", got.Eject, got.Recover)
	}

	got = played(func(_ int, r *request) { r.backends = append(r.backends, 2) }).score()
	if got.Eject.String() != "> 5 s" || got.Load != 2 {
		t.Errorf("never ejected and always retried: out in %s, load %v", got.Eject, got.Load)
	}
}

func TestReportShowsTheMedianRunAndEveryRepeat(t *testing.T) {
	job := &Job{Settings: Defaults(), Runs: 3, Scenarios: []Scenario{{Name: "<script>", About: "<script>${name}%v"}}}
	job.Setups, _ = Setups("no-such-lb", []string{"lb"})
	report := job.emptyReport()
	report.Rows[0].Cells[0].Runs = []Result{{Harmed: 9000, RepeatedPosts: 1}, {Harmed: 2}, {Harmed: 1234}}
	if lb := report.LB(); lb.Harmed != 1234 || lb.Repeated != 1 {
		t.Errorf("got %+v", lb)
	}
	var page strings.Builder
	if err := report.WritePage(&page); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); !strings.Contains(text, "1,234 behind lb") || strings.Contains(text, "<script") ||
		!strings.Contains(text, "&lt;script&gt;${name}%v") || strings.Contains(text, "&lt;nil") || strings.Contains(text, "%!") {
		t.Errorf("the page lacks the total, or does not keep text as text:\n%s", text)
	}
}
