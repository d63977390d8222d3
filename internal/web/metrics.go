package web

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/picket-ha/picket/internal/version"
)

// Sample adds one series of a metric, with the values of its labels.
type Sample func(value float64, labels ...string)

// Metric is a family of series that is read from a T.
type Metric[T any] struct {
	// Name makes it a counter if it ends in "_total", and otherwise a gauge.
	Name, Help string
	Labels     []string
	Read       func(T, Sample)
}

// Single returns a metric that has one series.
func Single[T any](name, help string, value func(T) float64) Metric[T] {
	return Metric[T]{Name: name, Help: help, Read: func(t T, add Sample) { add(value(t)) }}
}

// Flag is the value of a metric that says yes or no.
func Flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// Metrics serves the metrics of what read returns, and those of the process.
// Nothing is counted for them until they are asked for.
func Metrics[T any](metrics []Metric[T], read func(context.Context) (T, error)) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "picket_build_info", Help: "Always 1. The labels give the versions of picket and of Go.",
		ConstLabels: prometheus.Labels{"version": version.String(), "goversion": runtime.Version()},
	})
	build.Set(1)
	// Without descriptions to check against, the registry takes any metric.
	own := &collector[T]{metrics: metrics}
	registry := prometheus.NewRegistry()
	registry.MustRegister(own, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	return newDocument(string(format), func(ctx context.Context) (_ []byte, err error) {
		if own.source, err = read(ctx); err != nil {
			return nil, err
		}
		defer func() { own.source = *new(T) }()
		families, err := registry.Gather()
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		encoder := expfmt.NewEncoder(&text, format)
		for _, family := range families {
			if err := encoder.Encode(family); err != nil {
				return nil, err
			}
		}
		return text.Bytes(), nil
	})
}

// collector reads source, which is set for the length of one scrape.
type collector[T any] struct {
	metrics []Metric[T]
	source  T
}

func (*collector[T]) Describe(chan<- *prometheus.Desc) {}

func (c *collector[T]) Collect(out chan<- prometheus.Metric) {
	for _, m := range c.metrics {
		desc, kind := prometheus.NewDesc(m.Name, m.Help, m.Labels, nil), prometheus.GaugeValue
		if strings.HasSuffix(m.Name, "_total") {
			kind = prometheus.CounterValue
		}
		m.Read(c.source, func(value float64, labels ...string) {
			for i, label := range labels {
				labels[i] = strings.ToValidUTF8(label, "\uFFFD") // or one name would fail the whole scrape
			}
			series, err := prometheus.NewConstMetric(desc, kind, value, labels...)
			if err != nil {
				series = prometheus.NewInvalidMetric(desc, err)
			}
			out <- series
		})
	}
}
