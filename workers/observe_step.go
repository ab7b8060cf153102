package workers

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/telemetry"
)

// InterceptActivity observes each attempt at a step.
func (o *Observer) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &observedStep{interceptor.ActivityInboundInterceptorBase{Next: next}, o}
}

type observedStep struct {
	interceptor.ActivityInboundInterceptorBase
	observer *Observer
}

// ExecuteActivity sees one attempt. It has a span only within a run's trace.
func (s *observedStep) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	o, info, began := s.observer, activity.GetInfo(ctx), time.Now()
	id, name, pipeline := info.WorkflowExecution, info.ActivityType.Name, ""
	if call, ok := in.Args[0].(interface{ PipelineName() string }); ok {
		pipeline = call.PipelineName()
	}
	if info.Attempt == 1 && !info.IsLocalActivity {
		o.metrics.queued(ctx, name, info.StartedTime.Sub(info.ScheduledTime))
	}
	given := traceHeaderOf(interceptor.Header(ctx))
	ctx = given.parent(ctx)
	span := trace.SpanFromContext(ctx)
	if span.SpanContext().IsValid() {
		ctx, span = o.tracer.Start(ctx, "activity "+name,
			trace.WithAttributes(append(o.about(pipeline, id.ID, id.RunID), attribute.Int("temporal.attempt", int(info.Attempt)))...))
	}
	spans, isWait := int64(telemetry.CallSpans), name == activities.Wait.Name
	if given.Brief || isWait {
		spans = 0
	}
	ctx, total := telemetry.TraceCalls(ctx, spans)

	log := o.log.With("pipeline", pipeline, "workflow_id", id.ID, "run_id", id.RunID, "step", name, "attempt", info.Attempt)
	log.DebugContext(ctx, "attempt started")
	result, err := s.Next.ExecuteActivity(ctx, in)
	total()
	o.metrics.attempted(ctx, pipeline, name, time.Since(began))
	// An attempt that was cancelled has another type of error.
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	if !failed {
		span.End()
		return result, err
	}
	switch {
	case failure.Type() == step.Busy:
		log.DebugContext(ctx, "waiting for a slot")
		span.End()
	case !isWait || failure.NonRetryable():
		o.metrics.failed(ctx, pipeline, name, failure.Type())
		log.WarnContext(ctx, "attempt failed", "kind", failure.Type(), "error", failure.Message())
		telemetry.Fail(span, failure.Type())
		span.End()
	case info.Attempt == 1:
		// A run waits for its input by failing this step, for hours if need be. The further attempts leave no span and no line.
		log.InfoContext(ctx, "waiting for input", "reason", failure.Message())
		span.End()
	}
	return result, err
}
