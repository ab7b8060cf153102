// Package telemetry sets up a process's OpenTelemetry metrics and traces, and its logs.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"feeder/internal/buildinfo"
	"feeder/internal/fault"
)

const (
	scope = "feeder"
	// spanQueue holds all the spans of the largest load. Past it, spans are dropped and nothing waits.
	spanQueue = 8192
)

// Telemetry is one service's metrics and traces. Several in one process share nothing. The zero value records nothing.
type Telemetry struct {
	registry *prometheus.Registry
	meters   meterProvider
	// tracers is nil unless traces are sent somewhere.
	tracers *sdktrace.TracerProvider
}

// meterProvider hides the SDK's provider, whose generic types every package that uses a Telemetry would compile again.
type meterProvider interface {
	metric.MeterProvider
	Shutdown(context.Context) error
}

// New also makes W3C trace context the global propagator. Nothing is sent anywhere unless
// OTEL_EXPORTER_OTLP_ENDPOINT, or its form for one signal, names a collector that takes OTLP over HTTP.
func New(ctx context.Context, service string) (*Telemetry, error) {
	_, _, logErr := logSettings()
	about, err := describe(ctx, service)
	if err = errors.Join(logErr, err); err != nil {
		return nil, err
	}
	t := &Telemetry{}
	if err = t.openMetrics(ctx, about); err == nil {
		err = t.openTraces(ctx, about)
	}
	if err != nil {
		return nil, errors.Join(err, t.Shutdown(ctx))
	}
	return t, nil
}

// ForCommand is for a process too short-lived to have metrics. What it returns works even with an error, and then sends nothing.
func ForCommand(ctx context.Context, service string) (*Telemetry, error) {
	t := &Telemetry{}
	about, err := describe(ctx, service)
	if err == nil {
		err = t.openTraces(ctx, about)
	}
	return t, err
}

func describe(ctx context.Context, service string) (*resource.Resource, error) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	// Without an instance id, a collector would take replicas' counters for one series.
	names := resource.WithAttributes(attribute.String("service.name", service),
		attribute.String("service.version", buildinfo.Current().Version),
		attribute.String("service.instance.id", uuid.NewString()))
	about, err := resource.New(ctx, names, resource.WithFromEnv())
	if err != nil {
		return nil, fault.Config.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return about, nil
}

func (t *Telemetry) openMetrics(ctx context.Context, about *resource.Resource) error {
	t.registry = prometheus.NewRegistry()
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(t.registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return fmt.Errorf("set up /metrics: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(about), sdkmetric.WithReader(scraped)}
	send, err := hasCollector("METRICS")
	if err != nil {
		return err
	}
	if send {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return fault.Config.Errorf("send metrics: %w (see: the OTEL_EXPORTER_OTLP_ variables)", err)
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	t.meters = sdkmetric.NewMeterProvider(options...)
	return nil
}

func (t *Telemetry) openTraces(ctx context.Context, about *resource.Resource) error {
	if send, err := hasCollector("TRACES"); !send {
		return err
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return fault.Config.Errorf("send traces: %w (see: the OTEL_EXPORTER_OTLP_ variables)", err)
	}
	t.tracers = sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithIDGenerator(ids{}),
		sdktrace.WithBatcher(exporter, sdktrace.WithMaxQueueSize(spanQueue)))
	return nil
}

// Meter makes instruments. In Prometheus's text, dots in a name become underscores, the unit is
// appended (s as _seconds), and a counter ends in _total.
func (t *Telemetry) Meter() metric.Meter {
	if t.meters == nil {
		return metricnoop.Meter{}
	}
	return t.meters.Meter(scope)
}

// Tracer starts spans. With no collector they record nothing, but still carry their parent's trace context.
func (t *Telemetry) Tracer() trace.Tracer {
	if t.tracers == nil {
		return noop.Tracer{}
	}
	return t.tracers.Tracer(scope)
}

// Handler serves the metrics as Prometheus's text. One that cannot be gathered does not hide the others.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Shutdown sends what is waiting. Give ctx a deadline, as a collector that is down is tried again.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	var (
		both            sync.WaitGroup
		traces, metrics error
	)
	if t.tracers != nil {
		both.Go(func() { traces = t.tracers.Shutdown(ctx) })
	}
	if t.meters != nil {
		both.Go(func() { metrics = t.meters.Shutdown(ctx) })
	}
	both.Wait()
	return errors.Join(traces, metrics)
}

// Close is Shutdown for a process that is ending. It waits only a moment, and a failure is only a warning.
func (t *Telemetry) Close(log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout())
	defer cancel()
	if err := t.Shutdown(ctx); err != nil {
		log.Warn("the last telemetry was not sent", "error", err)
	}
}
