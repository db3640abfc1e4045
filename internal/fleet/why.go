package fleet

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/status"
	"lb/pool"
)

// Why tells the story of each backend that t names.
func (f *Fleet) Why(t Target) (stories []status.Story, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mail.deliver(clock.Now()) // so that the events explain the state
	matches, err := f.find(t)
	for _, found := range matches {
		if len(found.members) == 0 {
			stories = append(stories, found.group.storyOfName(found.entry))
		}
		eligible := found.group.pool.Snapshot(clock.Now()).Eligible
		for _, m := range found.members {
			stories = append(stories, m.story(eligible, clock.Now()))
		}
	}
	return stories, err
}

// storyOfName explains an entry that has no member.
func (g *group) storyOfName(e *entry) status.Story {
	cause, outlook := "its addresses are in the pool under another name", ""
	if l := g.lookups[e.Address]; l != nil && len(l.answer.Members) == 0 {
		cause, outlook = "DNS has not answered yet", "lb keeps asking. Each address that turns up gets traffic once it passes its probes."
		if l.answer.Err != nil {
			cause = fmt.Sprintf("it does not resolve (%v)", l.answer.Err)
		}
	}
	return status.Story{
		Pool: g.name, Backend: status.Backend{Address: e.Address, Name: e.name(), Origin: status.FromDNS, State: status.Down, Reason: cause},
		Summary: fmt.Sprintf("%s in pool %s has no address: %s.", e.name(), g.name, cause), Outlook: outlook,
	}
}

// teller has the facts about one member at one moment.
type teller struct {
	*member
	now     clock.Instant
	traffic pool.BackendSnapshot
	shown   status.Backend
	probes  healthcheck.Status
	history []healthcheck.Result
	check   *config.Check // the one that runs now
}

func (m *member) story(eligible int, now clock.Instant) status.Story {
	t := teller{member: m, now: now, traffic: m.backend.Snapshot(now), probes: m.target.Status(), history: m.target.History()}
	t.shown, t.check = m.status(&t.traffic), m.group.cfg.CheckOf(&m.entry.Backend)
	if startup := m.group.cfg.Startup; t.probes.Startup && startup != nil {
		t.check = &startup.Check
	}
	story := status.Story{
		Pool: m.group.name, Backend: t.shown, Events: slices.Clone(m.events), Monitors: m.guard.Status(),
		Summary: t.summary(eligible), Checks: t.checks(), Evidence: t.evidence(), Outlook: t.outlook(),
	}
	for _, result := range t.history {
		story.Probes = append(story.Probes, probeStatus(result))
	}
	return story
}

func (t *teller) summary(eligible int) string {
	text := fmt.Sprintf("%s in pool %s has been %s for %s, since %s", t.label(), t.group.name, t.shown.State,
		status.Brief(t.now.Sub(t.traffic.Since)), t.shown.Since.Format(time.TimeOnly))
	text = withReason(text, t.shown.Reason) + "."
	switch t.shown.State {
	case status.Up:
		return text + fmt.Sprintf(" It takes traffic with weight %d.", t.shown.Weight)
	case status.Suspect:
		return text + " It gets only requests that can be retried elsewhere."
	}
	if eligible == 0 && t.group.cfg.FailOpen {
		return text + " No backend in the pool is eligible, so with fail_open lb tries those that are down."
	}
	if eligible == 0 {
		return text + " No backend in the pool is eligible."
	}
	return text + fmt.Sprintf(" New requests go to the pool's %s.", counted(eligible, "eligible backend"))
}

func (t *teller) checks() string {
	if !t.check.Enabled {
		return "Its check is turned off, so only its traffic speaks for it."
	}
	text := fmt.Sprintf("lb probes it with %s every %s.", describe(t.check), status.Brief(t.check.Interval))
	if t.probes.Startup {
		text = fmt.Sprintf("It has yet to pass its startup check, %s.", describe(t.check))
	}
	counting := slices.DeleteFunc(slices.Clone(t.history), func(r healthcheck.Result) bool { return r.Cause == healthcheck.Inconclusive })
	if len(counting) == 0 {
		return text + " No probe has ended yet."
	}
	last, run := counting[len(counting)-1], 1
	for run < len(counting) && counting[len(counting)-1-run].OK() == last.OK() {
		run++
	}
	subject, verb := fmt.Sprintf("The last %d probes", run), "failed"
	if run == 1 {
		subject = "The last probe"
	}
	if last.OK() {
		verb = "passed"
	}
	text += fmt.Sprintf(" %s %s, most recently %s ago.", subject, verb, status.Brief(t.now.Sub(last.At)))
	if run < len(counting) && last.OK() {
		text += fmt.Sprintf(" The one before failed: %s.", counting[len(counting)-1-run].Detail)
	}
	if spoiled := len(t.history) - len(counting); spoiled > 0 {
		text += fmt.Sprintf(" lb was itself too busy for %s, which did not count.", counted(spoiled, "recent probe"))
	}
	return text + t.hint(last)
}

func describe(check *config.Check) string {
	switch {
	case check.Type == config.ProbeGRPC:
		return "a gRPC health call"
	case len(check.Command) > 0:
		return "the command " + check.Command[0]
	case check.Path != "":
		path, _, _ := strings.Cut(check.Path, "?") // a query may hold a secret
		return check.Method + " " + path
	case check.Type == config.ProbeHTTP:
		return check.Method + " /"
	case len(check.Steps) > 0:
		return "a TCP dialogue"
	}
	return "a TCP connect"
}

