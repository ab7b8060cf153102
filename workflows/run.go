package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/activities/step"
	"feeder/activities/versions"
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
	// step is the latest that was started.
	step spec.Step
	// abandon says that the receipt's version is this run's to clean up if it fails.
	abandon bool
	// noWorker says that the run has failed for want of one.
	noWorker bool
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
	r.ctx, _ = workflow.NewDisconnectedContext(ctx)
	// What is live stays so, even if the events that came after it have failed.
	if outcome := r.receipt.Outcome; (outcome == receipt.Published || outcome == receipt.Repaired) && !r.Realtime {
		r.startFollowers()
	}
	if err != nil {
		r.fail(err)
	}
	r.receipt.Times.End = now(ctx)
	// A receipt that says nothing would hide the last run's.
	idle := action == receipt.Confirm && r.receipt.Outcome == receipt.Unchanged && r.Leased.Turn == 0
	if prepared := r.Pipeline.Kind != ""; prepared && action != receipt.DryRun && !idle {
		r.cleanUp()
	}
	r.label(r.receipt.Outcome)
	r.show(string(r.receipt.Outcome))
	return r.result()
}

// cleanUp undoes what a failed run left, deletes what is retired, and files the receipt.
// A failure here is a warning: the next run sweeps up, and the lease expires.
func (r *run) cleanUp() {
	failed := r.receipt.Outcome == receipt.Failed || r.receipt.Outcome == receipt.Cancelled
	// An operator's request that was refused has changed nothing, and the operator has been told.
	refused := (r.receipt.Action == receipt.Approve || r.receipt.Action.Undoes()) && (r.step == spec.StepPrepare || r.step == spec.StepLease || r.receipt.ErrorKind == fault.Refused)
	alert := r.receipt.Error != "" && r.receipt.Outcome != receipt.Held && r.receipt.Outcome != receipt.Cancelled && r.receipt.ErrorKind != fault.Superseded && !refused
	if r.step == spec.StepRealtime && !r.Realtime {
		alert = false // the run of the events has raised its own
	}
	if r.Pipeline.Kind.Versioned() {
		r.cleanUpVersions(failed)
	}
	r.receipt.Times.End = now(r.ctx)
	// Not a call, which would add to a receipt that is already filed.
	ending := step.Ending{Receipt: r.receipt, Alert: alert, NoWorker: r.noWorker}
	r.warn(start(r.ctx, r, activities.Finish, ending).Get(r.ctx, nil))
}

func (r *run) cleanUpVersions(failed bool) {
	resumable := []spec.Step{spec.StepSift, spec.StepLoad, spec.StepIndex, spec.StepValidate}
	keepPlace := r.receipt.ErrorKind == fault.Stuck && slices.Contains(resumable, r.step) && r.Pipeline.Source.Can().Resume
	switched := r.step == spec.StepPublish || r.step == spec.StepConfirm
	switch {
	case failed && keepPlace && r.step == spec.StepLoad && r.Pipeline.Kind == spec.Lists: // they are ranked from the top each time
	case failed && keepPlace:
		r.receipt.Error += "; the next run resumes from here"
	case failed && r.abandon:
		after, err := call(r, versions.Discard, r.receipt.Version)
		r.warn(err)
		keepPlace = err != nil // the store is out of reach, and sweeping would only put off the alert
		if switched && !after.Untouched {
			r.receipt.Error += "; " + liveAfter(after, r.receipt.Version, err)
		}
	case failed && r.receipt.Action == receipt.Rollback && !r.receipt.Times.Loaded.IsZero():
		r.receipt.Error += "; the rollback itself is done and stays"
	}
	if r.receipt.Version != "" && !keepPlace {
		_, err := call(r, versions.Retire, step.None{})
		r.warn(err)
	}
}

func liveAfter(after versions.Discarded, version string, err error) string {
	switch {
	case err != nil || after.Live == version:
		return "version " + version + " could not be switched back and may be live"
	case after.Live == "":
		return "version " + version + " was dropped, and nothing is live"
	}
	return "version " + version + " was dropped, and " + after.Live + " is live"
}

func (r *run) warn(err error) {
	if err != nil {
		_, message := r.explain(err)
		r.receipt.Warnings = append(r.receipt.Warnings, message)
	}
}

func (r *run) fail(err error) {
	r.receipt.Step = string(r.step)
	r.receipt.ErrorKind, r.receipt.Error = r.explain(err)
	r.noWorker = r.unattended(err)
	switch {
	case temporal.IsCanceledError(err):
		r.receipt.Outcome, r.receipt.ErrorKind, r.receipt.Error = receipt.Cancelled, "", "cancelled during "+string(r.step)
	case r.receipt.ErrorKind == fault.Held:
		r.receipt.Outcome, r.receipt.Step = receipt.Held, string(spec.StepValidate)
	case r.receipt.ErrorKind == fault.Differs:
		r.receipt.Outcome = receipt.Differs
	default:
		r.receipt.Outcome = receipt.Failed
	}
}

// result ends the workflow. A failure carries the receipt as its details.
func (r *run) result() (receipt.Receipt, error) {
	switch r.receipt.Outcome {
	case receipt.Cancelled:
		return r.receipt, temporal.NewCanceledError(r.receipt)
	case receipt.Failed, receipt.Held, receipt.Differs:
		return r.receipt, temporal.NewNonRetryableApplicationError(r.receipt.Pipeline+": "+r.receipt.Error, string(r.receipt.ErrorKind), nil, r.receipt)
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
		return failure(fault.Held, "held: "+failed.String())
	}
	return nil
}

func failure(kind fault.Kind, message string) error {
	return temporal.NewNonRetryableApplicationError(message, string(kind), nil)
}

// mustBe refuses a workflow type that does not fit the pipeline, as can be chosen in the Temporal UI.
func (r *run) mustBe(kind spec.Kind) error {
	if r.Pipeline.Kind != kind {
		return failure(fault.Config, "this is a "+string(r.Pipeline.Kind)+" pipeline, and that is for "+string(kind)+" pipelines")
	}
	return nil
}

// waitForInput comes before the lease, so that a run which waits for hours blocks no other.
// Change folders are not waited for: those that are ready must not wait behind one that is late.
func (r *run) waitForInput(due time.Time) error {
	if source := r.Pipeline.Source; due.IsZero() || !source.Can().Wait || source.Incremental {
		return nil
	}
	_, err := call(r, activities.Wait, due)
	return err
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
