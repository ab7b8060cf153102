package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/internal/fault"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// An engine does what an operator asks of a pipeline, as its kind requires. An empty id means what is held, or the previous version.
type engine interface {
	approve(id string) error
	reject(id string) error
	rollBack(id string) error
	confirmLeftover() error
	reconcile(repair bool) error
	// retire deletes what is no longer needed, at the end of a run.
	retire() error
}

// engine is the one place where a workflow goes by the pipeline's kind.
func (r *run) engine() engine {
	switch r.Pipeline.Kind {
	case spec.Tags:
		return newTagsRun(r)
	case spec.Rules:
		return newRulesRun(r)
	case spec.Vectors:
		return versionEngine{versionRun{r}, publishVectors, warm}
	case spec.Lists:
		return versionEngine{versionRun{r}, publishLists, needsNoWarming}
	default:
		return versionEngine{versionRun{r}, publishFeatures, needsNoWarming}
	}
}

// Approve publishes what is held.
func Approve(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Approve, func(r *run) error { return r.engine().approve(in.Version) })
}

// Reject drops what is held.
func Reject(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Reject, func(r *run) error { return r.engine().reject(in.Version) })
}

// Rollback returns to an earlier version. It takes no lease, and is never switched back.
func Rollback(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Rollback, func(r *run) error { return r.engine().rollBack(in.Version) })
}

// Confirm sees to a live version whose run ended between its switch and its confirmation, as one that is terminated does.
// If readers do not come to see the version, a publish is switched back, and a rollback stays.
func Confirm(ctx workflow.Context, in ConfirmInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Confirm, func(r *run) error { return r.engine().confirmLeftover() })
}

// Reconcile compares a pipeline's whole source with its target. It fails if they differ, unless it repairs that.
func Reconcile(ctx workflow.Context, in ReconcileInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Reconcile, func(r *run) error { return r.engine().reconcile(in.Repair) })
}

// unversioned is the part of an engine that tags and rules share, as they change their target in place.
type unversioned struct {
	*run
	// rerun says how to bring the target into line with a mended source.
	rerun string
}

func (r unversioned) rollBack(string) error {
	return r.refuse(fault.Refused, "a %s pipeline keeps no versions: mend the source, then %s", r.Pipeline.Kind, r.rerun)
}

func (r unversioned) confirmLeftover() error {
	return r.refuse(fault.Refused, "a %s pipeline keeps no versions: its next run confirms what was written", r.Pipeline.Kind)
}

func (unversioned) retire() error { return nil }
