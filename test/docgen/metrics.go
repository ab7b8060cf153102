package docgen

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"feeder/internal/telemetry"
)

// Metrics holds a section of the page to the instruments that register makes, with the name, type and help that /metrics gives each.
// An instrument does not declare its labels, so the columns Labels and Notes are written by hand, and are kept.
func Metrics(t *testing.T, path, name string, register func(metric.Meter) error) {
	t.Helper()
	tel, err := telemetry.New(t.Context(), "docs")
	must(t, err)
	must(t, register(recorder{ctx: t.Context(), to: tel.Meter()}))
	scrape := httptest.NewRecorder()
	tel.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	must(t, tel.Shutdown(t.Context()))

	_, old, _ := split(t, path, name)
	labels, notes := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|([^|]*)\\|.*\\|([^|]*)\\|$").FindAllStringSubmatch(old, -1) {
		labels[row[1]], notes[row[1]] = strings.TrimSpace(row[2]), strings.TrimSpace(row[3])
	}

	var table strings.Builder
	table.WriteString(Header("Name", "Labels", "Type", "Meaning", "Notes"))
	for _, found := range regexp.MustCompile(`# HELP (feeder_\w+) (.*)\n# TYPE \w+ (\w+)`).FindAllStringSubmatch(scrape.Body.String(), -1) {
		series, help, kind := found[1], strings.TrimSuffix(found[2], "."), found[3]
		table.WriteString(Row("`"+series+"`", labels[series], kind, help, notes[series]))
	}
	Section(t, path, name, table.String())
}

// A recorder gives each instrument one value as it is made, because /metrics leaves out an instrument that has none.
// Its embedded Meter is nil, so that a kind of instrument which it lacks panics, and is not overlooked.
type recorder struct {
	metric.Meter
	ctx context.Context
	to  metric.Meter
}

type described interface {
	Description() string
	Unit() string
}

func (r recorder) counter(name string, about described) error {
	counter, err := r.to.Int64Counter(name, metric.WithDescription(about.Description()), metric.WithUnit(about.Unit()))
	counter.Add(r.ctx, 1)
	return err
}

func (r recorder) gauge(name string, about described) error {
	gauge, err := r.to.Int64Gauge(name, metric.WithDescription(about.Description()), metric.WithUnit(about.Unit()))
	gauge.Record(r.ctx, 1)
	return err
}

func (r recorder) Int64Counter(name string, options ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return noop.Int64Counter{}, r.counter(name, metric.NewInt64CounterConfig(options...))
}

func (r recorder) Float64ObservableCounter(
	name string, options ...metric.Float64ObservableCounterOption,
) (metric.Float64ObservableCounter, error) {
	return noop.Float64ObservableCounter{}, r.counter(name, metric.NewFloat64ObservableCounterConfig(options...))
}

func (r recorder) Int64Gauge(name string, options ...metric.Int64GaugeOption) (metric.Int64Gauge, error) {
	return noop.Int64Gauge{}, r.gauge(name, metric.NewInt64GaugeConfig(options...))
}

func (r recorder) Float64ObservableGauge(
	name string, options ...metric.Float64ObservableGaugeOption,
) (metric.Float64ObservableGauge, error) {
	return noop.Float64ObservableGauge{}, r.gauge(name, metric.NewFloat64ObservableGaugeConfig(options...))
}

func (r recorder) Float64Histogram(name string, options ...metric.Float64HistogramOption) (metric.Float64Histogram, error) {
	histogram, err := r.to.Float64Histogram(name, options...)
	histogram.Record(r.ctx, 1)
	return noop.Float64Histogram{}, err
}

func (recorder) RegisterCallback(metric.Callback, ...metric.Observable) (metric.Registration, error) {
	return noop.Registration{}, nil
}
