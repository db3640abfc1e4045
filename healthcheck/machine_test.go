package healthcheck

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lb/config"
	"lb/internal/clock"
)

var resultOf = map[rune]Result{
	'+': {Cause: Passed}, '-': {Cause: BadStatus, Status: 503}, '4': {Cause: BadStatus, Status: 404},
	'r': {Cause: Refused}, 'u': {Cause: Unreachable}, 't': {Cause: Timeout}, '?': {Cause: Inconclusive},
}

func checkWith(edit func(*config.Check)) *config.Check {
	c := config.Defaults[config.Check]()
	if edit != nil {
		edit(&c)
	}
	return &c
}

func TestStatesFollowResults(t *testing.T) {
	startup := config.Defaults[config.Startup]()
	startup.Fall = 3
	for name, c := range map[string]struct {
		edit            func(*config.Check)
		startup         *config.Check
		results, states string // a state is its first letter, and D is draining
	}{
		"rise and fall":               {results: "++--+---+-++", states: "suuuuuuddddu"},
		"a first failure is down":     {results: "-++", states: "ddu"},
		"lag counts for nothing":      {results: "+?+--???-", states: "ssuuuuuud"},
		"assumed up, then a failure":  {edit: func(c *config.Check) { c.AssumeUp = true }, results: "?-", states: "ud"},
		"assumed up, then a pass":     {edit: func(c *config.Check) { c.AssumeUp = true }, results: "+---", states: "uuud"},
		"404 drains only what is up":  {edit: func(c *config.Check) { c.DrainOn404 = true }, results: "4++4+4---44", states: "dduDuDDDddd"},
		"startup, then rise":          {startup: &startup.Check, results: "--+++", states: "ssssu"},
		"a startup that never passes": {startup: &startup.Check, results: "----+++", states: "ssddddu"},
		"one refusal is a restart":    {startup: &startup.Check, results: "+++r-+++", states: "ssudsssu"},
		"so is vanishing":             {startup: &startup.Check, results: "+++uuu+++", states: "ssuuudddu"},
		"a 503 is no restart":         {startup: &startup.Check, results: "+++---++", states: "ssuuuddu"},
		"startup alone":               {edit: func(c *config.Check) { c.Enabled = false }, startup: &startup.Check, results: "-+", states: "su"},
	} {
		m, got := newMachine(checkWith(c.edit), c.startup, 0), ""
		for _, result := range c.results {
			m.observe(resultOf[result], 0)
			got += string("sudD"[m.state])
		}
		if got != c.states {
			t.Errorf("%s: %s gave %s, want %s", name, c.results, got, c.states)
		}
	}
}

func anyCheck(t *rapid.T) *config.Check {
	return checkWith(func(c *config.Check) {
		c.Rise, c.Fall = rapid.IntRange(1, 4).Draw(t, "rise"), rapid.IntRange(1, 4).Draw(t, "fall")
	})
}

var anyResult = rapid.SampledFrom([]rune("++++-rut?"))

func TestOnlyResultsInARowChangeTheState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := anyCheck(t)
		m, serves := newMachine(check, nil, 0), false
		var passes []bool
		lastAll := func(n int, pass bool) bool {
			return len(passes) >= n && !slices.Contains(passes[len(passes)-n:], !pass)
		}
		for i, result := range rapid.SliceOf(anyResult).Draw(t, "results") {
			now := clock.Instant(i) * clock.Instant(time.Second)
			m.configure(check, nil, now) // a reload changes nothing
			m.observe(resultOf[result], now)
			if result != '?' {
				passes = append(passes, result == '+')
			}
			serves = lastAll(check.Rise, true) || serves && !lastAll(check.Fall, false)
			if m.state.serves() != serves {
				t.Fatalf("%s after %v", m.state, passes)
			}
			if gap, _ := m.next(now, i%2 == 0); gap <= 0 || gap > check.Interval {
				t.Fatalf("a gap of %s", gap)
			}
		}
	})
}

func TestNothingServesAfterARestartUntilStartupPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, owed := newMachine(anyCheck(t), anyCheck(t), 0), true
		for _, result := range rapid.SliceOf(rapid.OneOf(anyResult, rapid.Just('R'))).Draw(t, "results") {
			owed = result == 'r' || result == 'R' || owed && (result != '+' || !m.deep)
			if result == 'R' {
				m.restarted(0)
			} else {
				m.observe(resultOf[result], 0)
			}
			if owed && m.state.serves() {
				t.Fatal("it serves, though its startup check is owed")
			}
		}
	})
}
