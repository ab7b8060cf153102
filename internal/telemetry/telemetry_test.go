package telemetry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

func open(t *testing.T, endpoint, tracesEndpoint string) *Telemetry {
	t.Helper()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", tracesEndpoint)
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "")
	tel, err := New(t.Context(), "shop")
	if err != nil {
		t.Fatal(err)
	}
	counter, err := tel.Meter().Int64Counter("feeder.things")
	if err != nil {
		t.Fatal(err)
	}
	counter.Add(t.Context(), 3)
	return tel
}

func TestWithNoCollectorMetricsAreScrapedAndTraceContextPassesThrough(t *testing.T) {
	open(t, "", "") // its count must not show in the other's
	tel := open(t, "", "")
	page := httptest.NewRecorder()
	tel.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, want := range []string{"\nfeeder_things_total 3\n", "\ngo_goroutines ", "\nprocess_cpu_seconds_total ", `service_name="shop"`} {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("no %q in:\n%s", want, page.Body)
		}
	}

	const parent = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"
	ctx, span := tel.Tracer().Start(otel.GetTextMapPropagator().Extract(t.Context(), propagation.MapCarrier{"traceparent": parent}), "work")
	out := propagation.MapCarrier{}
	otel.GetTextMapPropagator().Inject(ctx, out)
	if span.IsRecording() || out["traceparent"] != parent {
		t.Errorf("recording: %v, passed on: %v", span.IsRecording(), out)
	}
}

func TestACollectorGetsTheSignalsThatNameIt(t *testing.T) {
	for _, onlyTraces := range []bool{false, true} {
		var paths sync.Map
		collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths.Store(r.URL.Path, true) }))
		defer collector.Close()
		all, traces := collector.URL, ""
		if onlyTraces {
			all, traces = "", collector.URL+"/v1/traces"
		}
		tel := open(t, all, traces)
		_, span := tel.Tracer().Start(t.Context(), "work")
		span.End()
		if err := tel.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		_, gotTraces := paths.Load("/v1/traces")
		if _, gotMetrics := paths.Load("/v1/metrics"); !gotTraces || gotMetrics == onlyTraces {
			t.Errorf("only traces: %v; got traces: %v, metrics: %v", onlyTraces, gotTraces, gotMetrics)
		}
	}
}
