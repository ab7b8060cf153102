package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

func recording() (trace.Tracer, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithIDGenerator(ids{})).Tracer(scope), spans
}

func valueOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return fmt.Sprint(value.AsInterface())
}

func TestManyCallsMakeFewSpansAndAreAllCounted(t *testing.T) {
	tracer, spans := recording()
	ctx, step := tracer.Start(t.Context(), "step")
	ctx, total := TraceCalls(ctx, CallSpans)
	for i := range 10_000 {
		var err error
		if i%1000 == 0 {
			err = errors.New(`the value "private" is wrong`)
		}
		StartCall(ctx, "redis", "get").End(err)
	}
	total()
	step.End()

	ended := spans.Ended()
	if len(ended) != CallSpans+1 {
		t.Fatalf("got %d spans", len(ended))
	}
	if calls, failures := valueOf(ended[CallSpans], "feeder.store.calls"), valueOf(ended[CallSpans], "feeder.store.failures"); calls != "10000" || failures != "10" {
		t.Errorf("got %s calls and %s failures", calls, failures)
	}
	if first := fmt.Sprint(tracetest.SpanStubFromReadOnlySpan(ended[0])); strings.Contains(first, "private") || valueOf(ended[0], "error.type") != "error" {
		t.Errorf("the failed call's span is %s", first)
	}
}

func TestAnUntracedCallAllocatesNothing(t *testing.T) {
	ctx, span := new(Telemetry).Tracer().Start(t.Context(), "step")
	ctx, _ = TraceCalls(ctx, CallSpans)
	if n := testing.AllocsPerRun(100, func() { StartCall(ctx, "redis", "get").End(nil) }); n != 0 || span.IsRecording() {
		t.Errorf("got %v allocations", n)
	}
}

func TestTransportPassesOnOnlyTheCallsThatHaveASpan(t *testing.T) {
	parents := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parents <- r.Header.Get("Traceparent")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	client := http.Client{Transport: Transport{new(http.Transport), "store", func(*http.Request) string { return "put" }}}
	defer client.CloseIdleConnections()
	tracer, spans := recording()
	ctx, _ := tracer.Start(t.Context(), "step")
	ctx, _ = TraceCalls(ctx, 1)
	for range 2 {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPut, server.URL, nil)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
	call := spans.Ended()[0]
	if first, second := <-parents, <-parents; !strings.Contains(first, call.SpanContext().SpanID().String()) || second != "" || valueOf(call, "error.type") != "429" {
		t.Errorf("got the parents %q and %q, and the error %s", first, second, valueOf(call, "error.type"))
	}
}

func TestAProbeStartsNoTrace(t *testing.T) {
	header := http.Header{}
	Pass(context.Background(), header)
	tracer, _ := recording()
	if _, span := tracer.Start(propagation.TraceContext{}.Extract(t.Context(), propagation.HeaderCarrier(header)), "request"); span.IsRecording() {
		t.Errorf("a request with %v is recorded", header)
	}
}

func TestLogsFollowTheirVariablesAndNameTheTrace(t *testing.T) {
	tracer, _ := recording()
	ctx, span := tracer.Start(t.Context(), "step")
	id := span.SpanContext().TraceID().String()
	for _, c := range []struct{ format, level, want string }{
		{"", "", `msg=hello site=shop trace_id=` + id + "\n"},
		{"JSON", "debug", `"msg":"hello","site":"shop","trace_id":"` + id + "\"}\n"},
		{"text", "warn", ""},
	} {
		t.Setenv(formatVariable, c.format)
		t.Setenv(levelVariable, c.level)
		var out strings.Builder
		slog.New(Logs(&out)).With("site", "shop").InfoContext(ctx, "hello")
		if got := out.String(); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSettings(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	for setting, want := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf":      "sends",
		"OTEL_SDK_DISABLED=true":                         "is off",
		"OTEL_TRACES_EXPORTER=none":                      "is off",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":               "only http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=otel:4318":   "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be a URL",
		"OTEL_EXPORTER_OTLP_HEADERS=a=b%20c=, x-key = d": "sends",
		"OTEL_EXPORTER_OTLP_HEADERS=Key: hunter2":        "OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE",
		"OTEL_EXPORTER_OTLP_HEADERS=Key: hunter2==":      "OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=a=hunter2%":   "OTEL_EXPORTER_OTLP_TRACES_HEADERS must be NAME=VALUE",
		"FEEDER_LOG_LEVEL=loud":                          "use debug, info, warn or error",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			tel, err := New(t.Context(), "shop")
			got := fmt.Sprint(err)
			if err == nil {
				got = map[bool]string{true: "sends", false: "is off"}[tel.tracers != nil]
				tel.Close(slog.New(slog.DiscardHandler))
			}
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
