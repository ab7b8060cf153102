// Package metrics measures feeder-serve through OpenTelemetry. Every label comes from the config
// or from a fixed set, and none from a request, but for a bounded number of categories and columns.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const prefix = "feeder.serve."

var latencyBounds = []float64{.0001, .00025, .0005, .001, .002, .003, .005, .0075, .01, .015, .025, .05, .075, .1, .15, .25, .5, 1, 2.5, 5}

// Metrics is safe for concurrent use.
type Metrics struct {
	meter metric.Meter
	// errs has the failures of making instruments.
	errs []error

	requestTime, stageTime, sourceTime                  metric.Float64Histogram
	failures, abandoned                                 metric.Int64Counter
	reloads, answers, shortPages, candidates, dropped   metric.Int64Counter
	recalled, items, fresh, categories, lookups, inputs metric.Int64Counter

	labels sync.Map
	shown  shown
}

// New makes the instruments. It calls state at each collection.
func New(meter metric.Meter, state func() State) (*Metrics, error) {
	m := &Metrics{meter: meter, shown: shown{labelled: map[string]string{}, covered: map[string]time.Time{}, models: map[string]time.Time{}}}
	m.requestTime = m.timer("request.duration", "Time to answer, by route and status")
	m.stageTime = m.timer("stage.duration", "Time in each stage of the funnel")
	m.sourceTime = m.timer("source.duration", "Time that each source of candidates took")
	m.failures = m.counter("errors", "Answers with a status of 500 or more, by route")
	m.abandoned = m.counter("abandoned", "Recommendations whose caller left before they were made")
	m.reloads = m.counter("reloads", "Reloads of the config, by outcome")
	m.answers = m.counter("answers", "Recommendations, by step of the ladder")
	m.shortPages = m.counter("short_pages", "Pages with fewer items than were asked for")
	m.candidates = m.counter("candidates", "Candidates that each stage left")
	m.dropped = m.counter("dropped", "Candidates that each filter took out")
	m.recalled = m.counter("recalled", "Candidates that each source gave")
	m.items = m.counter("items", "Items returned, by source or fallback")
	m.fresh = m.counter("fresh_items", "Items returned that count as fresh")
	m.categories = m.counter("category_items", "Items returned, by category")
	m.lookups = m.counter("feature_lookups", "Users and candidates, by whether they had features")
	m.inputs = m.counter("model_inputs", "Values that rankers asked for, by whether they were there")
	m.observe(state)
	return m, errors.Join(m.errs...)
}

func (m *Metrics) timer(name, help string) metric.Float64Histogram {
	h, err := m.meter.Float64Histogram(prefix+name, metric.WithDescription(help), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(latencyBounds...))
	m.errs = append(m.errs, err)
	return h
}

func (m *Metrics) counter(name, help string) metric.Int64Counter {
	c, err := m.meter.Int64Counter(prefix+name, metric.WithDescription(help))
	m.errs = append(m.errs, err)
	return c
}

// with returns one or two labels, given as names and values in turn. Each set is made once.
func (m *Metrics) with(pairs ...string) metric.MeasurementOption {
	var key [4]string
	copy(key[:], pairs)
	if known, ok := m.labels.Load(key); ok {
		return known.(metric.MeasurementOption)
	}
	var labels []attribute.KeyValue
	for i := 0; i < len(pairs); i += 2 {
		labels = append(labels, attribute.String(pairs[i], pairs[i+1]))
	}
	option := metric.WithAttributeSet(attribute.NewSet(labels...))
	m.labels.Store(key, option)
	return option
}

// Route returns what records the requests of a route. Its errors start at 0, so that the first one shows as a rise.
func (m *Metrics) Route(path string) func(ctx context.Context, status int, took time.Duration) {
	route := m.with("route", path)
	m.failures.Add(context.Background(), 0, route)
	return func(ctx context.Context, status int, took time.Duration) {
		if status >= http.StatusInternalServerError {
			m.failures.Add(ctx, 1, route)
		}
		m.requestTime.Record(ctx, took.Seconds(), m.with("route", path, "status", strconv.Itoa(status)))
	}
}

// Reloaded counts a reload.
func (m *Metrics) Reloaded(applied bool) {
	outcome := "refused"
	if applied {
		outcome = "applied"
		m.shown.forgetModels()
	}
	m.reloads.Add(context.Background(), 1, m.with("outcome", outcome))
}
