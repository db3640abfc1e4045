// Package metrics presents the status to Prometheus. It reads the status at
// each scrape, so a request pays for no label look-up.
package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"lb/internal/latency"
	"lb/internal/status"
)

const (
	prefix     = "lb_"
	maxScrapes = 8 // at once; a scrape of a large fleet holds megabytes
)

// Handler serves the metrics of whatever read returns, and those of the process.
// It takes no memory until the first scrape.
func Handler(read func() status.Status) fasthttp.RequestHandler {
	handler := sync.OnceValue(func() fasthttp.RequestHandler { return newHandler(read) })
	return func(ctx *fasthttp.RequestCtx) { handler()(ctx) }
}

func newHandler(read func() status.Status) fasthttp.RequestHandler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix(prefix, registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(collector(read))
	return fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	}))
}

type collector func() status.Status

// Describe sends nothing, which tells the registry that the series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (read collector) Collect(out chan<- prometheus.Metric) {
	now := read()
	s := scrape{out: out, descs: map[string]*prometheus.Desc{}}
	s.process(&now)
	s.traffic(&now.Traffic)
	for i := range now.Pools {
		s.pool(&now.Pools[i])
	}
	s.monitors(now.Monitors)
}

// scrape writes samples that share some labels.
type scrape struct {
	out           chan<- prometheus.Metric
	descs         map[string]*prometheus.Desc
	names, values []string
}

func (s scrape) with(name, value string) scrape {
	s.names = append(slices.Clip(s.names), name)
	s.values = append(slices.Clip(s.values), value)
	return s
}

func (s scrape) desc(name, help string) *prometheus.Desc {
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc(prefix+name, help, s.names, nil)
	}
	return s.descs[name]
}

func (s scrape) gauge(name, help string, value float64) {
	s.send(prometheus.NewConstMetric(s.desc(name, help), prometheus.GaugeValue, value, s.values...))
}

func (s scrape) counter(name, help string, value uint64) {
	s.send(prometheus.NewConstMetric(s.desc(name, help), prometheus.CounterValue, float64(value), s.values...))
}

func (s scrape) flag(name, help string, on bool) {
	var value float64
	if on {
		value = 1
	}
	s.gauge(name, help, value)
}

func (s scrape) histogram(name, help string, h *latency.Histogram) {
	buckets := make(map[float64]uint64, len(latency.Bounds))
	var count uint64
	for i, bound := range latency.Bounds {
		count += h.Counts[i]
		buckets[bound.Seconds()] = count
	}
	s.send(prometheus.NewConstHistogram(s.desc(name, help), h.Count(), h.Sum.Seconds(), buckets, s.values...))
}

// summary is a histogram without its buckets, where there may be thousands of them.
func (s scrape) summary(name, help string, h *latency.Histogram) {
	s.send(prometheus.NewConstSummary(s.desc(name, help), h.Count(), h.Sum.Seconds(), nil, s.values...))
}

// send leaves out a sample whose label is not UTF-8, the one way to fail.
func (s scrape) send(metric prometheus.Metric, err error) {
	if err == nil {
		s.out <- metric
	}
}
