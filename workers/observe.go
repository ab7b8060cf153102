package workers

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"

	"feeder/internal/telemetry"
	"feeder/workflows"
)

// An Observer traces, counts and logs runs and their steps.
//
// Temporal's own tracing interceptor does not fit. It gives a workflow a new span on each replay, so a run that outlives
// a worker loses its parents. It joins all runs of a schedule, and all of a resident workflow, in a trace without end.
// And it copies errors' text, which may quote users' data, into spans.
type Observer struct {
	interceptor.InterceptorBase
	site    string
	tracer  trace.Tracer
	metrics *metrics
	log     *slog.Logger
}

// Observe returns an interceptor for a client, whose workers then have it too. Only the given pipelines are named in metrics.
func Observe(t *telemetry.Telemetry, site string, pipelines []string, log *slog.Logger) (*Observer, error) {
	m, err := newMetrics(t.Meter(), site, pipelines)
	return &Observer{site: site, tracer: t.Tracer(), metrics: m, log: log}, err
}

// SetPipelines replaces the pipelines that are named in metrics.
func (o *Observer) SetPipelines(pipelines []string) { o.metrics.setPipelines(pipelines) }

func (o *Observer) about(pipeline, workflowID, runID string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("feeder.site", o.site), attribute.String("feeder.pipeline", pipeline),
		attribute.String("temporal.workflow_id", workflowID), attribute.String("temporal.run_id", runID),
	}
}

const traceKey = "feeder-trace"

// A traceHeader takes a trace through Temporal, in the header of a workflow or an activity.
type traceHeader struct {
	Context propagation.MapCarrier `json:"context"`
	// Brief is set once a run has continued as new. It is a long one, and its further calls to stores are only summed.
	Brief bool `json:"brief,omitempty"`
}

func newTraceHeader(ctx context.Context, brief bool) traceHeader {
	b := traceHeader{Context: propagation.MapCarrier{}, Brief: brief}
	propagation.TraceContext{}.Inject(ctx, b.Context)
	return b
}

// traceHeaderOf returns an empty one for a header that has none, or one that cannot be read.
func traceHeaderOf(header map[string]*common.Payload) (b traceHeader) {
	if payload := header[traceKey]; payload != nil {
		_ = converter.GetDefaultDataConverter().FromPayload(payload, &b)
	}
	return b
}

func (b traceHeader) pass(header map[string]*common.Payload) {
	if len(b.Context) == 0 {
		return
	}
	if payload, err := converter.GetDefaultDataConverter().ToPayload(b); err == nil {
		header[traceKey] = payload
	}
}

func (b traceHeader) parent(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, b.Context)
}

// InterceptClient passes the caller's trace to the runs that it starts.
func (*Observer) InterceptClient(next interceptor.ClientOutboundInterceptor) interceptor.ClientOutboundInterceptor {
	return &observedClient{interceptor.ClientOutboundInterceptorBase{Next: next}}
}

type observedClient struct {
	interceptor.ClientOutboundInterceptorBase
}

func (c *observedClient) ExecuteWorkflow(ctx context.Context, in *interceptor.ClientExecuteWorkflowInput) (client.WorkflowRun, error) {
	if in.WorkflowType != workflows.StreamType {
		newTraceHeader(ctx, false).pass(interceptor.Header(ctx))
	}
	return c.Next.ExecuteWorkflow(ctx, in)
}
