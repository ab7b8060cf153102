package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"feeder/activities/step"
	"feeder/activities/tagsync"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// Tags brings a pipeline's index up to date with what has changed in its source since the cursor.
func Tags(ctx workflow.Context, in RunInput) (receipt.Receipt, error) {
	due := scheduledTime(ctx)
	opts := tagsync.ScanOptions{Choice: in.choice(), Scheduled: !due.IsZero()}
	opts.From, opts.Full, opts.Rebuild = in.From, in.Full || in.Republish, in.Rebuild
	return execute(ctx, in.Subject, in.action(), func(r *run) error {
		if err := r.admit(spec.Tags, in, ""); err != nil {
			return err
		}
		if in.DryRun {
			return dryRun(r, tagsync.DryRun, opts)
		}
		if in.Continued == nil {
			if err := r.waitForInput(due); err != nil {
				return err
			}
			if err := r.takeLease(); err != nil {
				return err
			}
		}
		return newTagsRun(r).sync(opts)
	})
}

// tagsRun is the engine of tags. It undoes nothing: a chunk is checked before it is written, and its place is saved only after.
type tagsRun struct{ unversioned }

func newTagsRun(r *run) tagsRun { return tagsRun{unversioned{r, "run it with --full"}} }

// sync finishes the scan that an earlier run left, if there is one, and then makes its own.
// While a rebuild is held, it makes an interim scan of the live index before it begins the rebuild again.
func (r tagsRun) sync(opts tagsync.ScanOptions) error {
	for {
		opened, err := call(r.run, tagsync.Open, opts)
		if err != nil {
			return err
		}
		r.opened(opened)
		opts.Restart = false
		if opened.Building || opened.Interim {
			opts.Full, opts.Rebuild = false, false
		}
		for last := false; !last; {
			if workflow.GetInfo(r.ctx).GetContinueAsNewSuggested() {
				return r.handOver(opts)
			}
			fetched, err := call(r.run, tagsync.Fetch, step.None{})
			if err != nil {
				return err
			}
			opts.Restart = fetched.Restart
			if opts.Restart {
				break
			}
			if last, err = r.syncChunk(fetched); err != nil {
				return err
			}
		}
		if !opened.Inherited && !opened.Interim {
			return nil
		}
	}
}

func (r tagsRun) syncChunk(fetched tagsync.FetchedChunk) (last bool, err error) {
	r.receipt.Input, r.receipt.Times.UpstreamReady = fetched.Input, fetched.ReadyAt
	for _, warning := range fetched.Warnings {
		if !slices.Contains(r.receipt.Warnings, warning) {
			r.receipt.Warnings = append(r.receipt.Warnings, warning)
		}
	}
	checked, err := call(r.run, tagsync.Validate, fetched.ID)
	if err != nil {
		return false, err
	}
	r.receipt.Warnings = append(r.receipt.Warnings, checked.Warnings...)
	if err := r.holdFor(r.receipt.Findings.With(checked.Findings)); err != nil {
		r.receipt.Version = checked.Hold
		return false, err
	}
	advanced, err := r.writeChunk(fetched.ID)
	return advanced.Last, err
}

func (r tagsRun) writeChunk(id string) (advanced tagsync.Advanced, err error) {
	window, times, began := r.receipt.Window, &r.receipt.Times, now(r.ctx)
	counts, err := call(r.run, tagsync.Write, id)
	if err != nil {
		return advanced, err
	}
	times.Written = now(r.ctx)
	window.WriteSeconds += times.Written.Sub(began).Seconds()
	if err := do(r.run, tagsync.Confirm, id); err != nil {
		return advanced, err
	}
	times.Searchable = now(r.ctx)
	r.receipt.Counts.Add(counts)
	advanced, err = call(r.run, tagsync.Advance, id)
	if err != nil || !advanced.Last {
		return advanced, err
	}
	return advanced, r.advanced(advanced)
}

func (r tagsRun) opened(scan tagsync.Opened) {
	if r.receipt.Window == nil {
		r.receipt.Window = &receipt.Window{From: scan.Lower, Cursor: scan.Cursor}
	}
	r.receipt.Version, r.receipt.Warnings = scan.Index, append(r.receipt.Warnings, scan.Warnings...)
}

func (r tagsRun) advanced(end tagsync.Advanced) error {
	window := r.receipt.Window
	window.Cursor, window.Rebuilt, r.receipt.Covers = end.Cursor, window.Rebuilt || end.Rebuilt, end.Covers
	window.Late.Add(end.Late)
	if end.Warning != "" {
		r.receipt.Warnings = append(r.receipt.Warnings, end.Warning)
	}
	if end.Shortfall != "" {
		return &runError{step: spec.StepAdvance, kind: end.ShortfallKind, message: end.Shortfall}
	}
	r.receipt.Outcome, r.receipt.Times.Confirmed = receipt.Unchanged, r.receipt.Times.Searchable
	if r.receipt.Counts.Written > 0 || window.Rebuilt {
		r.receipt.Outcome = receipt.Published
	}
	return nil
}

// handOver goes on with a fresh history. The scan's place is in the ledger, so only the receipt travels.
func (r tagsRun) handOver(opts tagsync.ScanOptions) error {
	subject := Subject{Pipeline: r.Pipeline.Name, Continued: &Continued{Run: r.Run, Receipt: r.receipt}}
	return workflow.NewContinueAsNewError(r.ctx, TagsType, RunInput{
		Subject: subject, Partition: opts.Partition, AllowOlder: opts.AllowOlder, From: opts.From, Full: opts.Full, Rebuild: opts.Rebuild,
	})
}

// approve writes the very chunk that was held and goes on with its scan, or makes the held repair.
func (r tagsRun) approve(id string) error {
	hold, err := r.takeHold(id)
	if err != nil {
		return err
	}
	if hold.Repair {
		return r.compare(tagsync.Reconciling{Repair: true, Approved: hold.ID})
	}
	chunk, err := call(r.run, tagsync.Approve, hold.ID)
	if err != nil {
		return err
	}
	r.receipt.Window = &receipt.Window{}
	advanced, err := r.writeChunk(chunk)
	if done := advanced.Last && !advanced.Interim; err != nil || done {
		return err
	}
	return r.sync(tagsync.ScanOptions{})
}

func (r tagsRun) reject(id string) error {
	hold, err := r.takeHold(id)
	if err != nil {
		return err
	}
	r.receipt.Outcome = receipt.Rejected
	return do(r.run, tagsync.Reject, hold.ID)
}

func (r tagsRun) takeHold(id string) (tagsync.ChosenHold, error) {
	hold, err := call(r.run, tagsync.ChooseHeld, id)
	if err != nil {
		return hold, err
	}
	r.receipt.Version = hold.ID
	return hold, r.takeLease()
}

func (r tagsRun) reconcile(repair bool) error {
	if err := r.takeLease(); err != nil {
		return err
	}
	return r.compare(tagsync.Reconciling{Repair: repair})
}

func (r tagsRun) compare(req tagsync.Reconciling) error {
	reconciled, err := call(r.run, tagsync.Reconcile, req)
	if err != nil {
		return err
	}
	return r.compared(reconciled, req.Repair)
}
