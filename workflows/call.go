package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/internal/run/receipt"
)

// heartbeatSlack lets a stalled attempt report itself, with its position, before Temporal times it out.
const heartbeatSlack = 2 * time.Second

// start schedules a step under its budget.
func start[In, Out any](ctx workflow.Context, r *run, s step.Step[In, Out], in In) workflow.Future {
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
	ctx = workflow.WithActivityOptions(ctx, options)
	return workflow.ExecuteActivity(ctx, s.Type(r.Pipeline.Kind), step.Call[In]{Run: r.Run, Input: in})
}

// call runs a step to its end. Its error is a *runError.
func call[In, Out any](r *run, s step.Step[In, Out], in In) (Out, error) {
	var out Out
	began := now(r.ctx)
	r.show(doing[s.Budget])
	err := start(r.ctx, r, s, in).Get(r.ctx, &out)
	r.receipt.Steps.Add(receipt.Span{Step: s.Verb(), Start: began, End: now(r.ctx), Failed: err != nil})
	if err != nil {
		return out, r.explain(s.Budget, err)
	}
	return out, nil
}

// do is call for a step with no result.
func do[In any](r *run, s step.Step[In, step.None], in In) error {
	_, err := call(r, s, in)
	return err
}
