package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// heartbeatSlack lets a stalled attempt report itself, with its position, before Temporal times it out.
const heartbeatSlack = 2 * time.Second

// start schedules a step under its budget.
func start[In, Out any](ctx workflow.Context, r *run, s step.Step[In, Out], in In) workflow.Future {
	r.step = s.Budget
	budget := r.Pipeline.BudgetFor(s.Budget)
	options := workflow.ActivityOptions{
		Summary:                r.Pipeline.Name + ": " + doing[s.Budget],
		StartToCloseTimeout:    budget.Attempt,
		ScheduleToCloseTimeout: budget.Total,
		HeartbeatTimeout:       s.Silence(budget) + heartbeatSlack,
		// The step counts its own attempts, as only it can tell which of them made progress.
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: budget.Backoff, MaximumInterval: budget.MaxBackoff},
	}
	if s.Is(step.Heavy) {
		options.TaskQueue = LoadQueue(workflow.GetInfo(ctx).TaskQueueName, r.Pipeline.Name)
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), s.Type(r.Pipeline.Kind), step.Call[In]{Run: r.Run, Input: in})
}

// call runs a step to its end.
func call[In, Out any](r *run, s step.Step[In, Out], in In) (Out, error) {
	var out Out
	began := now(r.ctx)
	r.show(doing[s.Budget])
	err := start(r.ctx, r, s, in).Get(r.ctx, &out)
	r.receipt.Steps.Add(receipt.Span{Step: s.Verb(), Start: began, End: now(r.ctx), Failed: err != nil})
	return out, err
}

// explain turns the failure of the latest step into its kind and a sentence for people.
func (r *run) explain(err error) (fault.Kind, string) {
	var cause string
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		if app.NonRetryable() {
			return fault.Kind(app.Type()), app.Message()
		}
		cause = app.Message()
	}
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok && cause == "" {
		cause = "timed out (" + timeout.TimeoutType().String() + ")"
		if last := (receipt.Progress{}); timeout.LastHeartbeatDetails(&last) == nil && last.Doing != "" {
			cause += " after " + last.Doing
		}
	}
	if cause == "" {
		cause = err.Error()
	}
	if r.step == spec.StepWait {
		return fault.NotReady, fmt.Sprintf("waited %s: %s", r.Pipeline.Wait, cause)
	}
	if r.unattended(err) {
		return fault.Stuck, fmt.Sprintf("%s spent its budget waiting for a worker (see: feeder worker): %s", r.step, cause)
	}
	return fault.Stuck, fmt.Sprintf("%s spent its budget: %s", r.step, cause)
}
