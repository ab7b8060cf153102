package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"feeder/internal/fault"
	"feeder/internal/ops/exporter"
	"feeder/internal/run/receipt"
	"feeder/internal/telemetry"
	"feeder/serving/listen"
	"feeder/starters"
	"feeder/workers"
)

// A commandTrace is the span of a command that runs a workflow. Its observer makes a client pass the span on.
type commandTrace struct {
	observer  *workers.Observer
	span      trace.Span
	telemetry *telemetry.Telemetry
	log       *slog.Logger
}

// traceCommand starts the span, under TRACEPARENT if that is set.
// A mistake in the settings is only a warning, which must not stand in the way of a rollback.
func (a *app) traceCommand(ctx context.Context, s site, req starters.Request) (context.Context, commandTrace) {
	log := slog.New(telemetry.Logs(a.stderr))
	t, err := telemetry.ForCommand(ctx, "feeder")
	if err != nil {
		log.Warn("this command is not traced", "error", err)
	}
	observer, _ := workers.Observe(t, s.Site, nil, slog.New(slog.DiscardHandler)) // only its metrics can fail, and there are none

	parent := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}
	ctx, span := t.Tracer().Start(propagation.TraceContext{}.Extract(ctx, parent), "feeder "+string(req.Action),
		trace.WithAttributes(attribute.String("feeder.site", s.Site), attribute.String("feeder.pipeline", req.Pipeline.Name)))
	return ctx, commandTrace{observer: observer, span: span, telemetry: t, log: log}
}

// end also gives the receipt the id of the trace.
func (c commandTrace) end(r *receipt.Receipt, err error) {
	if c.span.SpanContext().IsSampled() {
		r.Trace = c.span.SpanContext().TraceID().String()
	}
	workers.Describe(c.span, *r)
	if err != nil {
		telemetry.Fail(c.span, cmp.Or(string(fault.KindOf(err)), "error"))
	}
	c.span.End()
	c.telemetry.Close(c.log)
}

// export sets up a long-lived command's telemetry, with the gauges of the site's pipelines.
func export(
	ctx context.Context, site string, poll exporter.Poll, service, address string, log *slog.Logger,
) (t *telemetry.Telemetry, stop func(), err error) {
	if t, err = telemetry.New(ctx, service); err != nil {
		return nil, nil, err
	}
	var unlisten func()
	if err = exporter.Register(t.Meter(), site, poll); err == nil {
		unlisten, err = serveMetrics(ctx, address, t, log)
	}
	if err != nil {
		t.Close(log)
		return nil, nil, err
	}
	return t, func() {
		unlisten()
		t.Close(log)
	}, nil
}

// serveMetrics serves /metrics and /healthz until stop, unless address is empty.
func serveMetrics(ctx context.Context, address string, t *telemetry.Telemetry, log *slog.Logger) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, url, err := listen.Open(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", t.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := listen.Serve(ctx, listener, mux, log); err != nil {
			log.Error("metrics are no longer served", "error", err)
		}
	})
	log.Info("serving metrics", "url", url)
	return func() {
		cancel()
		serving.Wait()
	}, nil
}
