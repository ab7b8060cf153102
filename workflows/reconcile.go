package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/activities/tagsync"
	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/checks"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Reconcile compares a pipeline's whole source with its target. It fails if they differ, unless it repairs that.
func Reconcile(ctx workflow.Context, in ReconcileInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Reconcile, func(r *run) error {
		if r.Pipeline.Kind == spec.Rules {
			return r.reconcileRules(in.Repair)
		}
		if r.Pipeline.Kind == spec.Tags {
			if err := r.takeLease(); err != nil {
				return err
			}
			return r.reconcileTags(tagsync.Reconciling{Repair: in.Repair})
		}
		compared, err := call(r, versions.Compare, step.None{})
		if err != nil {
			return err
		}
		if err := r.compared(compared, false); err == nil || !in.Repair {
			return err
		}
		// A live version is never edited, so a repair is a new one, with all its checks.
		if err := r.publishInput(versions.FetchOptions{Republish: true}); err != nil {
			return err
		}
		r.receipt.Outcome = receipt.Repaired
		return nil
	})
}

func (r *run) reconcileTags(req tagsync.Reconciling) error {
	reconciled, err := call(r, tagsync.Reconcile, req)
	if err != nil {
		return err
	}
	return r.compared(reconciled, req.Repair)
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
		return failure(fault.Differs, "the target differs from the source: "+found.String()+" (see: feeder reconcile "+r.Pipeline.Name+" --repair)")
	}
	return r.holdFor(result.Findings)
}
