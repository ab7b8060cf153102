package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Approve publishes what is held.
func Approve(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Approve, func(r *run) error {
		if r.Pipeline.Kind == spec.Tags {
			return r.approveHold(in.Version)
		}
		if r.Pipeline.Kind == spec.Rules {
			return r.approveSnapshot(in.Version)
		}
		// Choosing first means that a newer version, held while this waits, is not approved unseen.
		if _, err := r.choose(versions.ChooseHeld, in.Version); err != nil {
			return err
		}
		if err := r.takeLease(); err != nil {
			return err
		}
		return r.publish(true)
	})
}

// Reject drops what is held.
func Reject(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Reject, func(r *run) error {
		if r.Pipeline.Kind == spec.Tags {
			return r.rejectHold(in.Version)
		}
		if r.Pipeline.Kind == spec.Rules {
			return r.rejectSnapshot(in.Version)
		}
		held, err := r.choose(versions.ChooseHeld, in.Version)
		if err != nil {
			return err
		}
		r.receipt.Outcome = receipt.Rejected
		_, err = call(r, versions.Reject, held)
		return err
	})
}

// Rollback returns to an earlier version. It takes no lease, and is never switched back.
func Rollback(ctx workflow.Context, in VersionInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Rollback, func(r *run) error {
		if !r.Pipeline.Kind.Versioned() {
			hint := map[spec.Kind]string{spec.Tags: " with --full"}[r.Pipeline.Kind]
			return failure(fault.Refused, "a "+string(r.Pipeline.Kind)+" pipeline keeps no versions: mend the source, then run it"+hint)
		}
		to, err := r.choose(versions.ChooseEarlier, in.Version)
		if err != nil {
			return err
		}
		if to.State == catalog.Live && !to.Restored {
			return r.confirm(receipt.Unchanged)
		}
		if err := r.warm(); err != nil {
			return err
		}
		if _, err := call(r, versions.RollBack, to); err != nil {
			return err
		}
		r.receipt.Times.Loaded = now(ctx)
		return r.confirm(receipt.RolledBack)
	})
}

func (r *run) choose(s step.Step[string, versions.Chosen], version string) (versions.Chosen, error) {
	chosen, err := call(r, s, version)
	r.about(chosen.Summary, nil)
	return chosen, err
}
