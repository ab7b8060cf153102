package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A run is the state of one workflow execution.
type run struct {
	step.Run
	ctx     workflow.Context
	receipt receipt.Receipt
	// searchable is nil until it is known whether Temporal has the search attributes.
	searchable *bool
}

// execute records the pipeline, runs its steps, and ends the run in good order however they went.
func execute(ctx workflow.Context, subject Subject, action receipt.Action, steps func(*run) error) (receipt.Receipt, error) {
	execution := workflow.GetInfo(ctx).WorkflowExecution
	r := &run{ctx: ctx, receipt: receipt.Receipt{
		Pipeline: subject.Pipeline, Action: action, Workflow: execution.ID, Run: execution.RunID,
		Operator: operatorOf(ctx), Times: receipt.Times{Start: now(ctx)},
	}}
	r.ID, r.Pipeline.Name = workflow.GetInfo(ctx).OriginalRunID, subject.Pipeline
	r.Action, r.Realtime = action, action == receipt.Realtime

	var err error
	if subject.Continued != nil {
		r.Run, r.receipt = subject.Continued.Run, subject.Continued.Receipt
		r.receipt.Run = execution.RunID
	} else {
		err = r.prepare(subject)
	}
	r.label(running)
	if err == nil {
		err = steps(r)
	}
	if workflow.IsContinueAsNewError(err) {
		return r.receipt, err
	}
	r.end(err)
	return r.result()
}

// end starts the followers and cleans up, even if the run was cancelled.
func (r *run) end(err error) {
	r.ignoreCancellation()
	// What is live stays so, even if the events that came after it have failed.
	if outcome := r.receipt.Outcome; (outcome == receipt.Published || outcome == receipt.Repaired) && !r.Realtime {
		r.startFollowers()
	}
	var failed *runError
	if err != nil {
		failed = asRunError(err)
		r.receipt.Outcome, r.receipt.Step = failed.outcome(), string(failed.step)
		r.receipt.ErrorKind, r.receipt.Error = failed.kind, failed.message
	}
	r.receipt.Times.End = now(r.ctx)
	// A receipt that says nothing would hide the last run's.
	idle := r.receipt.Action == receipt.Confirm && r.receipt.Outcome == receipt.Unchanged && r.Leased.Turn == 0
	if prepared := r.Pipeline.Kind != ""; prepared && r.receipt.Action != receipt.DryRun && !idle {
		r.cleanUp(failed)
	}
	r.label(r.receipt.Outcome)
	r.show(string(r.receipt.Outcome))
}

// ignoreCancellation lets the steps from here on run although the workflow is cancelled.
func (r *run) ignoreCancellation() { r.ctx, _ = workflow.NewDisconnectedContext(r.ctx) }

// cleanUp deletes what is retired, and files the receipt. Failed is nil if the run has succeeded.
// A failure here is a warning: the next run sweeps up, and the lease expires.
func (r *run) cleanUp(failed *runError) {
	if failed == nil || !failed.leaveStore {
		r.warn(r.engine().retire())
	}
	r.receipt.Times.End = now(r.ctx)
	ending := step.Ending{Receipt: r.receipt}
	if failed != nil {
		ending.Alert, ending.NoWorker = failed.alerts(r.receipt.Action), failed.noWorker
	}
	// Not a call, which would add to a receipt that is already filed.
	if err := start(r.ctx, r, activities.Finish, ending).Get(r.ctx, nil); err != nil {
		r.warn(r.explain(spec.StepFinish, err))
	}
}

func (r *run) warn(err error) {
	if err != nil {
		r.receipt.Warnings = append(r.receipt.Warnings, err.Error())
	}
}

// result ends the workflow. A failure carries the receipt as its details.
func (r *run) result() (receipt.Receipt, error) {
	switch r.receipt.Outcome {
	case receipt.Cancelled:
		return r.receipt, temporal.NewCanceledError(r.receipt)
	case receipt.Failed, receipt.Held, receipt.Differs:
		return r.receipt, failure(r.receipt.ErrorKind, r.receipt.Pipeline+": "+r.receipt.Error, r.receipt)
	default:
		return r.receipt, nil
	}
}