// hint is what a colleague would look at first.
func (t *teller) hint(last healthcheck.Result) string {
	switch {
	case last.Cause == healthcheck.Refused:
		if _, _, err := net.SplitHostPort(t.backend.Address()); err == nil {
			return " Nothing listens there: the server has stopped, is still starting, or uses another address."
		}
	case last.Cause == healthcheck.ConnectTimeout || last.Cause == healthcheck.Unreachable:
		return " The host is gone, a firewall drops the packets, or the server has stopped accepting."
	case last.Cause == healthcheck.TLSFailed:
		return " It may not speak TLS, or the pool's tls key may need its CA or its name."
	case last.Cause == healthcheck.Timeout:
		return " It accepts connections but does not answer, so it may be frozen or overloaded."
	case last.Cause == healthcheck.BadStatus && last.Status == 404:
		return " The check's path may be wrong."
	case last.Cause == healthcheck.BadStatus && slices.Contains([]int{400, 401, 403, 421}, last.Status):
		return " It may want another Host or credentials; the check has host and headers keys."
	}
	return ""
}

var failureWords = map[pool.Cause]string{
	pool.ServerError: "with a server error", pool.Refused: "refused", pool.Unreachable: "with no route to the host",
	pool.ConnectTimeout: "timed out connecting", pool.TLSFailed: "in the TLS handshake", pool.Closed: "closed before an answer",
	pool.ResponseTimeout: "not answered in time", pool.Malformed: "with a malformed answer",
	pool.Truncated: "cut short", pool.Stalled: "stalled in the body",
}

func (t *teller) evidence() string {
	b := &t.shown
	if b.Requests == 0 {
		return "It has had no requests."
	}
	var kinds []string
	for cause, count := range t.traffic.Causes {
		if cause := pool.Cause(cause); count > 0 && cause.Blame() == pool.BlameBackend {
			kinds = append(kinds, fmt.Sprint(count, " ", cmp.Or(failureWords[cause], cause.String())))
		}
	}
	text := fmt.Sprintf("It has had %s, and none failed.", counted(b.Requests, "request"))
	if b.Failures > 0 {
		text = fmt.Sprintf("It has had %s, and %d failed (%s).", counted(b.Requests, "request"), b.Failures, strings.Join(kinds, ", "))
	}
	if t.traffic.Retried > 0 {
		text += fmt.Sprintf(" lb tried %d of them again.", t.traffic.Retried)
	}
	if b.Latency.Count() > 0 {
		text += fmt.Sprintf(" Its answers took %s on average.", status.Brief(b.Latency.Mean()))
	}
	if b.Active > 0 {
		text += fmt.Sprintf(" It is working on %d now.", b.Active)
	}
	if b.Ejections > 1 || b.Ejections == 1 && b.State != status.Ejected {
		text += fmt.Sprintf(" It has had %s so far.", counted(b.Ejections, "ejection"))
	}
	if t.traffic.Evidence != "" && t.traffic.Evidence != b.Reason {
		text += " Against it: " + t.traffic.Evidence + "."
	}
	return text
}

// outlook lists everything that stands between the backend and traffic, not only what its state shows.
func (t *teller) outlook() string {
	b := &t.traffic
	if b.State == pool.StateRemoved {
		return "It goes when its last request ends, or at the pool's drain timeout."
	}
	var steps []string
	if b.Admin != pool.Ready {
		steps = append(steps, fmt.Sprintf("someone has to run `lb enable %s`", t.backend.Address()))
	}
	if b.Share == 0 {
		steps = append(steps, fmt.Sprintf("it needs a weight, as from `lb weight %s 1`", t.backend.Address()))
	}
	switch probes := &t.probes; {
	case probes.Startup:
		steps = append(steps, "it has to pass its startup check, and then its regular one")
	case probes.State == healthcheck.Draining:
		steps = append(steps, "its probe has to stop answering 404")
	case probes.State != healthcheck.Up && probes.Streak > 0:
		steps = append(steps, "it has to pass "+counted(probes.Needed-probes.Streak, "more probe"))
	case probes.State != healthcheck.Up && probes.Needed > 1:
		steps = append(steps, fmt.Sprintf("it has to pass %d probes in a row", probes.Needed))
	case probes.State != healthcheck.Up:
		steps = append(steps, "it has to pass a probe")
	}
	if veto := t.guard.Veto(); veto.Remedy != "" {
		steps = append(steps, veto.Remedy)
	}
	if b.Return != "" {
		steps = append(steps, b.Return)
	}
	switch {
	case len(steps) > 0:
		return "For it to return, " + strings.Join(steps, "; and ") + "."
	case b.State == pool.StateStandby && b.Backup:
		return "It gets traffic when no other backend is eligible."
	case b.State == pool.StateStandby:
		return "It gets traffic when the rollout turns to its side."
	case t.probes.Streak > 0:
		return fmt.Sprintf("It goes down after %s.", counted(t.probes.Needed-t.probes.Streak, "more failed probe"))
	}
	return ""
}
