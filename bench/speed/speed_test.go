package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lb/bench/internal/proxy"
	"lb/config"
)

func TestEveryRowMakesAValidConfig(t *testing.T) {
	certificate := filepath.Join(t.TempDir(), "cert.pem")
	if _, err := proxy.WriteCertificate(certificate); err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		text, err := proxy.Render(configs, "lb.toml", values{
			setup: r.setup, Address: "127.0.0.1:1", Admin: "127.0.0.1:2", Backends: []string{"127.0.0.1:3"}, Certificate: certificate,
		})
		if err == nil {
			_, err = config.ParseTOML("lb.toml", text)
		}
		if err != nil {
			t.Errorf("%s: %v", r.name, err)
		}
	}
}

func TestRatiosPairTheRounds(t *testing.T) {
	rounds := func(micros ...int) (samples []sample) {
		for _, us := range micros {
			samples = append(samples, sample{cpu: time.Duration(us) * time.Microsecond, rate: 1200 / float64(us)})
		}
		return samples
	}
	var table strings.Builder
	printRow(&table, "GET", []*contender{{title: "lb", samples: rounds(10, 20, 30)}, {title: "peer", samples: rounds(20, 24, 60)}})
	want := "| GET | lb | 20.0 µs | 60 |  |  |\n|  | peer | 24.0 µs (2.00×) | 50 (2.00×) |  |  |\n"
	if table.String() != want {
		t.Errorf("got\n%swant\n%s", &table, want)
	}
}

func TestDamagedBodiesAreNoticed(t *testing.T) {
	const size = 1 << 20
	if err := expectEndless(&endless{}, size); err != nil {
		t.Error(err)
	}
	if expectEndless(io.LimitReader(&endless{}, size-1), size) == nil {
		t.Error("a short body passed")
	}
	if expectEndless(io.MultiReader(io.LimitReader(&endless{}, 4096), &endless{}), size) == nil {
		t.Error("a body with a repeated buffer passed")
	}
}

func TestFlagsChooseRowsAndPeers(t *testing.T) {
	opts, err := parseFlags([]string{"-rows", "post-*,http2", "-peers", "caddy"})
	if err != nil || len(opts.rows) != 3 || len(opts.rows[0].chosenPeers(opts)) != 0 || len(opts.rows[2].chosenPeers(opts)) != 1 {
		t.Errorf("got %d rows, %v", len(opts.rows), err)
	}
	if _, err := parseFlags([]string{"-rows", "nonesuch"}); err == nil {
		t.Error("an unknown row was accepted")
	}
}
