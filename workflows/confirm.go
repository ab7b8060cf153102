package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/receipt"
)

// ConfirmType is the workflow type of Confirm.
const ConfirmType = "confirm"

// Confirm sees to a live version whose run ended between its switch and its confirmation, as one that is terminated does.
// If readers do not come to see the version, a publish is switched back, and a rollback stays.
func Confirm(ctx workflow.Context, in ConfirmInput) (receipt.Receipt, error) {
	return execute(ctx, in.Subject, receipt.Confirm, func(r *run) error {
		if !r.Pipeline.Kind.Versioned() {
			return failure(fault.Refused, "a "+string(r.Pipeline.Kind)+" pipeline keeps no versions: its next run confirms what was written")
		}
		left, err := r.takeOverUnconfirmed()
		if err != nil {
			return err
		}
		if left.Version == "" {
			r.receipt.Outcome = receipt.Unchanged
			return nil
		}
		r.about(left.Summary, []string{"workflow " + left.Workflow + " had made version " + left.Version + " live, and did not confirm it"})
		if left.RolledBack {
			return r.confirm(receipt.RolledBack)
		}
		r.abandon = true
		return r.confirm(receipt.Published)
	})
}

// takeOverUnconfirmed takes the lease for a publish, and then looks again: the lease's last holder may have seen to it.
func (r *run) takeOverUnconfirmed() (versions.Unconfirmed, error) {
	left, err := call(r, versions.FindUnconfirmed, step.None{})
	if err != nil || left.Version == "" || left.RolledBack {
		return left, err
	}
	if err := r.takeLease(); err != nil {
		return left, err
	}
	return call(r, versions.FindUnconfirmed, step.None{})
}
