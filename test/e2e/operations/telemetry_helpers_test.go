package operations

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	otlpmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	otlptraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/protobuf/proto"

	"feeder/test/e2e"
)

// stopAll ends programs as a supervisor would, so that each sends what it still has.
func stopAll(programs ...*e2e.Running) {
	for _, g := range programs {
		e2e.Must(g.T, g.Cmd.Process.Signal(syscall.SIGTERM))
		g.Wait(0)
	}
}

// A receiver takes OTLP over HTTP.
type receiver struct {
	t *testing.T
	// env makes a program send to it, and wait for that however slow the machine is.
	env []string

	mu    sync.Mutex
	spans []sentSpan
	// metrics holds a service and a metric's name, with a space between.
	metrics []string
	// raw is every byte of the traces.
	raw strings.Builder
}

type sentSpan struct {
	trace, id, parent, service, name string
	attributes                       map[string]string
}

func attributesOf(pairs []*otlp.KeyValue) map[string]string {
	all := map[string]string{}
	for _, pair := range pairs {
		all[pair.GetKey()] = pair.GetValue().GetStringValue()
		if pair.GetValue().GetIntValue() != 0 {
			all[pair.GetKey()] = fmt.Sprint(pair.GetValue().GetIntValue())
		}
	}
	return all
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err == nil {
			if err := r.take(request.URL.Path, body); err != nil {
				t.Errorf("%s: %v", request.URL.Path, err)
			}
		}
	}))
	t.Cleanup(server.Close)
	r.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=120000"}
	return r
}

func (r *receiver) take(path string, body []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if path == "/v1/metrics" {
		var sent otlpmetrics.ExportMetricsServiceRequest
		err := proto.Unmarshal(body, &sent)
		for _, from := range sent.GetResourceMetrics() {
			for _, scope := range from.GetScopeMetrics() {
				for _, m := range scope.GetMetrics() {
					r.metrics = append(r.metrics, attributesOf(from.GetResource().GetAttributes())["service.name"]+" "+m.GetName())
				}
			}
		}
		return err
	}
	r.raw.Write(body)
	var sent otlptraces.ExportTraceServiceRequest
	err := proto.Unmarshal(body, &sent)
	for _, from := range sent.GetResourceSpans() {
		for _, scope := range from.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				r.spans = append(r.spans, sentSpan{
					hex.EncodeToString(s.GetTraceId()), hex.EncodeToString(s.GetSpanId()), hex.EncodeToString(s.GetParentSpanId()),
					attributesOf(from.GetResource().GetAttributes())["service.name"], s.GetName(), attributesOf(s.GetAttributes()),
				})
			}
		}
	}
	return err
}

// A sentTrace has each span under its path from the root, such as "feeder run > workflow tags > activity lease".
type sentTrace map[string][]sentSpan

// wholeTraces fails unless every trace has one root, and each span came once and has its parent. Only outside may be missing.
func (r *receiver) wholeTraces(outside string) map[string]sentTrace {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	byID, traces, roots := map[string]sentSpan{}, map[string]sentTrace{}, map[string]int{}
	for _, s := range r.spans {
		if _, twice := byID[s.trace+s.id]; twice {
			r.t.Fatalf("%+v came twice", s)
		}
		byID[s.trace+s.id], traces[s.trace] = s, sentTrace{}
	}
	for _, s := range r.spans {
		path, top := s.name, s
		for top.parent != "" && top.parent != outside {
			parent, ok := byID[top.trace+top.parent]
			if !ok {
				r.t.Fatalf("%s has no parent: %+v", path, top)
			}
			path, top = parent.name+" > "+path, parent
		}
		traces[s.trace][path] = append(traces[s.trace][path], s)
		if top.id == s.id {
			roots[s.trace]++
		}
	}
	for id, n := range roots {
		e2e.Equal(r.t, fmt.Sprint("the roots of ", e2e.SortedKeys(traces[id])), n, 1)
	}
	return traces
}

func (trace sentTrace) root() string { return e2e.SortedKeys(trace)[0] }

// at returns the spans at a path, of which there must be some.
func (trace sentTrace) at(t *testing.T, path ...string) []sentSpan {
	t.Helper()
	spans := trace[strings.Join(path, " > ")]
	if len(spans) == 0 {
		t.Fatalf("no span at %q among:\n%s", path, strings.Join(e2e.SortedKeys(trace), "\n"))
	}
	return spans
}