func (r *run) about(v step.Summary, warnings []string) {
	r.receipt.Version, r.receipt.Input, r.receipt.Covers = v.Version, v.Input, v.Covers
	r.receipt.Times.UpstreamReady, r.receipt.Warnings = v.ReadyAt, slices.Compact(append(r.receipt.Warnings, warnings...))
}

// holdFor notes the findings, and ends the run as held if any of them failed.
func (r *run) holdFor(findings checks.Findings) error {
	r.receipt.Findings = findings
	if failed := findings.Failed(); len(failed) > 0 {
		return &runError{step: spec.StepValidate, kind: fault.Held, message: "held: " + failed.String()}
	}
	return nil
}

// waitForInput comes before the lease, so that a run which waits for hours blocks no other.
// Change folders are not waited for: those that are ready must not wait behind one that is late.
func (r *run) waitForInput(due time.Time) error {
	if source := r.Pipeline.Source; due.IsZero() || !source.Can().Wait || source.Incremental {
		return nil
	}
	return do(r, activities.Wait, due)
}

func (r *run) takeLease() (err error) {
	if r.Leased, err = call(r, activities.Lease, step.None{}); err == nil {
		r.receipt.Times.Began = now(r.ctx)
	}
	return err
}

// scheduledTime returns the time that a schedule started the run for, or zero for a run started by hand.
func scheduledTime(ctx workflow.Context) time.Time {
	due, _ := workflow.GetTypedSearchAttributes(ctx).GetTime(temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime"))
	return due
}

func now(ctx workflow.Context) time.Time { return workflow.Now(ctx).UTC() }

func dryRun[In any](r *run, s step.Step[In, step.DryRun], opts In) error {
	found, err := call(r, s, opts)
	if err != nil {
		return err
	}
	r.about(found.Summary, found.Warnings)
	r.receipt.Outcome = receipt.Passed
	return r.checked(found.Validated)
}

func (r *run) checked(v step.Validated) error {
	r.receipt.Covers, r.receipt.Counts = v.Covers, v.Counts
	return r.holdFor(v.Findings)
}

func (r *run) compared(result step.Reconciled, repaired bool) error {
	found := &result.Differences
	r.about(result.Summary, result.Warnings)
	r.receipt.Counts, r.receipt.Differences, r.receipt.Outcome = result.Counts, found, receipt.Matches
	if n := result.Counts.DeadLettered; n > 0 {
		r.receipt.Warnings = append(r.receipt.Warnings, checks.Rows(n)+" could not be compared (see: feeder dlq list "+r.Pipeline.Name+")")
	}
	switch {
	case repaired && found.Total() > 0:
		r.receipt.Outcome = receipt.Repaired
	case found.Total() > found.Pending:
		message := fmt.Sprintf("the target differs from the source: %s (see: feeder reconcile %s --repair)", found, r.Pipeline.Name)
		return &runError{step: spec.StepReconcile, kind: fault.Differs, message: message}
	}
	return r.holdFor(result.Findings)
}

// startFollowers starts the pipelines that come after this one. Each is a run of its own, which this one does not wait for.
func (r *run) startFollowers() {
	site := siteOf(workflow.GetInfo(r.ctx).TaskQueueName)
	for _, follower := range r.Pipeline.Followers {
		id := site + "/" + follower.Name + "/after/" + r.ID
		ctx := workflow.WithChildOptions(r.ctx, workflow.ChildWorkflowOptions{
			WorkflowID: id, TaskQueue: TaskQueue(site), StaticSummary: follower.Name + ": after " + r.Pipeline.Name,
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		})
		in := RunInput{Subject: Subject{Pipeline: follower.Name, Given: follower.Given}}
		child := workflow.ExecuteChildWorkflow(ctx, string(follower.Kind), in)
		if err := child.GetChildWorkflowExecution().Get(ctx, nil); err != nil {
			r.receipt.Warnings = append(r.receipt.Warnings, follower.Name+" was not started: "+err.Error())
		} else {
			r.receipt.Followers = append(r.receipt.Followers, receipt.Started{Pipeline: follower.Name, Workflow: id})
		}
	}
}
