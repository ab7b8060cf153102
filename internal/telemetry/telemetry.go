// Package telemetry sets up a process's OpenTelemetry metrics and traces.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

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
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"feeder/internal/fault"
)

const scope = "feeder"

// Telemetry is one service's metrics and traces. Several in one process share nothing.
type Telemetry struct {
	registry *prometheus.Registry
	meters   *sdkmetric.MeterProvider
	// tracers is nil unless traces are sent somewhere.
	tracers *sdktrace.TracerProvider
}

// New also makes W3C trace context the global propagator. Nothing is sent anywhere unless
// OTEL_EXPORTER_OTLP_ENDPOINT, or its form for one signal, names a collector that takes OTLP over HTTP.
func New(ctx context.Context, service string) (*Telemetry, error) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	// Without an instance id, a collector would take replicas' counters for one series.
	names := resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.instance.id", uuid.NewString()))
	about, err := resource.New(ctx, names, resource.WithFromEnv())
	if err != nil {
		return nil, fault.Config.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}

	t := &Telemetry{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(t.registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, fmt.Errorf("set up /metrics: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(about), sdkmetric.WithReader(scraped)}
	if hasCollector("METRICS") {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return nil, fault.Config.Errorf("send metrics: %w (see: the OTEL_EXPORTER_OTLP_ variables)", err)
		}
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	t.meters = sdkmetric.NewMeterProvider(options...)

	if hasCollector("TRACES") {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return nil, errors.Join(fault.Config.Errorf("send traces: %w (see: the OTEL_EXPORTER_OTLP_ variables)", err), t.Shutdown(ctx))
		}
		t.tracers = sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(exporter))
	}
	return t, nil
}

func hasCollector(signal string) bool {
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") != ""
}

// Meter makes instruments. In Prometheus's text, dots in a name become underscores, the unit is
// appended (s as _seconds), and a counter ends in _total.
func (t *Telemetry) Meter() metric.Meter { return t.meters.Meter(scope) }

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
	var err error
	if t.tracers != nil {
		err = t.tracers.Shutdown(ctx)
	}
	return errors.Join(err, t.meters.Shutdown(ctx))
}
