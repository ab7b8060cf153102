package workers

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"feeder/internal/run/receipt"
	"feeder/internal/telemetry"
	"feeder/workflows"
)

// InterceptWorkflow leaves out the resident workflow, which never ends. Its steps then have no trace, and each pull has its own.
func (o *Observer) InterceptWorkflow(
	ctx workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	if workflow.GetInfo(ctx).WorkflowType.Name == workflows.StreamType {
		return &interceptor.WorkflowInboundInterceptorBase{Next: next}
	}
	return &observedRun{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, observer: o}
}

type observedRun struct {
	interceptor.WorkflowInboundInterceptorBase
	observer *Observer
	trace    traceHeader
}

func (r *observedRun) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return r.Next.Init(&relay{interceptor.WorkflowOutboundInterceptorBase{Next: next}, &r.trace})
}

// ExecuteWorkflow starts the same span on every worker that replays the run, and only the one that ends the run sends it.
// So nothing here is deferred: that would also run when a worker merely forgets the workflow.
func (r *observedRun) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	o, info := r.observer, workflow.GetInfo(ctx)
	var subject workflows.Subject
	for _, arg := range in.Args {
		if input, ok := arg.(interface{ About() workflows.Subject }); ok {
			subject = input.About()
		}
	}
	id, given := info.WorkflowExecution, traceHeaderOf(interceptor.WorkflowHeader(ctx))
	traced, span := o.tracer.Start(telemetry.Seeded(given.parent(context.Background()), id.RunID), "workflow "+info.WorkflowType.Name,
		trace.WithTimestamp(info.WorkflowStartTime), trace.WithAttributes(o.about(subject.Pipeline, id.ID, id.RunID)...))
	r.trace = newTraceHeader(traced, subject.Continued != nil)
	log := o.log.With("pipeline", subject.Pipeline, "workflow_id", id.ID, "run_id", id.RunID)
	if !workflow.IsReplaying(ctx) && subject.Continued == nil {
		log.InfoContext(traced, "run started", "type", info.WorkflowType.Name)
	}

	result, err := r.Next.ExecuteWorkflow(ctx, in)
	if workflow.IsReplaying(ctx) {
		return result, err
	}
	if end, ok := result.(receipt.Receipt); ok && !workflow.IsContinueAsNewError(err) {
		o.ended(traced, log, end)
	}
	span.End()
	return result, err
}

func (o *Observer) ended(ctx context.Context, log *slog.Logger, r receipt.Receipt) {
	o.metrics.ran(ctx, r)
	Describe(trace.SpanFromContext(ctx), r)

	level, took := slog.LevelInfo, r.Times.End.Sub(r.Times.Start).Round(time.Millisecond)
	facts := []any{"action", r.Action, "outcome", r.Outcome, "seconds", took.Seconds(), "rows", r.Counts.Read}
	if r.Version != "" {
		facts = append(facts, "version", r.Version)
	}
	if len(r.Warnings) > 0 {
		level, facts = slog.LevelWarn, append(facts, "warnings", r.Warnings)
	}
	if r.Error != "" {
		level, facts = slog.LevelWarn, append(facts, "step", r.Step, "error", r.Error)
	}
	if r.Outcome == receipt.Failed {
		level = slog.LevelError
	}
	log.Log(ctx, level, "run ended", facts...)
}

// Describe puts on a span how a run has ended.
func Describe(span trace.Span, r receipt.Receipt) {
	span.SetAttributes(
		attribute.String("feeder.action", string(r.Action)), attribute.String("feeder.outcome", string(r.Outcome)),
		attribute.String("feeder.version", r.Version), attribute.Int64("feeder.rows.read", r.Counts.Read),
		attribute.Int64("feeder.rows.written", r.Counts.Written), attribute.Int64("feeder.rows.dead_lettered", r.Counts.DeadLettered),
	)
	if r.Error != "" {
		span.SetAttributes(attribute.String("feeder.step", r.Step))
		telemetry.Fail(span, cmp.Or(string(r.ErrorKind), string(r.Outcome)))
	}
}

// relay hands a run's trace to all that the run starts.
type relay struct {
	interceptor.WorkflowOutboundInterceptorBase
	trace *traceHeader
}

func (r *relay) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	r.trace.pass(interceptor.WorkflowHeader(ctx))
	return r.Next.ExecuteActivity(ctx, activityType, args...)
}

func (r *relay) ExecuteChildWorkflow(ctx workflow.Context, workflowType string, args ...any) workflow.ChildWorkflowFuture {
	r.trace.pass(interceptor.WorkflowHeader(ctx))
	return r.Next.ExecuteChildWorkflow(ctx, workflowType, args...)
}

func (r *relay) NewContinueAsNewError(ctx workflow.Context, definition any, args ...any) error {
	r.trace.pass(interceptor.WorkflowHeader(ctx))
	return r.Next.NewContinueAsNewError(ctx, definition, args...)
}
