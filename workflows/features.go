package workflows

import (
	"go.temporal.io/sdk/workflow"

	"feeder/activities"
	"feeder/internal/catalog"
	"feeder/internal/receipt"
)

// Features publishes a pipeline's newest input as a new version.
func Features(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	opts := activities.FetchOptions{Due: scheduledTime(ctx), Republish: in.Republish, AllowOlder: in.AllowOlder}
	if in.DryRun {
		return execute(ctx, in.Subject, receipt.DryRun, func(r *run) error { return r.rehearse(opts) })
	}
	return execute(ctx, in.Subject, receipt.Run, func(r *run) error {
		if err := r.waitForInput(opts.Due); err != nil {
			return err
		}
		if err := r.takeLease(); err != nil {
			return err
		}
		fetched, err := call(r, activities.Fetch, opts)
		if err != nil {
			return err
		}
		r.about(fetched.Summary, fetched.Warnings)
		switch fetched.State {
		case catalog.Live:
			return r.confirm(receipt.Unchanged)
		case catalog.Held:
			return r.holdFor(fetched.Failed)
		default:
		}

		r.abandon = true
		if err := r.load(fetched.Tasks); err != nil {
			return err
		}
		validated, err := call(r, activities.Validate, activities.Validation{Version: fetched.Version, AllowOlder: in.AllowOlder})
		if err != nil {
			return err
		}
		if err := r.checked(validated); err != nil {
			return err
		}
		return r.publish(false)
	})
}

// load runs the tasks side by side, on whichever workers take them, and stops at the first failure.
func (r *run) load(tasks []activities.LoadTask) error {
	ctx, cancel := workflow.WithCancel(r.ctx)
	defer cancel()
	selector := workflow.NewSelector(ctx)
	var failure error
	for _, task := range tasks {
		selector.AddFuture(start(ctx, r, activities.Load, task), func(f workflow.Future) {
			var loaded activities.Loaded
			failure = f.Get(ctx, &loaded)
			r.receipt.Resumed += loaded.Resumed
		})
	}
	for range tasks {
		if selector.Select(ctx); failure != nil {
			return failure
		}
	}
	r.receipt.Times.Written = now(ctx)
	return nil
}

// publish switches to the run's version. If readers do not come to see it, it is switched back.
func (r *run) publish(approved bool) error {
	r.abandon = true
	commit := catalog.Commit{Version: r.receipt.Version, Turn: r.Leased.Turn, Approved: approved}
	if _, err := call(r, activities.Publish, commit); err != nil {
		return err
	}
	r.receipt.Times.Loaded = now(r.ctx)
	return r.confirm(receipt.Published)
}

func (r *run) confirm(outcome receipt.Outcome) error {
	if _, err := call(r, activities.Confirm, r.receipt.Version); err != nil {
		return err
	}
	r.receipt.Outcome, r.receipt.Times.Confirmed = outcome, now(r.ctx)
	return nil
}

func (r *run) rehearse(opts activities.FetchOptions) error {
	rehearsed, err := call(r, activities.Rehearse, opts)
	if err != nil {
		return err
	}
	r.about(rehearsed.Summary, rehearsed.Warnings)
	r.receipt.Outcome = receipt.Passed
	return r.checked(rehearsed.Validated)
}

func (r *run) checked(v activities.Validated) error {
	r.receipt.Covers, r.receipt.Counts = v.Covers, v.Counts
	return r.holdFor(v.Findings)
}
