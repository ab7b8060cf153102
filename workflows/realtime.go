package workflows

import (
	"errors"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/stream"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Realtime applies a features pipeline's ready real-time partitions. It has a lease of its own, so it never waits for a baseline.
func Realtime(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Realtime, func(r *run) error {
		if !r.Pipeline.Realtime.IsSet() {
			return failure(fault.Config, "this pipeline has no realtime section")
		}
		if err := r.takeLease(); err != nil {
			return err
		}
		events, err := call(r, stream.ApplyEvents, in.Replay)
		if err != nil {
			return err
		}
		r.receipt.Events, r.receipt.Counts, r.receipt.Outcome = &events, events.Counts, receipt.Unchanged
		r.receipt.Times.Written = now(ctx)
		if events.Counts.Written > 0 {
			r.receipt.Outcome = receipt.Published
		}
		return nil
	})
}

// thenEvents follows a baseline's run, which ended in baseline, with its pipeline's partitions or dead letters.
// A baseline that is held changes nothing for events, so they are applied then too.
func (r *run) thenEvents(baseline error, replay bool) error {
	settings, held := r.Pipeline.Realtime, len(r.receipt.Findings.Failed()) > 0
	if baseline != nil && !held || !settings.IsSet() || settings.Topic.Name != "" && !replay {
		return baseline
	}
	ctx := workflow.WithChildOptions(r.ctx, workflow.ChildWorkflowOptions{
		WorkflowID: r.receipt.Workflow + "/realtime/" + r.ID, StaticSummary: r.Pipeline.Name + ": realtime", WaitForCancellation: true,
	})
	var child receipt.Receipt
	err := workflow.ExecuteChildWorkflow(ctx, RealtimeType, RunInput{Subject: Subject{Pipeline: r.Pipeline.Name, Spec: &r.Pipeline}, Replay: replay}).Get(ctx, &child)
	r.receipt.Events = child.Events
	if err == nil || held {
		return baseline
	}
	r.step, r.abandon = spec.StepRealtime, false
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Details(&child) == nil {
		return failure(child.ErrorKind, child.Error+"; the baseline itself is live")
	}
	return err
}
