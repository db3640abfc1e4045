package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"lb/internal/status"
)

// scrapeOfEverything has every kind of series, with names that collide and need escaping.
func scrapeOfEverything(t *testing.T) string {
	listener := status.Listener{Name: `say "hi"`, Responses: status.Responses{2: 3}}
	listener.Latency.Observe(time.Millisecond)
	listener.Latency.Observe(time.Hour)
	five := status.Counters{Requests: 5}
	now := status.Status{
		Traffic: status.Traffic{Listeners: []status.Listener{listener, listener}, Routes: []status.Route{{Name: "r"}}, Cache: &status.Cache{}},
		Pools: []status.Pool{{
			Name: "web", Rollout: &status.Rollout{Phase: status.Shifting}, Departed: map[string]status.Counters{"app:80": five},
			Backends: []status.Backend{
				{Address: "10.0.0.1:80", Name: "app:80", Origin: status.FromDNS, State: status.Up, Eligible: true, Counters: five},
				{Address: "10.0.0.2:80", Name: "app:80", Origin: status.FromDNS, State: status.Down, Counters: five},
				{Address: "10.0.0.3:80", Name: "10.0.0.3:80", Origin: status.FromAPI, State: status.Up, Counters: five},
			},
		}},
		Monitors: []status.Monitor{
			{Name: "login", Kind: "synthetic", Backend: "10.0.0.1:80", State: status.Down},
			{Name: "login", Kind: "synthetic", Backend: "10.0.0.2:80", State: status.Down},
		},
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(func() status.Status { return now }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestSeriesAreAddedUpUnderTheConfigsNames(t *testing.T) {
	text := scrapeOfEverything(t)
	for _, want := range []string{
		`lb_backend_requests_total{backend="app:80",pool="web"} 15`,
		`lb_backend_requests_total{backend="(added)",pool="web"} 5`,
		`lb_backend_up{backend="app:80",pool="web"} 1`,
		`lb_backend_state{backend="app:80",pool="web",state="down"} 1`,
		`lb_requests_total{code="2xx",listener="say \"hi\""} 6`,
		`lb_request_duration_seconds_bucket{listener="say \"hi\"",le="0.0005"} 0`,
		`lb_request_duration_seconds_bucket{listener="say \"hi\"",le="60"} 2`,
		`lb_request_duration_seconds_bucket{listener="say \"hi\"",le="+Inf"} 4`,
		`lb_monitor_down{kind="synthetic",monitor="login",pool=""} 2`,
		`lb_rollout_phase{phase="shifting",pool="web"} 1`,
	} {
		if !strings.Contains(text, want+"\n") {
			t.Errorf("missing: %s", want)
		}
	}
	if strings.Contains(text, "10.0.0.") {
		t.Errorf("a label does not come from the config:\n%s", text)
	}
}

func TestTheDocsListEveryMetric(t *testing.T) {
	docs, err := os.ReadFile("../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(scrapeOfEverything(t), -1) {
		if !strings.Contains(string(docs), "`"+match[1]+"`") {
			t.Errorf("docs/metrics.md lacks %s", match[1])
		}
	}
}
