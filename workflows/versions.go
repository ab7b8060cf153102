package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Features publishes a pipeline's newest input as a new version.
func Features(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return publishWhole(ctx, in, spec.Features)
}

// Lists ranks a pipeline's newest input, and publishes all its lists as a new version.
func Lists(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	return publishWhole(ctx, in, spec.Lists)
}

func publishWhole(ctx workflow.Context, in RunInput, kind spec.Kind) (receipt.Receipt, error) {
	opts := versions.FetchOptions{Due: scheduledTime(ctx), Republish: in.Republish || in.Full || in.Rebuild, AllowOlder: in.AllowOlder, Partition: in.Partition}
	return execute(ctx, in.Subject, in.action(), func(r *run) error {
		if err := r.mustBe(kind); err != nil {
			return err
		}
		if !in.From.IsZero() {
			return failure(fault.Config, "a "+string(kind)+" pipeline has no cursor to reach back from: every run loads everything")
		}
		if err := r.mustHave(in.Partition); err != nil {
			return err
		}
		if in.DryRun {
			return rehearse(r, versions.DryRun, opts)
		}
		if err := r.waitForInput(opts.Due); err != nil {
			return err
		}
		return r.thenEvents(r.publishInput(opts), in.Replay)
	})
}

func (r *run) publishInput(opts versions.FetchOptions) error {
	if err := r.takeLease(); err != nil {
		return err
	}
	fetched, err := r.fetch(opts)
	if err != nil {
		return err
	}
	r.about(fetched.Summary, fetched.Warnings)
	switch fetched.State {
	case catalog.Live:
		r.abandon = fetched.Unconfirmed
		return r.confirm(receipt.Unchanged)
	case catalog.Held:
		return r.holdFor(fetched.Failed)
	default:
	}

	r.abandon = true
	fill := r.load
	if r.Pipeline.Kind == spec.Vectors {
		fill = r.buildCollection
	}
	if err := fill(fetched); err != nil {
		return err
	}
	validated, err := call(r, versions.Validate, versions.Validation{Version: fetched.Version, AllowOlder: opts.AllowOlder})
	if err != nil {
		return err
	}
	if err := r.checked(validated); err != nil {
		return err
	}
	return r.publish(false)
}

func (r *run) fetch(opts versions.FetchOptions) (versions.Fetched, error) {
	if !r.Pipeline.LoadsInFetch() || workflow.GetVersion(r.ctx, "fetch-and-load", workflow.DefaultVersion, 1) != 1 {
		return call(r, versions.Fetch, opts)
	}
	fetched, err := call(r, versions.FetchAndLoad, opts)
	r.abandon = err != nil
	return fetched, err
}

// load runs the tasks side by side, on whichever workers take them, and stops at the first failure.
func (r *run) load(fetched versions.Fetched) error {
	if fetched.Filled() {
		r.receipt.Times.Writing, r.receipt.Times.Written = fetched.Writing, fetched.Written
		return nil
	}
	tasks := fetched.Tasks
	ctx, cancel := workflow.WithCancel(r.ctx)
	defer cancel()
	r.receipt.Times.Writing = now(ctx)
	selector := workflow.NewSelector(ctx)
	var failed error
	for _, task := range tasks {
		selector.AddFuture(start(ctx, r, versions.Load, task), func(f workflow.Future) {
			var loaded versions.Loaded
			failed = f.Get(ctx, &loaded)
			r.receipt.Resumed += loaded.Resumed
		})
	}
	for done := 0; done < len(tasks) && failed == nil; done++ {
		r.show(fmt.Sprintf("%s, %d of %d tasks done", doing[spec.StepLoad], done, len(tasks)))
		selector.Select(ctx)
	}
	r.receipt.Steps.Add(receipt.Span{Step: versions.Load.Verb(), Start: r.receipt.Times.Writing, End: now(ctx), Tasks: len(tasks), Failed: failed != nil})
	if failed == nil {
		r.receipt.Times.Written = now(ctx)
	}
	return failed
}

// publish switches to the run's version. If readers do not come to see it, it is switched back.
func (r *run) publish(approved bool) error {
	if err := r.warm(); err != nil {
		return err
	}
	r.abandon = true
	commit := catalog.Commit{Version: r.receipt.Version, Turn: r.Leased.Turn, Approved: approved}
	if _, err := call(r, versions.Publish, commit); err != nil {
		return err
	}
	r.receipt.Times.Loaded = now(r.ctx)
	return r.confirm(receipt.Published)
}

func (r *run) confirm(outcome receipt.Outcome) error {
	if _, err := call(r, versions.Confirm, r.receipt.Version); err != nil {
		return err
	}
	r.receipt.Outcome, r.receipt.Times.Confirmed = outcome, now(r.ctx)
	return nil
}

func rehearse[In any](r *run, s step.Step[In, step.DryRun], opts In) error {
	rehearsed, err := call(r, s, opts)
	if err != nil {
		return err
	}
	r.about(rehearsed.Summary, rehearsed.Warnings)
	r.receipt.Outcome = receipt.Passed
	return r.checked(rehearsed.Validated)
}

func (r *run) checked(v step.Validated) error {
	r.receipt.Covers, r.receipt.Counts = v.Covers, v.Counts
	return r.holdFor(v.Findings)
}
