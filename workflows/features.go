package workflows

import (
	"errors"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities/stream"
	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Features publishes a pipeline's newest input as a new version, and then applies its events.
func Features(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return executeVersions(ctx, in, spec.Features, func(r versionRun, opts versions.FetchOptions) error {
		baseline := publishFeatures(r, opts)
		return thenEvents(r.run, baseline, in.Replay)
	})
}

func publishFeatures(r versionRun, opts versions.FetchOptions) error {
	if err := r.takeLease(); err != nil {
		return err
	}
	fetched, err := r.fetch(opts)
	if err != nil {
		return err
	}
	if fetched.State != catalog.Loading {
		return r.reuse(fetched)
	}
	if err := r.load(fetched); err != nil {
		return r.keepOrDiscard(err)
	}
	if err := r.validate(opts); err != nil {
		return r.keepOrDiscard(err)
	}
	return r.switchTo(false)
}

// Realtime applies a features pipeline's ready real-time partitions. It has a lease of its own, so it never waits for a baseline.
func Realtime(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Realtime, func(r *run) error {
		if !r.Pipeline.Realtime.IsSet() {
			return r.refuse(fault.Config, "this pipeline has no realtime section")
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
func thenEvents(r *run, baseline error, replay bool) error {
	settings, held := r.Pipeline.Realtime, len(r.receipt.Findings.Failed()) > 0
	failed := baseline != nil && !held
	leftToConsumers := settings.Topic.Name != "" && !replay
	if failed || !settings.IsSet() || leftToConsumers {
		return baseline
	}
	ctx := workflow.WithChildOptions(r.ctx, workflow.ChildWorkflowOptions{
		WorkflowID: r.receipt.Workflow + "/realtime/" + r.ID, StaticSummary: r.Pipeline.Name + ": realtime", WaitForCancellation: true,
	})
	var child receipt.Receipt
	in := RunInput{Subject: Subject{Pipeline: r.Pipeline.Name, Spec: &r.Pipeline}, Replay: replay}
	err := workflow.ExecuteChildWorkflow(ctx, RealtimeType, in).Get(ctx, &child)
	r.receipt.Events = child.Events
	if err == nil || held {
		return baseline
	}
	stopped := r.explain(spec.StepRealtime, err)
	if ended, ok := errors.AsType[*temporal.ApplicationError](err); ok && ended.Details(&child) == nil {
		stopped.kind, stopped.message = child.ErrorKind, child.Error+"; the baseline itself is live"
	}
	stopped.alerted = true
	return stopped
}
