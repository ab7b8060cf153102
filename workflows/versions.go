package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"feeder/activities/versions"
	"feeder/internal/fault"
	"feeder/internal/run/catalog"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// A versionRun has the steps that features, lists and vectors share, and the ways to undo them.
type versionRun struct{ *run }

// A publisher is one kind's steps, from the lease to the confirmation.
type publisher func(versionRun, versions.FetchOptions) error

// executeVersions makes a dry run, or waits for the input and publishes it.
func executeVersions(ctx workflow.Context, in RunInput, kind spec.Kind, publish publisher) (receipt.Receipt, error) {
	opts := versions.FetchOptions{Choice: in.choice(), Due: scheduledTime(ctx), Republish: in.Republish || in.Full || in.Rebuild}
	return execute(ctx, in.Subject, in.action(), func(r *run) error {
		if err := r.admit(kind, in, "loads everything"); err != nil {
			return err
		}
		if in.DryRun {
			return dryRun(r, versions.DryRun, opts)
		}
		if err := r.waitForInput(opts.Due); err != nil {
			return err
		}
		return publish(versionRun{r}, opts)
	})
}

// fetch returns the version that exists of the input, or else a candidate.
func (r versionRun) fetch(opts versions.FetchOptions) (versions.Fetched, error) {
	loads := r.Pipeline.LoadsInFetch() && workflow.GetVersion(r.ctx, "fetch-and-load", workflow.DefaultVersion, 1) == 1
	fetch := versions.Fetch
	if loads {
		fetch = versions.FetchAndLoad
	}
	fetched, err := call(r.run, fetch, opts)
	switch {
	case err == nil:
		r.about(fetched.Summary, fetched.Warnings)
	case loads:
		// The step has told no id, and without one the discard takes whatever it had begun to load.
		r.giveUp("", asRunError(err))
	}
	return fetched, err
}

// reuse ends a run whose input is held or live already.
func (r versionRun) reuse(fetched versions.Fetched) error {
	if fetched.State == catalog.Held {
		return r.holdFor(fetched.Failed)
	}
	err := r.confirm(receipt.Unchanged)
	if err != nil && fetched.Unconfirmed {
		return r.switchBack(err)
	}
	return err
}

// load runs the tasks side by side, on whichever workers take them, and stops at the first failure.
func (r versionRun) load(fetched versions.Fetched) error {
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
		selector.AddFuture(start(ctx, r.run, versions.Load, task), func(f workflow.Future) {
			var loaded versions.Loaded
			failed = f.Get(ctx, &loaded)
			r.receipt.Resumed += loaded.Resumed
		})
	}
	for done := 0; done < len(tasks) && failed == nil; done++ {
		r.show(fmt.Sprintf("%s, %d of %d tasks done", doing[spec.StepLoad], done, len(tasks)))
		selector.Select(ctx)
	}
	r.receipt.Steps.Add(receipt.Span{
		Step: versions.Load.Verb(), Start: r.receipt.Times.Writing, End: now(ctx), Tasks: len(tasks), Failed: failed != nil,
	})
	if failed != nil {
		return r.explain(versions.Load.Budget, failed)
	}
	r.receipt.Times.Written = now(ctx)
	return nil
}

// validate ends the run as held if a check fails.
func (r versionRun) validate(opts versions.FetchOptions) error {
	validated, err := call(r.run, versions.Validate, versions.Validation{Version: r.receipt.Version, AllowOlder: opts.AllowOlder})
	if err != nil {
		return err
	}
	return r.checked(validated)
}

// switchTo makes the run's version live, and confirms that readers see it.
func (r versionRun) switchTo(approved bool) error {
	commit := catalog.Commit{Version: r.receipt.Version, Turn: r.Leased.Turn, Approved: approved}
	if err := do(r.run, versions.Publish, commit); err != nil {
		return r.switchBack(err)
	}
	r.receipt.Times.Loaded = now(r.ctx)
	if err := r.confirm(receipt.Published); err != nil {
		return r.switchBack(err)
	}
	return nil
}

func (r versionRun) confirm(outcome receipt.Outcome) error {
	if err := do(r.run, versions.Confirm, r.receipt.Version); err != nil {
		return err
	}
	r.receipt.Outcome, r.receipt.Times.Confirmed = outcome, now(r.ctx)
	return nil
}

// keep leaves the candidate for the next run, if a step was only stuck and the source can be read again. It reports whether it did.
func (r versionRun) keep(err error) bool {
	failed := asRunError(err)
	failed.leaveStore = failed.kind == fault.Stuck && r.Pipeline.Source.Can().Resume
	return failed.leaveStore
}

// keepOrDiscard undoes a step that the next run could resume.
func (r versionRun) keepOrDiscard(err error) error {
	if r.keep(err) {
		return withNote(err, "the next run resumes from here")
	}
	return r.discard(err)
}

// discard drops the candidate, unless the run ends because that is held.
func (r versionRun) discard(err error) error {
	if failed := asRunError(err); failed.kind != fault.Held {
		r.giveUp(r.receipt.Version, failed)
	}
	return err
}

// switchBack undoes a switch that may have been made, and says what is live then.
func (r versionRun) switchBack(err error) error {
	version := r.receipt.Version
	after := r.giveUp(version, asRunError(err))
	switch {
	case after.Untouched:
		return err
	case after.Live == version:
		return withNote(err, "version "+version+" could not be switched back and may be live")
	case after.Live == "":
		return withNote(err, "version "+version+" was dropped, and nothing is live")
	}
	return withNote(err, "version "+version+" was dropped, and "+after.Live+" is live")
}

// giveUp discards a version after a failure, even in a cancelled run. If that fails too, the version is taken to be live.
func (r versionRun) giveUp(version string, failed *runError) versions.Discarded {
	r.ignoreCancellation()
	after, err := call(r.run, versions.Discard, version)
	if err != nil {
		r.warn(err)
		failed.leaveStore = true // the store is out of reach, and sweeping would only put off the alert
		after.Live = version
	}
	return after
}
