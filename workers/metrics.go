package workers

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"feeder/internal/run/receipt"
)

// metrics are what one worker has done. The pipelines' state is in internal/ops/exporter.
type metrics struct {
	site      string
	pipelines atomic.Pointer[[]string]

	runs, rows, failures metric.Int64Counter
	stepTime, queueTime  metric.Float64Histogram
}

func newMetrics(meter metric.Meter, site string, pipelines []string) (*metrics, error) {
	const prefix = "feeder.worker."
	var errs []error
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter(prefix+name, metric.WithDescription(help))
		errs = append(errs, err)
		return c
	}
	timer := func(name, help string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(prefix+name, metric.WithDescription(help), metric.WithUnit("s"),
			metric.WithExplicitBucketBoundaries(.01, .05, .25, 1, 5, 15, 60, 300, 900, 3600))
		errs = append(errs, err)
		return h
	}
	m := &metrics{
		site:      site,
		runs:      counter("runs", "Runs that this worker ended, by outcome"),
		rows:      counter("rows", "Rows of those runs, by what became of them"),
		failures:  counter("step.failures", "Attempts of a step that failed, by kind of error"),
		stepTime:  timer("step.duration", "Time that an attempt of a step took"),
		queueTime: timer("step.queue", "Time that a step waited for a worker"),
	}
	m.setPipelines(pipelines)
	return m, errors.Join(errs...)
}

func (m *metrics) setPipelines(pipelines []string) {
	m.pipelines.Store(&pipelines)
	// A series that began at 1 would show no increase for a pipeline's first run.
	for _, pipeline := range pipelines {
		for _, outcome := range []receipt.Outcome{receipt.Published, receipt.Unchanged, receipt.Held, receipt.Failed} {
			m.countRun(context.Background(), receipt.Receipt{Pipeline: pipeline, Action: receipt.Run, Outcome: outcome}, 0)
		}
		m.countRows(context.Background(), pipeline, receipt.Counts{})
	}
}

// of keeps the labels bounded, as a run can be started with any name.
func (m *metrics) of(pipeline string, more ...attribute.KeyValue) metric.MeasurementOption {
	if !slices.Contains(*m.pipelines.Load(), pipeline) {
		pipeline = "(other)"
	}
	return metric.WithAttributes(append(more, attribute.String("site", m.site), attribute.String("pipeline", pipeline))...)
}

func (m *metrics) ran(ctx context.Context, r receipt.Receipt) {
	m.countRun(ctx, r, 1)
	if r.Action == receipt.Run || r.Action == receipt.Realtime {
		m.countRows(ctx, r.Pipeline, r.Counts)
	}
}

func (m *metrics) countRun(ctx context.Context, r receipt.Receipt, n int64) {
	m.runs.Add(ctx, n, m.of(r.Pipeline, attribute.String("action", string(r.Action)), attribute.String("outcome", string(r.Outcome))))
}

func (m *metrics) countRows(ctx context.Context, pipeline string, c receipt.Counts) {
	for fate, n := range map[string]int64{
		"written": c.Written, "unchanged": c.Unchanged, "superseded": c.Superseded, "filtered": c.Filtered, "dead_lettered": c.DeadLettered,
	} {
		m.rows.Add(ctx, n, m.of(pipeline, attribute.String("fate", fate)))
	}
}

func (m *metrics) queued(ctx context.Context, step string, wait time.Duration) {
	m.queueTime.Record(ctx, wait.Seconds(), metric.WithAttributes(attribute.String("site", m.site), attribute.String("step", step)))
}

func (m *metrics) attempted(ctx context.Context, pipeline, step string, took time.Duration) {
	m.stepTime.Record(ctx, took.Seconds(), m.of(pipeline, attribute.String("step", step)))
}

func (m *metrics) failed(ctx context.Context, pipeline, step, kind string) {
	m.failures.Add(ctx, 1, m.of(pipeline, attribute.String("step", step), attribute.String("kind", kind)))
}
