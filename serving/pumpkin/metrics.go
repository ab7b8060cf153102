package pumpkin

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

type metrics struct {
	answers, refreshes, checks, reloads metric.Int64Counter
	latency                             metric.Float64Histogram
	fixedLeft                           metric.Int64Gauge
	// lastGood is in Unix milliseconds, and 0 until a check has passed.
	lastGood atomic.Int64
}

func newMetrics(meter metric.Meter, p *process) (*metrics, error) {
	const prefix = "feeder.pumpkin."
	m := &metrics{}
	var errs []error
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(prefix+name, metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	gauge := func(name, unit, help string, observe func(metric.Float64Observer)) {
		_, err := meter.Float64ObservableGauge(prefix+name, metric.WithUnit(unit), metric.WithDescription(help),
			metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
				observe(o)
				return nil
			}))
		errs = append(errs, err)
	}

	m.answers = counter("answers", "Requests, by how they were answered.")
	m.refreshes = counter("refreshes", "Times that the lists or the rules were asked for, by result.")
	m.checks = counter("checks", "Self-checks, by result.")
	m.reloads = counter("reloads", "Reloads of the config, by outcome.")
	gauge("lists.age", "s", "Time since the lists were made.", func(o metric.Float64Observer) {
		if lists := p.lists.Load(); lists != nil {
			o.Observe(time.Since(lists.MadeAt).Seconds())
		}
	})
	gauge("rules.age", "s", "Time since the rules were last known to be current.", func(o metric.Float64Observer) {
		if rules := p.rules.Load(); rules != nil && rules.Set != nil {
			o.Observe(time.Since(rules.Set.CurrentAt()).Seconds())
		}
	})
	gauge("rules.lag", "s", "Time since the rules were last known to have all that Redis and the topic had.", func(o metric.Float64Observer) {
		if rules := p.rules.Load(); rules != nil && rules.Set != nil {
			o.Observe(time.Since(rules.Set.SyncedAt()).Seconds())
		}
	})
	gauge("last_good_check.timestamp", "s", "When a self-check last passed, or 0.", func(o metric.Float64Observer) {
		o.Observe(float64(m.lastGood.Load()) / 1000)
	})
	gauge("replicas.skipped", "", "Replicas of feeder-serve whose breaker is open.", func(o metric.Float64Observer) {
		skipped := 0.0
		for _, stats := range p.current.Load().blenders.Stats() {
			if stats.Open {
				skipped++
			}
		}
		o.Observe(skipped)
	})

	var latencyErr, fixedErr error
	m.latency, latencyErr = meter.Float64Histogram(prefix+"latency", metric.WithUnit("s"), metric.WithDescription("Time to answer."),
		metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 1.5, 2.5, 5))
	m.fixedLeft, fixedErr = meter.Int64Gauge(prefix+"fixed.left", metric.WithDescription("Items of the fixed list that may be shown."))
	return m, errors.Join(append(errs, latencyErr, fixedErr)...)
}

func (m *metrics) answered(ctx context.Context, route string, how outcome, took time.Duration) {
	labels := metric.WithAttributes(attribute.String("outcome", string(how)), attribute.String("route", route))
	m.answers.Add(ctx, 1, labels)
	m.latency.Record(ctx, took.Seconds(), labels)
}

func (m *metrics) refreshed(ctx context.Context, part, result string) {
	m.refreshes.Add(ctx, 1, metric.WithAttributes(attribute.String("part", part), attribute.String("result", result)))
}

func (m *metrics) reloaded(ctx context.Context, outcome string) {
	m.reloads.Add(ctx, 1, metric.WithAttributes(attribute.String("outcome", outcome)))
}

func (m *metrics) checked(ctx context.Context, passed bool) {
	result := "failed"
	if passed {
		result = "passed"
		m.lastGood.Store(time.Now().UnixMilli())
	}
	m.checks.Add(ctx, 1, metric.WithAttributes(attribute.String("result", result)))
}
