package monitor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"lb/config"
	"lb/healthcheck"
	"lb/internal/clock"
	"lb/internal/dial"
	"lb/internal/status"
	"lb/pool"
)

const maxAgentLine = 1024

// Orders are what an agent asks for. A field is nil if it has never spoken of it.
type Orders struct {
	Admin         *pool.Admin
	Weight, Limit *int
}

// agentWord is all that a backend's agent has said, since what it leaves out stays in force.
type agentWord struct {
	orders    Orders
	agentDown bool
}

// report is one line of an agent.
type report struct {
	Orders
	up *bool
}

// parseReport reads HAProxy's agent-check protocol. Unknown words are passed over, as there.
func parseReport(line string, weight int) (r report) {
	words, _, _ := strings.Cut(strings.ToLower(line), "#")
	for word := range strings.FieldsFuncSeq(words, func(c rune) bool { return c == ' ' || c == '\t' || c == ',' }) {
		number, percent := strings.CutSuffix(word, "%")
		key, value, keyed := strings.Cut(number, ":")
		if !keyed {
			value = key
		}
		n, err := strconv.ParseUint(value, 10, 31)
		switch {
		case word == "up":
			r.up = new(true)
		case word == "down", word == "fail", word == "stopped":
			r.up = new(false)
		case word == "ready":
			r.Admin = new(pool.Ready)
		case word == "drain":
			r.Admin = new(pool.Drain)
		case word == "maint":
			r.Admin = new(pool.Maintenance)
		case err != nil:
		case percent && (!keyed || key == "weight"):
			// Rounding up keeps "50%" of weight 1 from draining the backend.
			r.Weight = new(int(min((n*uint64(weight)+99)/100, maxWeight)))
		case key == "weight":
			r.Weight = new(int(min(n, maxWeight)))
		case key == "maxconn" && !percent:
			r.Limit = new(int(n))
		}
	}
	return r
}

const maxWeight = 65535

func agentSetup(agent *config.Agent, address string) setup {
	return setup{kind: kindAgent, name: string(kindAgent), vetoes: true, agent: agent, spec: healthcheck.Spec{
		Address: healthcheck.Redirect(address, agent.Host, agent.Port), Check: schedule(agent.Interval, agent.Timeout, 1, 1),
	}}
}

func schedule(interval, timeout time.Duration, rise, fall int) *config.Check {
	return &config.Check{Enabled: true, Interval: interval, Timeout: timeout, Rise: rise, Fall: fall}
}

func (m *monitor) askAgent(agent *config.Agent, address string) func(context.Context) healthcheck.Result {
	return func(ctx context.Context) healthcheck.Result {
		r := healthcheck.Converse(ctx, dial.Plain.Dial, address, "", func(conn net.Conn) healthcheck.Result {
			line, err := readLine(conn, agent.Send)
			if err != nil {
				return healthcheck.Failure(err)
			}
			return healthcheck.Result{Cause: healthcheck.Passed, Detail: line}
		})
		if !r.OK() {
			return healthcheck.Result{Cause: healthcheck.Skipped, Detail: "its agent is silent (" + r.Detail + "), which changes nothing"}
		}
		m.set.host.Locked(func(now clock.Instant) { r = m.takeReport(r.Detail, now) })
		return r
	}
}

// readLine returns a whole line. One that is cut short could say something else: "10" of "100%".
func readLine(conn net.Conn, greeting string) (string, error) {
	if _, err := io.WriteString(conn, greeting); err != nil {
		return "", err
	}
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 128), maxAgentLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
			return end + 1, data[:end], nil
		}
		return 0, nil, nil
	})
	if !lines.Scan() {
		return "", cmp.Or(lines.Err(), io.EOF)
	}
	return lines.Text(), nil
}

func (m *monitor) takeReport(line string, now clock.Instant) healthcheck.Result {
	if m.stopped {
		return healthcheck.Result{Cause: healthcheck.Skipped}
	}
	r := parseReport(line, m.guard.backend.Weight)
	before := m.orders
	m.orders = Orders{cmp.Or(r.Admin, before.Admin), cmp.Or(r.Weight, before.Weight), cmp.Or(r.Limit, before.Limit)}
	m.guard.backend.Reconsider(now)
	if r.Admin != nil && *r.Admin != *cmp.Or(before.Admin, new(pool.Ready)) {
		m.record(status.Info, "", "says "+healthcheck.Excerpt([]byte(line)))
	}
	if r.up != nil {
		m.agentDown = !*r.up
	}
	result := healthcheck.Result{Cause: healthcheck.Passed, Detail: "its agent says " + healthcheck.Excerpt([]byte(line))}
	if m.agentDown {
		result.Cause = healthcheck.Mismatch
		if r.up == nil {
			result.Detail += ", but has not said up since it said down"
		}
	}
	return result
}

// Orders returns what the backend's agent has asked for.
func (g *Guard) Orders() Orders {
	if m := g.all().find(kindAgent, string(kindAgent)); m != nil {
		return m.orders
	}
	return Orders{}
}

// PauseAgent stops or resumes the questions to the backend's agent.
func (g *Guard) PauseAgent(paused bool) {
	if m := g.all().find(kindAgent, string(kindAgent)); m != nil {
		m.target.Pause(paused)
	}
}
