package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"lb/bench/internal/proxy"
	"lb/bench/internal/stats"
)

// column is one figure of a sample.
type column struct {
	title          string
	value          func(sample) float64
	format         func(float64) string
	higherIsBetter bool
}

var columns = []column{
	{title: "CPU per request", value: func(s sample) float64 { return float64(s.cpu) }, format: formatDuration},
	{title: "Requests a second", value: func(s sample) float64 { return s.rate }, higherIsBetter: true,
		format: func(v float64) string { return fmt.Sprintf("%.0f", v) }},
	{title: "p99", value: func(s sample) float64 { return float64(s.p99) }, format: formatDuration},
	{title: "Peak memory", value: func(s sample) float64 { return float64(s.memory) },
		format: func(v float64) string { return fmt.Sprintf("%.1f MB", v/1e6) }},
}

func formatDuration(ns float64) string {
	if ns < float64(time.Millisecond) {
		return fmt.Sprintf("%.1f µs", ns/1e3)
	}
	return fmt.Sprintf("%.1f ms", ns/1e6)
}

func printHeading(w io.Writer, opts options) {
	var versions []string
	for _, peer := range opts.peers {
		if binary, err := proxy.Find(peer); err == nil && peer != floor {
			versions = append(versions, fmt.Sprintf(" %s %s.", peer.Title(), binary.Version()))
		}
	}
	text := fmt.Sprintf("Medians of %d rounds of %s.%s\n", opts.rounds, opts.window, strings.Join(versions, ""))
	text += "In brackets: how many times better the first proxy of the workload did, as the median of the rounds' ratios.\n\n| Workload | Proxy |"
	for _, c := range columns {
		text += " " + c.title + " |"
	}
	fmt.Fprintf(w, "%s\n|---|---|%s\n", text, strings.Repeat("--:|", len(columns)))
}

func printRow(w io.Writer, title string, contenders []*contender) {
	for _, c := range contenders {
		if note := c.samples[0].note; note != "" {
			title = strings.TrimPrefix(title+": "+note, ": ")
		}
		cells := []string{title, c.title}
		for _, column := range columns {
			cells = append(cells, column.cell(c, contenders[0]))
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
		title = ""
	}
}

// cell pairs each round with the same round of the first contender, which cancels slow drift in the machine.
func (col column) cell(c, first *contender) string {
	var values, ratios []float64
	for round, s := range c.samples {
		value, reference := col.value(s), col.value(first.samples[round])
		if value == 0 {
			return ""
		}
		values = append(values, value)
		if col.higherIsBetter {
			value, reference = reference, value
		}
		ratios = append(ratios, value/reference)
	}
	text := col.format(stats.Median(values))
	if c != first {
		text += fmt.Sprintf(" (%.2f×)", stats.Median(ratios))
	}
	return text
}
